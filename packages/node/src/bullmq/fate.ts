/** Carrying out the fate that the bridge has given a job. */

import { DelayedError, type Job } from "bullmq";
import { TollgateError } from "../errors.js";
import { type Attempt, hasMoved } from "./attempt.js";
import { ENVELOPE } from "./envelope.js";
import { JobRejected } from "./errors.js";

const PUT_BACK_FOR_MS = 1000;

export interface Fate {
  fate: "done" | "skipped" | "snoozed" | "retry" | "failed" | "rejected";
  why: string;
  /** In Unix seconds. Its millionths are the ticket's number. */
  due: number;
  /** Replaces the job's. */
  envelope?: object | null;
  silent: string[];
}

/** For a job that was cancelled as it waited. It spends no attempt. */
export async function putBack(job: Job, token: string | undefined): Promise<never> {
  await job.moveToDelayed(Date.now() + PUT_BACK_FOR_MS, token);
  throw new DelayedError();
}

/** The bridge does not know how BullMQ's jobs get their tickets. */
function withCure(why: string): string {
  return why.endsWith("needs a ticket") ? `${why}; add it with GuardedJobs.add` : why;
}

export async function meet<Result>(
  fate: Fate,
  job: Job,
  token: string | undefined,
  attempt: Attempt<Result> | undefined,
): Promise<Result | undefined> {
  if (attempt && "error" in attempt && hasMoved(attempt.error)) {
    throw attempt.error;
  }
  if (fate.fate === "skipped") {
    return undefined;
  }
  if (fate.envelope) {
    await job.updateData({ ...job.data, [ENVELOPE]: fate.envelope });
  }
  if (fate.fate === "snoozed") {
    // BullMQ sorts by milliseconds, so those of one second take their tickets' order from them.
    const inOrder = Math.round((fate.due % 1) * 1e6) % 1000;
    await job.moveToDelayed(Math.floor(fate.due) * 1000 + inOrder, token);
    throw new DelayedError(`snoozed: ${fate.why}`);
  }
  if (!attempt) {
    throw new JobRejected(withCure(fate.why));
  }
  if ("error" in attempt) {
    throw attempt.error;
  }
  if (fate.fate !== "done") {
    throw new TollgateError(fate.why);
  }
  return attempt.value;
}
