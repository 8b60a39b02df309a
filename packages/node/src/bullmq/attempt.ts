/** How a handler's attempt went, and what BullMQ is going to make of that. */

import { Backoffs, type Job, RateLimitError, UnrecoverableError } from "bullmq";
import { Retry } from "../errors.js";
import type { Duration } from "../fields.js";

/** With these a handler says that it has put its job back itself. */
const MOVED = ["DelayedError", "WaitingError", "WaitingChildrenError"];

export type Attempt<Result> = { value: Result } | { error: unknown };

/** For the bridge. It is empty unless the handler threw. */
export interface Report {
  error?: string;
  /** If BullMQ will run the job again. */
  backOff?: Duration;
  wantsRetry?: boolean;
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

export async function reportOf(
  job: Job,
  attempt: Attempt<unknown>,
  cancellation: AbortSignal | undefined,
): Promise<Report> {
  if ("value" in attempt) {
    return {};
  }
  const thrown: Error = Object(attempt.error);
  const error = String(thrown.name ?? "an error").toWellFormed();
  if (hasMoved(thrown)) {
    return { error, backOff: job.delay || 0 };
  }
  if (thrown instanceof UnrecoverableError || error === "UnrecoverableError") {
    return { error };
  }
  const wantsRetry = thrown instanceof Retry || Boolean(cancellation?.aborted);
  return { error, backOff: await backOffOf(job, thrown), wantsRetry };
}
