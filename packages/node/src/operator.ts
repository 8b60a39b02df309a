/** What an operator does with a gate. */

import { checkedSignal } from "./call.js";
import { record } from "./encode.js";
import type { Duration, RuleKind } from "./fields.js";
import type * as Native from "./native.js";
import type { Control, Due, HistoryEntry, Status } from "./status.js";
import { ask } from "./waiting.js";

/** A key, or a guard by its name. */
export type Target = string | { guard: string };

export interface ControlOptions {
  /** Without it, the control holds until it is lifted. */
  lasting?: Duration;
  why?: string;
  /** The default is `user@host:pid`. */
  by?: string;
}

function fieldsOf(target: Target): object {
  return typeof target === "object" ? { ...target } : { key: target };
}

/** The methods of `Gate` that look at a fleet and step in. */
export class OperatorMethods {
  /** @internal */
  native: Native.Gate;

  /** @internal */
  constructor(native: Native.Gate) {
    this.native = native;
  }

  /** Moves a line past a ticket, or clears its failure. False if there was nothing to do. */
  skip(ticket: string): Promise<boolean> {
    return ask(this.native, { skip: { ticket } });
  }

  /** Gives the holders, waiters, usage and tickets of every key that begins with `prefix`. */
  status(prefix = ""): Promise<Status> {
    return ask(this.native, { status: { prefix } });
  }

  /** Gives about `limit` keys of the status. `cursor` is the `next` of the page before. */
  async statusPage(
    prefix = "",
    options: { cursor?: string; limit?: number } = {},
  ): Promise<Status> {
    const { limit = 100, ...others } = record(options, "options");
    return ask(this.native, { statusPage: { ...others, prefix, limit } });
  }

  /**
   * Revokes the leases on a lock or semaphore, and gives their number.
   *
   * Each holder is told at its next renewal, and its lease is free once it stops or expires.
   */
  release(key: string): Promise<number> {
    return ask(this.native, { release: { key } });
  }

  /** Frees a lock or semaphore at once, although its holders may still be running. */
  forceRelease(key: string): Promise<number> {
    return ask(this.native, { forceRelease: { key } });
  }

  /** Forgets one rule's state for a key, and says whether there was any. */
  reset(rule: RuleKind, key: string): Promise<boolean> {
    return ask(this.native, { reset: { rule, key } });
  }

  /**
   * Refuses new calls of a key, or of `{ guard: name }`, in every process. Running work goes on.
   *
   * A warning is logged if nothing is using the key.
   */
  async suspend(target: Target, options: ControlOptions = {}): Promise<Control> {
    return ask(this.native, { suspend: { ...record(options, "options"), ...fieldsOf(target) } });
  }

  /** Lifts the suspension of a key or a guard, and says whether it had one. */
  async unsuspend(target: Target): Promise<boolean> {
    return ask(this.native, { unsuspend: fieldsOf(target) });
  }

  /** Waits until a key has no lease, and says whether it has none. Suspend the key first. */
  async drain(
    key: string,
    options: { wait?: Duration; signal?: AbortSignal } = {},
  ): Promise<boolean> {
    const { wait = "forever", signal, ...others } = record(options, "options");
    return ask(this.native, { drain: { ...others, key, wait } }, checkedSignal(signal));
  }

  /**
   * Puts a ceiling on every caller's limit: a semaphore's, as `5`, or a rate's, as `"50/min"`.
   *
   * With `raise` it is a floor instead.
   */
  async setOverride(
    key: string,
    limit: number | string,
    options: ControlOptions & { raise?: boolean } = {},
  ): Promise<Control> {
    return ask(this.native, { setOverride: { ...record(options, "options"), key, limit } });
  }

  /** Lifts a key's overrides, and says whether it had any. */
  clearOverride(key: string): Promise<boolean> {
    return ask(this.native, { clearOverride: { key } });
  }

  /** Ends a key's cool-down and keeps its usage. False if it was not cooling down. */
  clearCoolDown(key: string): Promise<boolean> {
    return ask(this.native, { clearCoolDown: { key } });
  }

  /** Gives the suspensions and overrides whose key or guard begins with `prefix`. */
  controls(prefix = ""): Promise<Control[]> {
    return ask(this.native, { controls: { prefix } });
  }

  /** Gives the runs in the history of this name, or in every history, newest first. */
  history(name?: string): Promise<HistoryEntry[]> {
    return ask(this.native, { history: { name } });
  }

  /**
   * Gives the periods that are past their `due` with no success.
   *
   * It covers the policy's guards and those made on this gate. Where a period needs inputs, ask
   * `Guard.due`. It throws `InvalidInput` if there is no period to check.
   */
  overdue(): Promise<Due[]> {
    return ask(this.native, { overdue: {} });
  }
}
