/** How a handler's attempt went, and what BullMQ is going to make of that. */

import { Backoffs, type Job, RateLimitError, UnrecoverableError } from "bullmq";
import { Retry } from "../errors.js";

/** With these a handler says that it has put its job back itself. */
const MOVED = ["DelayedError", "WaitingError", "WaitingChildrenError"];

/** The milliseconds until a job comes back that was cancelled, or asked for it by `Retry`. */
export const PUT_BACK_FOR = 1000;

export type Attempt<Result> = { value: Result } | { error: unknown };

export interface Aftermath {
  /** For the bridge, if the handler threw. There is a back-off if the job will run again. */
  report?: { error: string; backOff?: number };
  /** It is to run again, although it has no attempt left. */
  needsPuttingBack?: boolean;
}

export async function run<Result>(
  work: () => Result | PromiseLike<Result>,
): Promise<Attempt<Result>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { error };
  }
}

export function hasMoved(error: unknown): boolean {
  const { name, message } = Object(error);
  return MOVED.includes(name) || message === new RateLimitError().message;
}

/** The delay before BullMQ retries an error, which it decides only once the processor has thrown. */
async function backOffOf(job: Job, error: Error): Promise<number | undefined> {
  const { attempts = 0, backoff } = job.opts;
  if (job.attemptsMade + 1 >= attempts) {
    return undefined;
  }
  // A sandboxed processor cannot see its worker's strategy.
  const strategy = Reflect.get(job, "queue")?.opts?.settings?.backoffStrategy;
  const options = Backoffs.normalize(backoff ?? 0);
  const delay = await run(
    () => options && Backoffs.calculate(options, job.attemptsMade + 1, error, job, strategy),
  );
  const known = ("value" in delay && delay.value) || 0;
  return known === -1 ? undefined : Math.max(0, known);
}

export async function aftermathOf(
  job: Job,
  attempt: Attempt<unknown>,
  cancellation: AbortSignal | undefined,
): Promise<Aftermath> {
  if ("value" in attempt) {
    return {};
  }
  const thrown: Error = Object(attempt.error);
  const error = String(thrown.name ?? "an error").toWellFormed();
  if (hasMoved(thrown)) {
    return { report: { error, backOff: job.delay || 0 } };
  }
  if (thrown instanceof UnrecoverableError || error === "UnrecoverableError") {
    return { report: { error } };
  }
  const backOff = await backOffOf(job, thrown);
  if (backOff === undefined && (thrown instanceof Retry || cancellation?.aborted)) {
    return { report: { error, backOff: PUT_BACK_FOR }, needsPuttingBack: true };
  }
  return { report: { error, backOff } };
}
