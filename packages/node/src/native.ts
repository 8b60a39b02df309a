/** The native module, which is the bridge. Data goes in and out as JSON, in the bridge's names. */

/** A string is data. An operation's answer is yet to come. */
export type Answer = string | Permit | Operation;
export type Reply = Answer | Failure;
export type Pairs = [name: string, value: string][];
export type Ending = "success" | "failure" | "retry";

/** What the package is to throw. */
export interface Failure {
  /** As `{class, message, details}`. */
  data(): string;
  /** The HTTP response to it. There is none for a fault in tollgate itself. */
  response(): string | null;
}

/** Tells the event loop which operation to poll. There is one for each thread. */
export type Bell = object;

export interface Operation {
  /** Gives the next reply, or else null and rings with `number` when there may be one. */
  poll(bell: Bell, number: number): Reply | null;
  /** Says how a job's push or handler went. */
  respond(report: string): void;
  /** Leaves any line, and gives back a permit that has not been handed over. */
  cancel(): void;
}

export interface Gate {
  namespace(): string;
  scoped(name: string): Gate | Failure;
  registerRateLimit(name: string, fields: string): Failure | undefined;
  registerSemaphore(name: string, fields: string): Failure | undefined;
  guard(name: string, fields?: string): Guard | Failure;
  resume(paused: string): Guard | Failure;
  ask(request: string): Reply;
}

export interface Guard {
  inputs(): string[];
  /** Whether it has an ordered lock or a `latest`. */
  hasTickets(): boolean;
  /** False for rate limits alone, whose permits hold nothing. */
  needsEnding(): boolean;
  acquire(inputs: Pairs, options?: string): Reply;
  check(inputs: Pairs, options?: string): Reply;
  checkInputs(inputs: Pairs): Failure | undefined;
  issue(inputs: Pairs): Reply;
  due(inputs: Pairs): Reply;
  jobs(settings: string): Jobs | Failure;
}

export interface Jobs {
  /** Answers with the job's envelope, and after a response with `{ticket, in_doubt}`. */
  enqueue(inputs: Pairs, options: string): Reply;
  /** Answers with the job's fate. If it may run, a permit comes first and needs a response. */
  deliver(inputs: Pairs, arrival: string): Reply;
  /** Answers with the fate of a job whose data does not give its inputs. */
  reject(why: string, arrival: string): Reply;
}

export interface Permit {
  fence(): number | null;
  isLost(): boolean;
  /** In seconds. */
  timeLeft(): number | null;
  facts(): string;
  /** Fails if it has ended, since work would then run under nothing. */
  begin(): Failure | undefined;
  /** An operation that fails when the work should stop, or data if that cannot happen. */
  watch(): Reply;
  /** Ends it unless it has ended. A success after a lost lease fails, once it is recorded. */
  conclude(ending: Ending): Reply;
  ask(request: string): Reply;
}

export interface Idempotency {
  largestResponse(): number;
  maxBody(): number;
  /** Gives the request's key, null if it goes straight to its handler, or else its response. */
  keyOf(head: string): Reply;
  /** Answers with a permit to run the handler, or else with the response. */
  admit(caller: string, key: string, head: string, body: Buffer): Reply;
}

export interface Clock {
  /** In seconds since 1970. */
  now(): number;
  makeMove(request: string): Failure | undefined;
}

/** Each `at` is in seconds since 1970. */
export interface Throttle {
  slot(limit?: number): Slot | Failure;
  inFlight(): number;
  charge(actor: string, budget: number, at?: number): boolean | Failure;
  chargedTo(actor: string, at?: number): number | Failure;
  admit(limit: number | undefined, actor: string, budget: number, at?: number): Slot | Failure;
}

export interface Slot {
  release(): void;
}

interface Module {
  Bell: new (hear: (number: number) => void) => Bell;
  Clock: new () => Clock;
  Failure: new (invalidInput: string) => Failure;
  Operation: abstract new () => Operation;
  Throttle: new () => Throttle;
  openGate(settings: string, clock?: Clock): Gate | Failure;
  idempotency(gate: Gate, settings: string): Idempotency | Failure;
  checkOptions(options: string): Failure | undefined;
  readTicket(text: string): Reply;
  readPaused(text: string): Reply;
  /** An address as a key, in which an IPv6 client counts by its /64. */
  clientKey(address: string): string;
  /** The gate's events since the last call. */
  takeEvents(): string | null;
  wantDebug(isWanted: boolean): void;
  /** Ends this thread's waits and permits, and blocks until their stores have heard. */
  giveBack(): void;
}

export const native: Module = require("./tollgate.node");
