// The service's API, as /openapi.json describes it. Paths are relative, for a proxy's prefix.

/**
 * @typedef {{label: string, age_ms: number, time_left_ms: number, weight: number, shared: boolean,
 *   revoked: boolean}} Holder
 * @typedef {{label: string, age_ms: number, blocked: boolean, waits_for?: string}} Waiter
 * @typedef {{every: string, algorithm: string, limit: number, capacity: number, remaining: number,
 *   reset_after_ms: number}} RateWindow
 * @typedef {{windows: RateWindow[], cool_down_ms: number | null}} Usage
 * @typedef {{bucket: string, done: boolean, retained_ms: number | null,
 *   paused_ms: number | null}} Bucket
 * @typedef {{ticket: string, number: number, state: "queued" | "running" | "paused" | "failed",
 *   halt: boolean, age_ms: number, silent_ms: number}} Ticket
 * @typedef {{ticket_count: number, tickets: Ticket[], failed: string[]}} Line
 * @typedef {{done: boolean, retained_ms: number | null, paused_ms: number | null}} Once
 * @typedef {{unserved: boolean, pending_ms: number | null, debouncing_ms: number | null,
 *   paused_ms: number | null}} Latest
 * @typedef {"lock" | "semaphore" | "rate_limit" | "period" | "ordered_lock" | "once"
 *   | "latest"} Rule
 * @typedef {{rule: Rule, key: string, holder_count: number, holders: Holder[],
 *   waiter_count: number, waiters: Waiter[], semaphore?: {in_use: number, limit: number},
 *   rate_limit?: Usage, period?: Bucket, ordered_lock?: Line, once?: Once, latest?: Latest,
 *   suspended?: boolean}} Key
 * @typedef {{kind: "suspension" | "override", key: string | null, guard: string | null,
 *   limit: number | null, windows: {every: string, limit: number}[], raise: boolean, by: string,
 *   why: string | null, age_ms: number, time_left_ms: number | null}} Control
 * @typedef {{store: string, namespace: string, controls: Control[], keys: Key[],
 *   next?: string}} Status
 * @typedef {{prefix: string, cursor: string, keep: (key: Key) => boolean}} Query
 */

const PAGE_SIZE = 50;
const LARGEST_PAGE = 1000;
const TIMEOUT_MS = 15000;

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
  const signals = [AbortSignal.timeout(TIMEOUT_MS), ...(options.signal ? [options.signal] : [])];
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.any(signals) });
  const body = await response.json();
  if (!response.ok) throw new Problem(body);
  return body;
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Problem ? error.message : "the service does not answer";
}

/** @param {Key} key */
export function idOf(key) {
  return JSON.stringify([key.key, key.rule, key.period?.bucket, key.period?.done]);
}

/**
 * Reads on until it has a page's worth, since the store's own pages may be short or empty.
 * It gives every control, and marks the keys that are `suspended`.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Status>}
 */
export async function readPage({ prefix, cursor, keep }, signal) {
  /** @type {Map<string, Key>} */
  const found = new Map();
  // Status gives the controls ahead of its first key, so a later page must ask for them.
  const controls = cursor ? await readControls(prefix, signal) : [];
  for (let limit = PAGE_SIZE; ; ) {
    const query = new URLSearchParams({ prefix, cursor, limit: String(limit) });
    /** @type {Status} */
    const page = await send(`v1/status?${query}`, savedToken(), { signal });
    controls.push(...page.controls);
    markSuspended(page.keys, controls);
    const kept = page.keys.filter(keep);
    for (const key of kept) found.set(idOf(key), key);
    if (!page.next || found.size >= PAGE_SIZE) {
      return { ...page, controls, keys: [...found.values()] };
    }
    cursor = page.next;
    // Where matches are rare, take longer strides.
    if (kept.length < PAGE_SIZE / 4) limit = Math.min(4 * limit, LARGEST_PAGE);
  }
}

/**
 * @param {string} prefix
 * @param {AbortSignal} signal
 * @returns {Promise<Control[]>}
 */
async function readControls(prefix, signal) {
  const query = new URLSearchParams({ prefix });
  return (await send(`v1/controls?${query}`, savedToken(), { signal })).controls;
}

/**
 * @param {Key[]} keys
 * @param {Control[]} controls
 */
function markSuspended(keys, controls) {
  const suspensions = controls.filter((control) => control.kind === "suspension");
  const names = new Set(suspensions.map((control) => control.key));
  for (const key of keys) key.suspended = names.has(key.key);
}

/**
 * @param {string} action
 * @param {object} body
 * @param {string} token
 * @returns {Promise<{found?: boolean, leases?: number}>}
 */
export function operate(action, body, token) {
  return send(`v1/operator/${action}`, token, { method: "POST", body: JSON.stringify(body) });
}
