/** What travels with a job. */

import type { Job } from "bullmq";

/** The field of a job's data that carries its ticket and its count of snoozes. */
export const ENVELOPE = "tollgate";

/** Gives the ticket that a job was added with. */
export function ticketOf(job: { data: unknown } | undefined): string | undefined {
  return Object(job?.data)[ENVELOPE]?.ticket;
}

/** A handler that saves its progress must not cost its retry the ticket. */
export function keepEnvelope(job: Job, envelope: unknown): void {
  const update = job.updateData.bind(job);
  job.updateData = (data) => update(envelope ? { [ENVELOPE]: envelope, ...data } : data);
}
