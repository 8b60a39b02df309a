/** What checks, waits and endings give. Durations are in milliseconds. */

import type { Algorithm, RuleKind } from "./fields.js";
import type { Control } from "./status.js";

/** One window of a rate limit, as it stood at a verdict. */
export interface Window {
  key: string;
  /** Its length, such as `minute` or `30s`. */
  every: string;
  algorithm: Algorithm;
  limit: number;
  /** What is left, after the call's own cost if it was admitted. */
  remaining: number;
  /** The time until nothing that has been used so far counts any more. */
  resetAfter: number;
}

/** Why a rule did not pass a call. */
export interface ObjectionFields {
  message: string;
  /** A word to branch on, such as `lock_held` or `rate_limited`. */
  reason: string;
  /** It is `guard` when a suspended guard has no enforced rule to name. */
  rule?: RuleKind | "pause" | "guard";
  /** That rule's key. */
  key?: string;
  /** A holder that is in the way, as `guard@host:pid`, with its label after a space. */
  holder?: string;
  /** The bucket, when a period objected. */
  bucket?: string;
  /** The time until every window has room. Rates, debounces and controls may know it. */
  retryAfter?: number;
  /** The window that objected. */
  window?: Window;
  /** Every window of the guard. */
  windows: Window[];
  /** The call's place in line, from 1. Only `onWait` is told. */
  place?: number;
  /** The suspension that refused the call, or the override that lowered the limit which did. */
  control?: Control;
  /** For `once_done`, the result that the success stored. */
  result?: Buffer;
  /** Whether there is no `result` because it was over 64 KiB. */
  resultTooLarge?: boolean;
  /** The request that a refused call issued for a `latest`. Present it later, or cancel it. */
  ticket?: string;
}

/** What a call would get now. */
export type Verdict =
  | ({ verdict: "admitted"; windows: Window[] } & Partial<ObjectionFields>)
  | ({ verdict: "skipped" | "refused" | "rejected" } & ObjectionFields);

export type Loss = "expired" | "revoked" | "max_hold" | "forked" | "superseded";

/** How the end of a permit went. */
export interface Finish {
  /** Whether the store confirmed it. If not, the period or ticket may run again. */
  recorded: boolean;
  /** Why it was not confirmed. */
  storeError?: string;
  /** Why the hold ended before the work did, if it did. */
  leaseLost?: Loss;
}
