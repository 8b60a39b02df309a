/** A clock for users' tests. */

import { encode, unixSeconds } from "./encode.js";
import { checked } from "./errors.js";
import type { Duration } from "./fields.js";
import { type Clock, native } from "./native.js";

export type Move = { advance: Duration } | { jump: Duration } | { set: number };

/**
 * A clock that moves only when it is told to, for `new Gate({ clock })`.
 *
 * It drives the store, the renewals and every wait.
 */
export class ManualClock {
  /** @internal */
  readonly native: Clock = new native.Clock();

  /** It starts at `now`, or at the present. */
  constructor(now?: Date | number) {
    if (now !== undefined) {
      this.set(now);
    }
  }

  now(): Date {
    return new Date(Math.round(this.native.now() * 1000));
  }

  /** Lets time pass. Leases are renewed and waits end on the way, each at its own instant. */
  advance(length: Duration): void {
    this.#move({ advance: length });
  }

  /** Lets time pass as if the process were frozen, so that leases can be lost. */
  jump(length: Duration): void {
    this.#move({ jump: length });
  }

  /** Changes the date, in either direction, with no time passing. */
  set(now: Date | number): void {
    this.#move({ set: unixSeconds(now, "now") });
  }

  #move(move: Move): void {
    checked(this.native.makeMove(encode(move)));
  }
}
