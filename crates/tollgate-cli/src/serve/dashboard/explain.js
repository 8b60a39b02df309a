// Why a key would or would not let work through, in words.

import { count, duration } from "./dom.js";

/** @import {Bucket, Key, Latest, Line, Usage} from "./api.js" */

/**
 * `stuck` needs a person or a redelivery, and `blocked` passes by itself.
 * @typedef {"stuck" | "blocked" | "busy" | "fine" | "idle"} Tone
 * @typedef {{tone: Tone, state: string, why: string}} Explanation
 */

/** @type {Tone[]} */
export const MOST_URGENT_FIRST = ["stuck", "blocked", "busy", "fine", "idle"];

export const RULE_NAMES = {
  lock: "lock",
  semaphore: "semaphore",
  rate_limit: "rate limit",
  period: "period",
  ordered_lock: "ordered lock",
  once: "once",
  latest: "latest",
};

/** @type {(tone: Tone, state: string, why?: string) => Explanation} */
const said = (tone, state, why = "") => ({ tone, state, why });

/** @param {Key} key */
export function explain(key) {
  const explanation = explainRule(key);
  if (key.suspended && explanation.tone !== "stuck") {
    return said("blocked", "Suspended", "An operator holds new work back. Running work goes on.");
  }
  const isAwaited = key.waiters.some((waiter) => waiter.blocked);
  if (!isAwaited || explanation.tone === "stuck" || explanation.tone === "blocked") {
    return explanation;
  }
  if (key.rule === "rate_limit" || key.rule === "semaphore") {
    return said("blocked", "Too little room", "The first in line needs more than is left.");
  }
  return said("blocked", explanation.state, explanation.why);
}

/** @param {Key} key */
export function holdsWorkUp(key) {
  return ["stuck", "blocked"].includes(explain(key).tone);
}

/** @param {Key} key */
function explainRule(key) {
  if (key.rate_limit) return explainRate(key.rate_limit);
  if (key.period) return explainPeriod(key.period, key.holder_count);
  if (key.once) return explainPeriod({ ...key.once, bucket: "this key" }, key.holder_count);
  if (key.latest) return explainLatest(key.latest, key.holder_count);
  if (key.ordered_lock) return explainLine(key.ordered_lock);
  if (key.holder_count === 0) return said("idle", "Free");
  if (key.holders.every((holder) => holder.revoked)) {
    return said("blocked", "Released", "Free once its holders stop or their leases end.");
  }
  if (key.semaphore) {
    const { in_use, limit } = key.semaphore;
    if (in_use < limit) return said("busy", "In use", `${count(limit - in_use, "slot")} free.`);
    return said("blocked", "Full", "Nothing starts until a holder finishes.");
  }
  if (key.holders[0]?.shared) {
    return said("busy", "Shared", "Exclusive callers wait for every holder.");
  }
  return said("blocked", "Held", "Nothing else runs until its holder finishes.");
}

/** @param {Usage} usage */
function explainRate({ windows, cool_down_ms }) {
  if (cool_down_ms) {
    return said("blocked", "Cooling down", `Refuses everyone for ${duration(cool_down_ms)} more.`);
  }
  const spent = windows.filter((window) => window.remaining === 0);
  const last = spent.sort((a, b) => a.reset_after_ms - b.reset_after_ms).pop();
  if (!last) return said("fine", "Has room");
  const when = `${last.algorithm === "fixed" ? "in" : "within"} ${duration(last.reset_after_ms)}`;
  return said("blocked", "Used up", `${count(last.limit)} per ${last.every}. Has room ${when}.`);
}

/**
 * @param {Bucket} period
 * @param {number} holders
 */
function explainPeriod({ bucket, done, paused_ms }, holders) {
  if (done) return said("fine", "Done", `Further runs for ${bucket} are skipped.`);
  if (holders > 0) return said("busy", "Running", `Other runs for ${bucket} are refused.`);
  if (paused_ms) {
    const why = `A paused run keeps ${bucket} for up to ${duration(paused_ms)}.`;
    return said("blocked", "Paused", why);
  }
  return said("idle", "Open");
}

/**
 * @param {Latest} latest
 * @param {number} holders
 */
function explainLatest({ unserved, pending_ms, debouncing_ms, paused_ms }, holders) {
  if (holders > 0) return said("busy", "Running", "A newer request runs after this one has ended.");
  if (paused_ms) {
    return said("blocked", "Paused", `A paused run keeps it for up to ${duration(paused_ms)}.`);
  }
  if (debouncing_ms) {
    return said("busy", "Debouncing", `The newest may start in ${duration(debouncing_ms)}.`);
  }
  if (pending_ms === null) return said("fine", "Nothing pending");
  if (!unserved) return said("busy", "Waiting", "The newest request waits for another rule.");
  const why = `No success for ${duration(pending_ms)}. Its job is queued, has failed or is lost.`;
  return said("blocked", "Unserved", why);
}

/** @param {Line} line */
function explainLine({ tickets, ticket_count, failed }) {
  const [first] = tickets;
  if (!first) return said("idle", "Empty");
  const name = `Ticket ${first.number}`;
  const isAlone = ticket_count === 1;
  const behind = isAlone ? "" : `, with ${count(ticket_count - 1)} behind it`;
  if (first.state === "failed") {
    return said("stuck", "Halted", `${name} failed${behind}. Run it again or skip it.`);
  }
  if (failed.length > 0) {
    const why = "An earlier ticket failed. A strict line skips the rest until that is cleared.";
    return said("stuck", "Chain failed", why);
  }
  if (first.state === "running") return said("busy", "Running", `${name} is running${behind}.`);
  if (first.state === "paused") return said("blocked", "Paused", `${name} is paused${behind}.`);
  const why = `${name} is next${behind}, but has been silent for ${duration(first.silent_ms)}.`;
  return said(isAlone ? "idle" : "blocked", "Not delivered", why);
}
