// One rule's key: its state, who holds it, who waits for it, and what can be done about them.

import { clearFailureButton, endCoolDownButton, releaseButton, skipButton } from "./actions.js";
import { html, svg } from "./dom.js";
import { badge, item, nameLink, quiet, theirs } from "./parts.js";
import { bucketStrip } from "./strips.js";
import { count, duration, RULE_NAMES } from "./words.js";

/** @import {Holder, Key, Line, Observed, Row, Ticket, Tone, Waiter} from "./api.js" */

/** Of each list, in a row. A key's own view has them all. */
const MOST_IN_ROW = 3;

/** @type {Record<Ticket["state"], Tone>} */
const TICKET_TONES = { queued: "idle", running: "busy", paused: "blocked", failed: "stuck" };

/** @param {Row[]} rows */
export function rowList(rows) {
  const attributes = { id: "rows", class: "card rows", "data-id": "rows" };
  return rows.length > 0 && html("ul", attributes, ...rows.map(rowItem));
}

/** @param {Row} row */
function rowItem(row) {
  const { key, rule, tone, status, buckets } = row;
  return html(
    "li",
    { class: `row ${tone}`, "data-id": JSON.stringify([key, rule]) },
    html("div", {}, nameLink("key", key), html("p", { class: "quiet" }, RULE_NAMES[rule])),
    diagnosis(row),
    html("div", {}, bucketStrip(buckets), status && details(status, false, row.failed_numbers)),
  );
}

/** @param {Pick<Row, "tone" | "state" | "why">} row */
export function diagnosis({ tone, state, why }) {
  return html("div", {}, badge(tone, state), html("p", { class: "why" }, theirs(why)));
}

/**
 * @param {Key} key
 * @param {boolean} isWhole
 * @param {number[]} failedNumbers
 */
export function details(key, isWhole, failedNumbers = []) {
  const most = isWhole ? Number.POSITIVE_INFINITY : MOST_IN_ROW;
  const [holders, waiters] = [key.holders.slice(0, most), key.waiters.slice(0, most)];
  const coolDown = key.rate_limit?.cool_down_ms;
  const [kept, newest] = [key.once?.retained_ms, key.latest?.newest];
  const left = `${duration(coolDown ?? 0)} left`;
  return html(
    "ul",
    { class: "details", "data-id": "details" },
    ...meters(key),
    coolDown ? item("cool-down", ["Cooling down"], [left], endCoolDownButton(key)) : null,
    kept ? item("kept", ["Its success"], [`remembered for ${duration(kept)}`]) : null,
    newest && request(key, newest, isWhole),
    ...(key.ordered_lock ? tickets(key, key.ordered_lock, failedNumbers, most) : []),
    ...holders.map((holder) => holderItem(key, holder, isWhole)),
    more(key.holder_count - holders.length, "holding"),
    ...waiters.map((waiter, index) => waiterItem(key, waiter, index)),
    more(key.waiter_count - waiters.length, "waiting"),
  );
}

/**
 * @param {number} rest
 * @param {string} doing
 */
function more(rest, doing) {
  return rest > 0 && html("li", { "data-id": doing }, quiet(`and ${count(rest)} more ${doing}`));
}

/**
 * @param {Key} key
 * @param {Holder} holder
 * @param {boolean} isWhole
 */
function holderItem(key, holder, isWhole) {
  const { id, label, age_ms, time_left_ms, weight, fence, shared, revoked } = holder;
  const role = revoked ? badge("blocked", "released") : badge("busy", shared ? "shares" : "holds");
  const facts = [
    `for ${duration(age_ms)}`,
    `${duration(time_left_ms)} left`,
    weight > 1 && count(weight, "slot"),
    isWhole && fence !== null && `fence ${fence}`,
  ];
  const canRelease = key.rule === "lock" || key.rule === "semaphore";
  const note = [facts.filter(Boolean).join(", ")];
  return item(id, [role, " ", theirs(label)], note, canRelease && releaseButton(key, holder));
}

/**
 * @param {Key} key
 * @param {Waiter} waiter
 * @param {number} index
 */
