/** Guarded jobs on BullMQ. */

export { ticketOf } from "./envelope.js";
export { EnqueueInDoubt, JobRejected } from "./errors.js";
export {
  type AddOptions,
  GuardedJobs,
  type Handler,
  type JobPolicy,
  type JobQueue,
} from "./jobs.js";
