/** Caps and budgets within one thread. */

import { text, unixSeconds, wholeNumber } from "./encode.js";
import { checked } from "./errors.js";
import type * as Native from "./native.js";
import { native } from "./native.js";
import { checkWork } from "./permit.js";

/** `null` or `Infinity` is no cap, and 0 refuses everything. */
export type Cap = number | null;

/** A place among a throttle's work in flight, freed by `release` or by `using`. */
export class Slot {
  readonly #native: Native.Slot;

  /** @internal */
  constructor(slot: Native.Slot) {
    this.#native = slot;
  }

  /** Frees the slot. A second call does nothing. */
  release(): void {
    this.#native.release();
  }

  [Symbol.dispose](): void {
    this.release();
  }
}

function cap(limit: Cap): number | undefined {
  return limit === null || limit === Infinity ? undefined : wholeNumber(limit, "limit");
}

function time(at: Date | number | undefined): number | undefined {
  return at === undefined ? undefined : unixSeconds(at, "at");
}

/**
 * Caps the work in flight, and what each actor may start in a minute.
 *
 * It needs no store, and refuses rather than waits. Limits are arguments, so they can change at any
 * call.
 */
export class Throttle {
  readonly #native = new native.Throttle();

  /** How many slots are taken. */
  get inFlight(): number {
    return this.#native.inFlight();
  }

  /** Takes a slot if fewer than `limit` are in flight, or throws `CapacityExceeded`. */
  trySlot(limit: Cap): Slot {
    return new Slot(checked(this.#native.slot(cap(limit))));
  }

  /** Runs work in a slot, or throws `CapacityExceeded`. */
  async withCapacity<T>(limit: Cap, work: () => T | PromiseLike<T>): Promise<T> {
    checkWork(work);
    const slot = this.trySlot(limit);
    try {
      return await work();
    } finally {
      slot.release();
    }
  }

  /** Charges one to `actor`, or gives false if it has used up `budget` in this minute. */
  charge(actor: string, budget: number, at?: Date | number): boolean {
    const [name, most] = [text(actor, "actor"), wholeNumber(budget, "budget")];
    return checked(this.#native.charge(name, most, time(at)));
  }

  /** Gives what `actor` has been charged in this minute. */
  chargedTo(actor: string, at?: Date | number): number {
    return checked(this.#native.chargedTo(text(actor, "actor"), time(at)));
  }

  /**
   * Takes a slot and then charges `actor`, or throws `CapacityExceeded` or `BudgetExceeded`.
   *
   * A refused call holds no slot and is charged nothing.
   */
  admit(limit: Cap, actor: string, budget: number, at?: Date | number): Slot {
    const [name, most] = [text(actor, "actor"), wholeNumber(budget, "budget")];
    return new Slot(checked(this.#native.admit(cap(limit), name, most, time(at))));
  }
}
