/** A guard, and what can be asked of it. */

import { acquire, type CallOptions, prepare } from "./call.js";
import { objectionFields } from "./decode.js";
import { pairsOf, wrongType } from "./encode.js";
import { Skipped } from "./errors.js";
import type { Inputs } from "./fields.js";
import type * as Native from "./native.js";
import { checkWork, type Permit, type Work } from "./permit.js";
import type { Verdict } from "./results.js";
import type { Due } from "./status.js";
import { waitFor } from "./waiting.js";

/** The work's value, or why it did not need to run. */
export type Outcome<T> =
  { value: T; skipped?: undefined } | { value?: undefined; skipped: Skipped };

/** The rules that one kind of work runs under, from `Gate.guard` or `Gate.resume`. */
export class Guard {
  /** @internal */
  readonly native: Native.Guard;
  readonly name: string;
  /** The names of the inputs that each call must give. */
  readonly inputs: readonly string[];

  /** @internal */
  constructor(name: string, native: Native.Guard) {
    this.native = native;
    this.name = name;
    this.inputs = native.inputs();
  }

  /**
   * Takes every rule and runs the work, or takes nothing and throws `Refused`, `Rejected` or
   * `StoreError`.
   *
   * Work that returns is a success, and work that throws is a failure. It is a retry if it throws
   * `Retry`, or throws after an abort. Work that returns after its lease was lost is recorded as a
   * success, and `LeaseLost` is then thrown.
   */
  run<T, I extends Inputs<I> = Inputs>(
    inputs: I,
    work: Work<T>,
    options?: CallOptions,
  ): Promise<Outcome<T>>;
  /** For a guard that has no inputs. */
  run<T>(work: Work<T>, options?: CallOptions): Promise<Outcome<T>>;
  async run<T>(
    first: Inputs | Work<T>,
    second?: Work<T> | CallOptions,
    third?: CallOptions,
  ): Promise<Outcome<T>> {
    const hasInputs = typeof first !== "function";
    const work = (hasInputs ? second : first) as Work<T>;
    const options = (hasInputs ? third : second) as CallOptions | undefined;
    checkWork(work);
    let permit: Permit;
    try {
      permit = await acquire(this.native, hasInputs ? pairsOf(first) : [], prepare(options));
    } catch (error) {
      if (error instanceof Skipped) {
        return { skipped: error };
      }
      throw error;
    }
    return { value: await permit.cover(work) };
  }

  /** Takes every rule, and gives a permit for the caller to end. A skip throws `Skipped`. */
  async acquire<I extends Inputs<I>>(inputs: I = {} as I, options?: CallOptions): Promise<Permit> {
    return acquire(this.native, pairsOf(inputs), prepare(options));
  }

  /** Gives the verdict that a call would get now. It takes nothing and does not wait. */
  async check<I extends Inputs<I>>(inputs: I = {} as I, options?: CallOptions): Promise<Verdict> {
    const { json, signal } = prepare(options);
    return objectionFields(await waitFor(this.native.check(pairsOf(inputs), json), signal));
  }

  /**
   * Issues the next ticket of the ordered lock or `latest`, which needs only its inputs.
   *
   * Do it when the work is enqueued, and cancel the ticket if the enqueueing fails.
   */
  async issue<I extends Inputs<I>>(inputs: I = {} as I): Promise<string> {
    return waitFor(this.native.issue(pairsOf(inputs)));
  }

  /**
   * Gives the latest bucket of the guard's period that is due, and whether it is `overdue`.
   *
   * It needs only the period's inputs, and gives nothing unless the period has a `due`.
   */
  async due<I extends Inputs<I>>(inputs: I = {} as I): Promise<Due | undefined> {
    return waitFor(this.native.due(pairsOf(inputs)));
  }
}

/** @internal */
export function checkedGuard(guard: Guard): Guard {
  if (!(guard instanceof Guard)) {
    throw wrongType("guard", "a Guard, from gate.guard()", guard);
  }
  return guard;
}
