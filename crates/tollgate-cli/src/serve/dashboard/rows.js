// One row of the table for each key.

import { idOf } from "./api.js";
import { count, duration, html, percentOf, svg, visible } from "./dom.js";
import { explain, MOST_URGENT_FIRST, RULE_NAMES } from "./explain.js";

/** @import {Holder, Key, Line, RateWindow, Waiter} from "./api.js" */

const MOST_NAMED = 4;
const MOST_TICKETS = 8;
const TICKET_TONES = { queued: "idle", running: "busy", paused: "blocked", failed: "stuck" };

/** @param {Key[]} keys */
export function rows(keys) {
  const urgency = (/** @type {Key} */ key) => MOST_URGENT_FIRST.indexOf(explain(key).tone);
  const byName = new Intl.Collator("en", { numeric: true });
  return keys.toSorted((a, b) => urgency(a) - urgency(b) || byName.compare(a.key, b.key)).map(row);
}

/** @param {Key} key */
function row(key) {
  const { tone, state, why } = explain(key);
  return html(
    "tr",
    { class: tone, "data-id": idOf(key) },
    html(
      "th",
      { scope: "row" },
      html("div", { class: "key" }, visible(key.key)),
      html("div", { class: "quiet" }, RULE_NAMES[key.rule]),
    ),
    html("td", {}, html("span", { class: "badge" }, state), html("p", { class: "why" }, why)),
    html("td", {}, html("ul", {}, ...details(key))),
    html("td", {}, html("div", { class: "buttons" }, ...buttons(key))),
  );
}

/** @param {Key} key */
function details(key) {
  const { semaphore, period } = key;
  const kept = period?.retained_ms;
  return [
    semaphore && meter("slots", semaphore.in_use, semaphore.limit, ""),
    ...(key.rate_limit?.windows.map(windowMeter) ?? []),
    period && item([visible(period.bucket)], kept ? `remembered for ${duration(kept)}` : ""),
    key.once?.retained_ms ? item([], `remembered for ${duration(key.once.retained_ms)}`) : null,
    key.ordered_lock && tickets(key.ordered_lock),
    ...key.holders.slice(0, MOST_NAMED).map(holder),
    more(key.holder_count, "holding"),
    ...key.waiters.slice(0, MOST_NAMED).map(waiter),
    more(key.waiter_count, "waiting"),
  ];
}

/**
 * @param {(Node | string)[]} what
 * @param {string} note
 */
function item(what, note) {
  const sides = [html("span", {}, ...what), html("span", { class: "quiet" }, note)];
  return html("li", { class: "split" }, ...sides);
}

/**
 * @param {number} total
 * @param {string} doing
 */
function more(total, doing) {
  const rest = total - MOST_NAMED;
  return rest > 0 && html("li", { class: "quiet" }, `and ${count(rest)} more ${doing}`);
}

/** @param {Holder} holder */
function holder({ label, age_ms, time_left_ms, weight, revoked }) {
  const role = html("span", { class: "badge busy" }, revoked ? "released" : "holds");
  const slots = weight > 1 ? `, ${count(weight, "slot")}` : "";
  const times = `for ${duration(age_ms)}, ${duration(time_left_ms)} left`;
  return item([role, " ", visible(label), slots], times);
}

/** @param {Waiter} waiter */
function waiter({ label, age_ms, blocked, waits_for }) {
  const role = html("span", { class: `badge ${blocked ? "blocked" : "idle"}` }, "waits");
  const elsewhere = blocked ? "" : `, on ${visible(waits_for ?? "another key")}`;
  const note = `for ${duration(age_ms)}${elsewhere}`;
  return item([role, " ", visible(label)], note);
}

/** @param {RateWindow} window */
function windowMeter({ every, algorithm, limit, capacity, remaining, reset_after_ms }) {
  const paced = `of a burst, at ${count(limit)} per ${every}`;
  const unit = algorithm === "paced" ? paced : `per ${every}`;
  return meter(unit, capacity - remaining, capacity, `resets in ${duration(reset_after_ms)}`);
}

/**
 * @param {string} unit
 * @param {number} used
 * @param {number} limit
 * @param {string} note
 */
function meter(unit, used, limit, note) {
  const amount = `${count(used)} / ${count(limit)}`;
  const line = item([html("b", {}, amount), ` ${unit}`], note);
  const tone = used >= limit ? "blocked" : "busy";
  const bar = svg("rect", { width: `${percentOf(used, limit)}%`, height: "100%" });
  // The line above it says the same in words.
  line.append(svg("svg", { class: `meter ${tone}`, "aria-hidden": "true" }, bar));
  return line;
}

/** @param {Line} line */
function tickets({ tickets, ticket_count }) {
  const badges = tickets.slice(0, MOST_TICKETS).map(({ number, state, age_ms }, place) => {
    const isAwaited = place === 0 && state === "queued";
    const words = isAwaited ? "next" : state;
    const tone = isAwaited ? "blocked" : TICKET_TONES[state];
    const title = `issued ${duration(age_ms)} ago`;
    const text = words === "queued" ? `#${number}` : `#${number} ${words}`;
    return html("span", { class: `badge ${tone}`, title }, text);
  });
  const rest = ticket_count - badges.length;
  const others = rest > 0 && html("span", { class: "quiet" }, `and ${count(rest)} more`);
  return html("li", { class: "tickets" }, ...badges, others);
}

/** @param {Key} key */
function buttons(key) {
  /** @type {(action: string, text: string) => Element} */
  const button = (action, text) => {
    const label = `${text}: ${RULE_NAMES[key.rule]} ${visible(key.key)}`;
    return html("button", { type: "button", "data-id": action, "aria-label": label }, text);
  };
  const line = key.ordered_lock;
  const first = line?.tickets[0];
  const isLeased = (key.rule === "lock" || key.rule === "semaphore") && key.holder_count > 0;
  return [
    isLeased && button("release", "Release"),
    line && line.failed.length > 0 && button("clear", "Clear failure"),
    first && first.state !== "running" && button("skip", `Skip #${first.number}`),
    button("reset", "Reset"),
  ];
}
