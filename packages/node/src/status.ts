/**
 * What `Gate.status` and the operator's other methods report.
 *
 * Durations are in milliseconds. Lists of holders, waiters and tickets hold the first 32.
 */

import type { Algorithm, RuleKind } from "./fields.js";

/** One limit of a rate's override. */
export interface WindowLimit {
  every: string;
  limit: number;
}

/** A suspension or an override that is in force. */
export interface Control {
  kind: "suspension" | "override";
  key?: string;
  /** The guard that it suspends, if it has no `key`. */
  guard?: string;
  /** For an override of a semaphore, its limit. */
  limit?: number;
  /** For an override of a rate, its limits. */
  windows: WindowLimit[];
  /** Whether an override is a floor under callers' limits, and not a ceiling. */
  raise: boolean;
  by: string;
  why?: string;
  setAt: Date;
  age: number;
  /** Undefined if it lasts until it is lifted. */
  timeLeft?: number;
}

/** One lease. */
export interface Holder {
  /** Names this lease and no later one, as for `tollgate release --holder-id`. */
  id: string;
  /** `guard@host:pid`, with the caller's label after a space. */
  label: string;
  callerLabel?: string;
  owner: string;
  age: number;
  timeLeft: number;
  weight: number;
  fence?: number;
  shared: boolean;
  /** Whether an operator has released it, and its holder has yet to stop. */
  revoked: boolean;
}

/** A call that stands in a key's line. */
export interface Waiter {
  label: string;
  callerLabel?: string;
  age: number;
  /** False if it waits for another key, and only keeps its place at this one. */
  blocked: boolean;
  /** That other key, if it is known. */
  waitsFor?: string;
}

/** A semaphore's use, against the limit of its latest caller. */
export interface Slots {
  inUse: number;
  limit: number;
}

export interface WindowStatus {
  every: string;
  algorithm: Algorithm;
  limit: number;
  /** The most that can remain: the limit or, when paced, the burst. */
  capacity: number;
  remaining: number;
  resetAfter: number;
}

/** A rate limit's windows, and what is left of its cool-down. */
export interface Usage {
  windows: WindowStatus[];
  coolDown?: number;
}

/** Whether a key has had its success. */
export interface OnceStatus {
  done: boolean;
  /** For how much longer the success is remembered. */
  retained?: number;
  /** What is left of its run's pause. */
  paused?: number;
}

/** A period's bucket that is running, paused or done. */
export interface Bucket extends OnceStatus {
  bucket: string;
}

/** A ticket that has not ended. */
export interface QueuedTicket {
  ticket: string;
  number: number;
  state: "queued" | "running" | "paused" | "failed";
  halt: boolean;
  age: number;
  /** The time since its last sign of life. */
  silent: number;
  /** How long until it is to come back. */
  snoozed?: number;
}

/** An ordered lock's tickets, and those whose failure has failed the chain. */
export interface Line {
  ticketCount: number;
  tickets: QueuedTicket[];
  failed: string[];
}

/** Whether a key's requests have had their success. */
export interface LatestStatus {
  /** A request awaits its success, and nothing is running, paused, waiting or debouncing. */
  unserved: boolean;
  /** For how long requests have awaited a success. */
  pending?: number;
  /** The newest request, unless it has ended. */
  newest?: string;
  /** For how much longer that is debouncing. */
  debouncing?: number;
  /** What is left of its run's pause. */
  paused?: number;
}

/** One rule's state for one key. Of the last six fields, only that rule's is set. */
export interface KeyStatus {
  rule: RuleKind | "pause";
  key: string;
  holderCount: number;
  holders: Holder[];
  waiterCount: number;
  waiters: Waiter[];
  semaphore?: Slots;
  rateLimit?: Usage;
  period?: Bucket;
  orderedLock?: Line;
  once?: OnceStatus;
  latest?: LatestStatus;
}

/** What an observed rule has counted for one key. */
export interface Observed {
  rule: RuleKind;
  key: string;
  /** How many calls it would have refused in the last 24 hours. */
  wouldRefuse: number;
  semaphore?: Slots;
  rateLimit?: Usage;
}

/** The controls of a namespace, and its keys in order. */
export interface Status {
  /** The store's address, without its password. */
  store: string;
  namespace: string;
  controls: Control[];
  keys: KeyStatus[];
  observed: Observed[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** One run in a history. */
export interface HistoryEntry {
  /** The history's name, which is its guard's. */
  name: string;
  outcome: "running" | "success" | "failure" | "retry" | "paused" | "lost";
  startedAt: Date;
  /** How long it ran, or has run so far. If its holder died, until it was last heard of. */
  length: number;
  keys: string[];
  bucket?: string;
  /** `guard@host:pid`. */
  holder: string;
  label?: string;
  exitCode?: number;
  note?: string;
}

/** The latest bucket of a period whose success is due by now. */
export interface Due {
  guard: string;
  key: string;
  bucket: string;
  /** Whether that bucket has had no success. */
  overdue: boolean;
  dueAt: Date;
  /** How long ago it was due. */
  age: number;
}
