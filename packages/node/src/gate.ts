/** The gate, and what workers do with it. */

import { ManualClock } from "./clock.js";
import { encode, record, text, withFields, wrongType } from "./encode.js";
import { checked } from "./errors.js";
import type { Duration, GuardFields, RateLimitSettings, SemaphoreSettings } from "./fields.js";
import { Guard } from "./guard.js";
import { native } from "./native.js";
import { OperatorMethods } from "./operator.js";
import type { Line } from "./status.js";
import { readPaused } from "./tokens.js";
import { ask } from "./waiting.js";

export interface GateOptions {
  /** Keeps these keys apart from others in the store. The default is `tollgate`. */
  namespace?: string;
  /** A policy file, whose guards and named limits the gate then has. */
  policy?: string | URL;
  /** How long the store may take to answer. The default is 2 s. */
  storeTimeout?: Duration;
  /** For tests. The store is then in memory, whatever the policy says. */
  clock?: ManualClock;
}

/** Gives the arguments of either of the gate's constructors as one object. */
function settingsFrom(given: unknown[]): Record<string, unknown> {
  if (given.length === 0) {
    return {};
  }
  const [first, second] = given;
  const isOptions = typeof first === "object" && first !== null && !(first instanceof URL);
  const hasStore = !isOptions || second !== undefined;
  const options = record(hasStore ? (second ?? {}) : first, "options");
  const settings: Record<string, unknown> = { ...options };
  if (hasStore) {
    settings.store = first;
  }
  for (const name of ["store", "namespace", "policy"]) {
    // JSON would drop an undefined, and the bridge would then take the default.
    if (name in settings) {
      settings[name] ??= null;
    }
  }
  return settings;
}

/**
 * Judges calls against one store and namespace. Make one, and share it.
 *
 * It connects when it is first used, and renews leases on a thread of its own. It keeps the process
 * alive only while one of its promises is pending.
 */
export class Gate extends OperatorMethods {
  /** The store is `memory:`, `sqlite:PATH`, `redis://…` or `postgres://…`. */
  constructor(store: string | URL, options?: GateOptions);
  /** Finds its store and policy as the `tollgate` command does. An `undefined` is an error. */
  constructor(options?: GateOptions);
  constructor(...given: unknown[]) {
    const { clock, ...settings } = settingsFrom(given);
    if (clock !== undefined && !(clock instanceof ManualClock)) {
      throw wrongType("clock", "a ManualClock", clock);
    }
    // Not respelled, since an error may be about a policy file.
    super(checked(native.openGate(encode(settings), clock?.native)));
  }

  /** The namespace that the gate's keys are in. */
  get namespace(): string {
    return this.native.namespace();
  }

  /** Gives a gate with the same connection, guards and named limits, but keys of its own. */
  scoped(name: string): Gate {
    const scope = checked(this.native.scoped(text(name, "a scope's name")));
    return Reflect.construct(OperatorMethods, [scope], Gate) as Gate;
  }

  /**
   * Makes a guard from the policy file's fields, as in `{ lock: "order:{order_id}" }`.
   *
   * With no fields, gives the guard of this name: the policy's, or the last one that was made.
   */
  guard(name: string, fields?: GuardFields): Guard {
    text(name, "a guard's name");
    if (fields === undefined) {
      return new Guard(name, checked(this.native.guard(name)));
    }
    const guard = withFields(record(fields, name), (json) => this.native.guard(name, json));
    return new Guard(name, guard);
  }

  /**
   * Registers a limit for guards to name, as in `{ limits: "3/s" }`. Its name is its key.
   *
   * Registering a name again changes it for later calls, and keeps what has been used.
   */
  registerRateLimit(name: string, fields: RateLimitSettings): void {
    text(name, "a rate limit's name");
    withFields(record(fields, name), (json) => this.native.registerRateLimit(name, json));
  }

  /**
   * Registers a semaphore for guards to name, as in `{ limit: 5 }`. Its name is its key.
   *
   * Registering a name again changes it for later calls, and evicts nobody.
   */
  registerSemaphore(name: string, fields: SemaphoreSettings): void {
    text(name, "a semaphore's name");
    withFields(record(fields, name), (json) => this.native.registerSemaphore(name, json));
  }

  /** Gives a guard with no inputs that takes up a paused run: its locks and slots, and no more. */
  resume(paused: string): Guard {
    return new Guard(readPaused(paused).guard, checked(this.native.resume(paused)));
  }

  /** Checks that the store answers. */
  ping(): Promise<void> {
    return ask(this.native, { ping: {} });
  }

  /**
   * Waits until the store has heard of every cancelled call. The gate can still be used.
   *
   * An exit does this too, but a signal with no handler does not.
   */
  close(): Promise<void> {
    return ask(this.native, { close: {} });
  }

  /** Refuses every call that names the rate key for a while, as after an upstream 429. */
  coolDown(key: string, length: Duration): Promise<void> {
    return ask(this.native, { coolDown: { key, length } });
  }

  /** Says when a ticket will be back, so that it is not passed over. False if it has ended. */
  snooze(ticket: string, delay: Duration): Promise<boolean> {
    return ask(this.native, { snooze: { ticket, delay } });
  }

  /** Gives the line that a ticket was issued in, if the store has it. */
  line(ticket: string): Promise<Line | undefined> {
    return ask(this.native, { line: { ticket } });
  }

  /** Ends a ticket without running it or failing the chain. False if it had ended. */
  cancel(ticket: string): Promise<boolean> {
    return ask(this.native, { cancel: { ticket } });
  }

  /** Ends a ticket as failed, without running it. False if it had ended. */
  cancelAsFailed(ticket: string): Promise<boolean> {
    return ask(this.native, { cancelAsFailed: { ticket } });
  }

  /** Ends a paused run as a failure. False if it had ended. */
  cancelPaused(paused: string): Promise<boolean> {
    return ask(this.native, { cancelPaused: { paused } });
  }
}
