/** What can become of a guarded job, beside the gate's own errors. */

import { TollgateError } from "../errors.js";

/** The job failed without running: it ran out of snoozes, or its guard can never admit it. */
export class JobRejected extends TollgateError {
  /** By this name BullMQ knows not to retry. */
  override name = "UnrecoverableError";
}

/**
 * Redis did not confirm a job, and its ticket could not be cancelled. The job may have arrived.
 *
 * Add it again with that `ticket`, which cannot run it twice, or cancel the ticket.
 */
export class EnqueueInDoubt extends TollgateError {
  readonly ticket: string;

  constructor(ticket: string, cause: unknown) {
    super(`the job may have been added, with the ticket ${ticket}`, { cause });
    this.ticket = ticket;
  }
}
