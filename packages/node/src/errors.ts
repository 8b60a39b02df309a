/** The errors, and what each kind of error means for a permit. */

import { decode, objectionFields } from "./decode.js";
import { type Failure, native } from "./native.js";
import type { Loss, ObjectionFields } from "./results.js";

/** Everything that tollgate throws is an instance of it. */
export class TollgateError extends Error {
  override name = this.constructor.name;
}

/** A field, input or argument cannot be used. The message names it, and nothing was taken. */
export class InvalidInput extends TypeError {
  override name = "InvalidInput";
}

// An `InvalidInput` is a `TypeError`, and so cannot inherit from `TollgateError` too.
Object.defineProperty(TollgateError, Symbol.hasInstance, {
  value(this: unknown, error: unknown): boolean {
    const isInstance = Function.prototype[Symbol.hasInstance].call(this, error);
    return isInstance || (this === TollgateError && error instanceof InvalidInput);
  },
});

/** The store gave no verdict, so the work did not run. */
export class StoreError extends TollgateError {
  /** Whether the cause may pass by itself, as an outage does and a wrong password does not. */
  transient = false;
}

/** The permit's hold ended before the work did, so another run may have overlapped it. */
export class LeaseLost extends TollgateError {
  reason: Loss = "expired";
}

export interface Objection extends ObjectionFields {}

/** A rule did not pass the call, which took nothing. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: `errorFrom` assigns those fields.
export class Objection extends TollgateError {}

/** Not now. The call may pass later. */
export class Refused extends Objection {}

/** The call can never pass, and waiting does not help. */
export class Rejected extends Objection {}

/** The work is not to be run, as when today's has been done. That counts as success. */
export class Skipped extends Objection {}

/** A `Throttle` has no free slot. */
export class CapacityExceeded extends Refused {}

/** An actor has used up its budget of a `Throttle` for this minute. */
export class BudgetExceeded extends Refused {}

/**
 * Throw this in guarded work to end it for another attempt, and not as a failure.
 *
 * Its period stays open, and its ticket keeps its turn.
 */
export class Retry extends Error {
  override name = "Retry";
}

const CLASSES = {
  ...{ InvalidInput, StoreError, LeaseLost },
  ...{ Refused, Rejected, Skipped, CapacityExceeded, BudgetExceeded },
};

interface FailureData {
  class: keyof typeof CLASSES;
  message: string;
  details: object;
}

const failures = new WeakMap<Error, Failure>();

const OPTION_AS_INPUT = /unknown input "(wait|priority|ticket|fingerprint|owner|label)"/;

/** The bridge does not know where a call's options go in this language. */
function withAdvice(message: string): string {
  const option = OPTION_AS_INPUT.exec(message)?.[1];
  const advice = `options come last, as in run(inputs, work, { ${option}: … })`;
  return option ? `${message}; ${advice}` : message;
}

export function errorFrom(failure: Failure, reword = withAdvice): Error {
  const data = decode<FailureData>(failure.data());
  const message = data.class === "InvalidInput" ? reword(data.message) : data.message;
  const error = new CLASSES[data.class](message);
  failures.set(error, failure);
  const isObjection = error instanceof Objection;
  return Object.assign(error, isObjection ? objectionFields(data.details) : data.details);
}

/** What the bridge knows of an error that tollgate has thrown. */
export function failureOf(error: unknown): Failure | undefined {
  if (error instanceof InvalidInput) {
    return failures.get(error) ?? new native.Failure(error.message);
  }
  return error instanceof Error ? failures.get(error) : undefined;
}

/** Gives what the native module has returned, or throws it if it is a failure. */
export function checked<T>(value: T | Failure, reword?: (message: string) => string): T {
  if (value instanceof native.Failure) {
    throw errorFrom(value, reword);
  }
  return value;
}

/** Whether work that throws this was cancelled or timed out, as `AbortSignal`s report it. */
export function isAbort(error: unknown): boolean {
  const name = (error as Error | undefined)?.name;
  return name === "AbortError" || name === "TimeoutError";
}
