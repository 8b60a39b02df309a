/** The right to run, and how it ends. */

import { types } from "node:util";
import { decode, objectionFields } from "./decode.js";
import { binary, requiredFunction } from "./encode.js";
import { checked, InvalidInput, isAbort, LeaseLost, Retry } from "./errors.js";
import { logEvents } from "./events.js";
import type { Duration } from "./fields.js";
import type * as Native from "./native.js";
import type { Finish, Verdict, Window } from "./results.js";
import { ask, askNow, wait } from "./waiting.js";
import { Watch } from "./watch.js";

export type Work<T> = (permit: Permit) => T | PromiseLike<T>;

interface Facts {
  owner: string;
  bucket?: string;
  windows: Window[];
  degraded: boolean;
  resumed: boolean;
  wouldRefuse?: object;
}

const forgotten = new FinalizationRegistry<Watch>((watch) => watch.abandon());

/** @internal */
export function checkWork(work: unknown): void {
  if (types.isGeneratorFunction(requiredFunction(work, "the work"))) {
    throw new InvalidInput("a generator would run after its permit had ended; acquire inside it");
  }
}

/**
 * The right to run. Its leases are renewed for as long as it lasts, however busy the event loop is.
 *
 * One from `acquire` is yours to end. If it is only disposed of or collected, that is a retry.
 */
export class Permit {
  /** @internal */
  readonly native: Native.Permit;
  readonly #caller: AbortSignal | undefined;
  #watch: Watch | undefined;
  #hasEnded = false;

  /** @internal */
  constructor(native: Native.Permit, caller?: AbortSignal) {
    this.native = native;
    this.#caller = caller;
  }

  #facts(): Facts {
    return decode<Facts>(this.native.facts());
  }

  /**
   * The fencing token of the guard's first lock, which rises with each grant of its key.
   *
   * Have the guarded resource refuse a write whose token is lower than one that it has seen.
   */
  get fence(): number | undefined {
    return this.native.fence() ?? undefined;
  }

  /** Gives the fencing token of the guard's lock on `key`. */
  fenceOf(key: string): number | undefined {
    return askNow(this.native, { fenceOf: { key } });
  }

  /**
   * Aborts with `LeaseLost` if the hold ends early, unless the guard has `onLost: "continue"`.
   *
   * It also aborts when the call's own signal does.
   */
  get signal(): AbortSignal {
    if (!this.#watch) {
      this.#watch = new Watch(this.native, this.#caller);
      if (this.#hasEnded) {
        this.#watch.stop();
      } else {
        forgotten.register(this, this.#watch, this.#watch);
      }
    }
    return this.#watch.signal;
  }

  /** Whether the hold has ended early. Unlike the signal, it needs no turn of the event loop. */
  get lost(): boolean {
    return this.native.isLost();
  }

  /** The milliseconds until somebody else may be admitted, unless the lease is renewed. */
  get timeLeft(): number | undefined {
    const seconds = this.native.timeLeft();
    return seconds === null ? undefined : seconds * 1000;
  }

  /** What to give a nested call as its `owner`, so that it may enter these locks. */
  get owner(): string {
    return this.#facts().owner;
  }

  /** The name of the period's bucket, such as `2026-05-15`. */
  get bucket(): string | undefined {
    return this.#facts().bucket;
  }

  /** Every window of the guard, as it stood just after admission. */
  get windows(): Window[] {
    return this.#facts().windows;
  }

  /** Whether the store gave no verdict and the guard allowed the call anyway. */
  get degraded(): boolean {
    return this.#facts().degraded;
  }

  /** Whether it takes up a paused run. */
  get resumed(): boolean {
    return this.#facts().resumed;
  }

  /** The refusal that an observed rule would have given, had it been enforced. */
  get wouldRefuse(): (Verdict & { verdict: "refused" }) | undefined {
    const refusal = this.#facts().wouldRefuse;
    return refusal && objectionFields(refusal);
  }

  /** Gives the run a note of 1 to 1,024 bytes, for its guard's history. */
  setNote(note: string): void {
    askNow(this.native, { setNote: { note } });
  }

  /** Gives the run an exit code, for its guard's history. */
  setExitCode(code: number): void {
    askNow(this.native, { setExitCode: { code } });
  }

  /** Gives the run's success a result of up to 64 KiB, which a `once` hands to later skips. */
  setResult(result: string | Uint8Array): void {
    askNow(this.native, { setResult: { result: binary(result, "result") } });
  }

  /** Corrects the cost that was charged to the rate limit on `key`, up or down, once. */
  settle(key: string, actual: number): Promise<void> {
    return ask(this.native, { settle: { key, actual } });
  }

  /** Ends in success: the period or `once` is marked done, and the line advances. */
  succeed(): Promise<Finish> {
    return this.#end({ succeed: {} });
  }

  /** Ends in failure: the period stays open, and the ticket fails. */
  fail(): Promise<Finish> {
    return this.#end({ fail: {} });
  }

  /** Ends for another attempt: the period stays open, and the ticket keeps its turn. */
  retry(): Promise<Finish> {
    return this.#end({ retry: {} });
  }

  /**
   * Frees the locks and slots, and keeps the bucket and the turn for up to `max`.
   *
   * Any process can give the result to `Gate.resume`.
   */
  pause(max: Duration): Promise<string> {
    return this.#end({ pause: { max } });
  }

  /** A request that is bad input leaves the permit as it was, and so still watched. */
  async #end<T>(request: object): Promise<T> {
    const answer = await ask<T>(this.native, request);
    this.stopWatching();
    return answer;
  }

  /** Runs work and ends the permit with it, as `Guard.run` does. */
  async run<T>(work: Work<T>): Promise<T> {
    checkWork(work);
    checked(this.native.begin());
    return this.cover(work);
  }

  /** @internal */
  async cover<T>(work: Work<T>): Promise<T> {
    let value: T;
    try {
      value = await work(this);
    } catch (error) {
      const reason: unknown = this.#watch?.signal.reason;
      const wasStopped = this.#caller?.aborted || isAbort(error) || reason !== undefined;
      await this.conclude(wasStopped || error instanceof Retry ? "retry" : "failure");
      throw reason instanceof LeaseLost && isAbort(error) ? reason : error;
    }
    await this.conclude("success");
    return value;
  }

  /** Ends it as a retry, unless it has ended. Disposal is not told whether the work succeeded. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.conclude("retry");
  }

  /** @internal */
  conclude(ending: Native.Ending): Promise<unknown> | undefined {
    this.stopWatching();
    const reply = this.native.conclude(ending);
    return typeof reply === "string" ? void logEvents() : wait(reply);
  }

  /** @internal */
  stopWatching(): void {
    this.#hasEnded = true;
    if (this.#watch) {
      forgotten.unregister(this.#watch);
      this.#watch.stop();
    }
  }
}
