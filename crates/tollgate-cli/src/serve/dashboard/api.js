// What the service gives, and how it is asked. Paths are relative, for a proxy's prefix.

/**
 * These are as /openapi.json describes them.
 * @typedef {{id: string, label: string, age_ms: number, time_left_ms: number, weight: number,
 *   fence: number | null, shared: boolean, revoked: boolean}} Holder
 * @typedef {{label: string, age_ms: number, blocked: boolean, waits_for?: string}} Waiter
 * @typedef {{every: string, algorithm: string, limit: number, capacity: number, remaining: number,
 *   reset_after_ms: number}} RateWindow
 * @typedef {{windows: RateWindow[], cool_down_ms: number | null}} Usage
 * @typedef {{in_use: number, limit: number}} Slots
 * @typedef {{ticket: string, number: number, state: "queued" | "running" | "paused" | "failed",
 *   age_ms: number, silent_ms: number, snoozed_ms?: number}} Ticket
 * @typedef {{ticket_count: number, tickets: Ticket[], failed: string[]}} Line
 * @typedef {keyof typeof import("./words.js").RULE_NAMES} Rule
 * @typedef {{rule: Rule, key: string, version: string, holder_count: number, holders: Holder[],
 *   waiter_count: number, waiters: Waiter[], semaphore?: Slots, rate_limit?: Usage,
 *   period?: {bucket: string, retained_ms: number | null}, ordered_lock?: Line,
 *   once?: {retained_ms: number | null}, latest?: {newest: string | null}}} Key
 * @typedef {{kind: "suspension" | "override", key: string | null, guard: string | null,
 *   limit: number | null, windows: {every: string, limit: number}[], raise: boolean, by: string,
 *   why: string | null, set_at: string, age_ms: number, time_left_ms: number | null}} Control
 * @typedef {{rule: Rule, key: string, would_refuse: number, semaphore?: Slots,
 *   rate_limit?: Usage}} Observed
 * @typedef {{outcome: "running" | "success" | "failure" | "retry" | "paused" | "lost",
 *   started_at: string, length_ms: number, keys: string[], bucket: string | null, holder: string,
 *   label: string | null, exit_code: number | null, note: string | null}} HistoryEntry
 * @typedef {{guard: string, key: string, bucket: string, due_at: string, age_ms: number}} Due
 */

/**
 * These come from serve/board/.
 * @typedef {"stuck" | "blocked" | "busy" | "fine" | "idle"} Tone
 * @typedef {{bucket: string, state: "done" | "running" | "paused" | "open" | "overdue" | "missed",
 *   and_earlier: boolean, status: Key | null}} ShownBucket
 * @typedef {{rule: Rule, key: string, tone: Tone, state: string, why: string, status: Key | null,
 *   buckets: ShownBucket[], failed_numbers: number[]}} Row
 * @typedef {{is_whole: boolean, age_ms: number | null, read: number, total: number}} Coverage
 * @typedef {{page: number, pages: number, total: number}} Paging
 * @typedef {{suspensions: number, overrides: number, first: Control[], age_ms: number}} InForce
 * @typedef {{store: string, namespace: string, controls: InForce | null, view: any}} PageData
 */

const READ_TIMEOUT_MS = 10000;
const ACTION_TIMEOUT_MS = 30000;

export class Problem extends Error {
  /** @param {{reason: string, detail: string}} body */
  constructor({ reason, detail }) {
    super(detail);
    this.reason = reason;
  }
}

export function savedToken() {
  return sessionStorage.getItem("tollgate-token") ?? "";
}

/** @param {string} token */
export function saveToken(token) {
  sessionStorage.setItem("tollgate-token", token.trim());
}

/**
 * @param {string} path
 * @param {string} token
 * @param {RequestInit} options
 */
async function send(path, token, options) {
  // A token is ASCII, and fetch would throw on much else.
  const sendable = token.trim().replace(/[^!-~]/g, "?");
  const headers = new Headers(sendable ? { authorization: `Bearer ${sendable}` } : {});
  const response = await fetch(path, { ...options, headers });
  const body = await response.json();
  // A proxy's own error may be JSON too.
  if (!response.ok) throw body.reason ? new Problem(body) : new Error(response.statusText);
  return body;
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Problem ? error.message : "the service does not answer";
}

/**
 * @param {import("./address.js").Address} address
 * @param {AbortSignal} signal
 * @returns {Promise<PageData>}
 */
export function read({ view, query }, signal) {
  const path = `dashboard/data/${view}?${new URLSearchParams(query)}`;
  const either = AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]);
  return send(path, savedToken(), { signal: either });
}

/**
 * @param {string} action
 * @param {object} body
 * @param {string} token
 * @returns {Promise<{found?: boolean, in_use?: boolean | null}>}
 */
export function operate(action, body, token) {
  const signal = AbortSignal.timeout(ACTION_TIMEOUT_MS);
  return send(`v1/operator/${action}`, token, {
    method: "POST",
    body: JSON.stringify(body),
    signal,
  });
}
