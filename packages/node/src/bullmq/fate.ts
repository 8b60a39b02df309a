/** How a handler's attempt went, and carrying out the fate that the bridge then gives its job. */

import { DelayedError, type Job, RateLimitError } from "bullmq";
import { TollgateError } from "../errors.js";
import { ENVELOPE } from "./envelope.js";
import { JobRejected } from "./errors.js";

/** With these a handler says that it has put its job back itself. */
const MOVED = ["DelayedError", "WaitingError", "WaitingChildrenError"];

export interface Fate {
  fate: "done" | "skipped" | "snoozed" | "retry" | "failed" | "rejected";
  why: string;
  /** In Unix seconds. Its millionths are the ticket's number. */
  due: number;
  envelope: object;
  silent: string[];
}

export type Attempt<Result> = { value: Result } | { error: unknown };

export async function run<Result>(
  work: () => Result | PromiseLike<Result>,
): Promise<Attempt<Result>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { error };
  }
}

function hasMoved(error: unknown): boolean {
  const { name, message } = Object(error);
  return MOVED.includes(name) || message === new RateLimitError().message;
}

export async function reportOn(job: Job, attempt: Attempt<unknown>): Promise<object> {
  if ("value" in attempt) {
    return {};
  }
  const error = String(Object(attempt.error).name ?? "an error").toWellFormed();
  if (hasMoved(attempt.error)) {
    return { error, backOff: job.delay || 0 };
  }
  // BullMQ's own decision, which it makes again once the processor has thrown.
  const decide = (): Promise<[boolean, number | undefined]> =>
    Reflect.get(job, "shouldRetryJob").call(job, Object(attempt.error));
  const decision = await run(decide);
  // If a back-off strategy throws, the job stalls and comes back.
  const [willRetry, delay] = "value" in decision ? decision.value : [true, 0];
  return { error, backOff: willRetry ? Math.max(0, delay || 0) : undefined };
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
  if (fate.fate === "snoozed") {
    // BullMQ sorts by milliseconds, so those of one second take their tickets' order from them.
    const inOrder = Math.round((fate.due % 1) * 1e6) % 1000;
    await job.updateData({ ...job.data, [ENVELOPE]: fate.envelope });
    await job.moveToDelayed(Math.floor(fate.due) * 1000 + inOrder, token);
    throw new DelayedError(`snoozed: ${fate.why}`);
  }
  if (!attempt) {
    throw new JobRejected(fate.why);
  }
  if ("error" in attempt) {
    throw attempt.error;
  }
  if (fate.fate !== "done") {
    throw new TollgateError(fate.why);
  }
  return attempt.value;
}