function waiterItem(key, { label, age_ms, blocked, waits_for }, index) {
  const [holder] = key.holders;
  const isOnlyHolder = holder && key.holder_count === 1;
  /** @type {(Node | string)[]} */
  let cause = ["for this key"];
  if (!blocked) cause = ["for ", waits_for ? nameLink("key", waits_for) : "another key"];
  else if (key.ordered_lock) cause = ["for its ticket's turn"];
  else if (index > 0) cause = [`behind ${count(index, "other")}`];
  else if (isOnlyHolder) cause = ["for ", theirs(holder.label)];
  else if (holder) cause = [`for room among ${count(key.holder_count, "holder")}`];
  else if (key.rate_limit?.cool_down_ms) cause = ["for the cool-down to end"];
  else if (key.rate_limit) cause = ["for room in this rate"];
  const what = [badge(blocked ? "blocked" : "idle", "waits"), " ", theirs(label)];
  return item(`waiter ${index}`, what, [`${duration(age_ms)}, `, ...cause]);
}

/** @param {Key | Observed} key */
export function meters({ semaphore, rate_limit }) {
  const windows = (rate_limit?.windows ?? []).map((window) => {
    const { every, algorithm, limit, capacity, remaining, reset_after_ms } = window;
    const units = { paced: `of a burst, at ${count(limit)} per ${every}`, fixed: `per ${every}` };
    const unit = /** @type {Record<string, string>} */ (units)[algorithm] ?? `in the last ${every}`;
    return meter(unit, capacity - remaining, capacity, `resets in ${duration(reset_after_ms)}`);
  });
  return semaphore?.in_use ? [meter("slots", semaphore.in_use, semaphore.limit, "")] : windows;
}

/**
 * @param {string} unit
 * @param {number} used
 * @param {number} limit
 * @param {string} note
 */
function meter(unit, used, limit, note) {
  const line = item(unit, [html("b", {}, `${count(used)} / ${count(limit)}`), ` ${unit}`], [note]);
  const [tone, percent] = used >= limit ? ["blocked", 100] : ["busy", (100 * used) / limit];
  const bar = svg("rect", { width: `${percent}%`, height: "100%" });
  // The line above it says the same in words.
  line.firstElementChild?.append(
    svg("svg", { class: `meter ${tone}`, "aria-hidden": "true" }, bar),
  );
  return line;
}

/**
 * A line of a list, with the string that `tollgate run --ticket` takes.
 * @param {Element} line
 * @param {string | false} ticket
 */
function withString(line, ticket) {
  if (ticket) line.firstElementChild?.append(html("code", { class: "ticket" }, ticket));
  return line;
}

/**
 * @param {Key} key
 * @param {string} ticket
 * @param {boolean} isWhole
 */
function request(key, ticket, isWhole) {
  const name = "the newest request";
  const skip = key.holder_count === 0 && skipButton(key, { ticket, state: "queued" }, name);
  return withString(item(ticket, ["The newest request"], [], skip), isWhole && ticket);
}

/**
 * @param {Key} key
 * @param {Line} line
 * @param {number[]} failedNumbers
 * @param {number} most
 */
function tickets(key, line, failedNumbers, most) {
  const isWhole = most > MOST_IN_ROW;
  const failures = line.failed.slice(0, most).map((ticket, index) => {
    const number = failedNumbers[index];
    const what = [badge("idle", "failed"), ` Ticket ${number}`];
    const clear = clearFailureButton(key, ticket, `ticket ${number}`);
    return withString(item(ticket, what, [], clear), isWhole && ticket);
  });
  const queued = line.tickets.slice(0, most).map((ticket, index) => {
    const { number, state, age_ms, silent_ms, snoozed_ms } = ticket;
    const life = snoozed_ms
      ? `snoozed for ${duration(snoozed_ms)}`
      : `silent for ${duration(silent_ms)}`;
    const note = [`issued ${duration(age_ms)} ago`, state === "queued" && `, ${life}`];
    const canSkip = state !== "running" && (isWhole || index === 0);
    const skip = canSkip && skipButton(key, ticket, `ticket ${number}`);
    const what = [badge(TICKET_TONES[state], state), ` Ticket ${number}`];
    return withString(item(ticket.ticket, what, note, skip), isWhole && ticket.ticket);
  });
  return [...failures, ...queued, more(line.ticket_count - queued.length, "in line")];
}
