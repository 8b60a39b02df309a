// Why work on one key is or is not running.

import { overrideButton, resetButton, suspendButton } from "../actions.js";
import { linkWith } from "../address.js";
import { controlList } from "../controls.js";
import { html } from "../dom.js";
import { badge, emptiness, item, nameLink, section, theirs, UNLISTED_WAITERS } from "../parts.js";
import { details, diagnosis, meters } from "../rows.js";
import { bucketStrip, MARKS } from "../strips.js";
import { count, duration, RULE_NAMES, visible } from "../words.js";

/** @import {Control, Key, ShownBucket, Observed, PageData, Row, Rule} from "../api.js" */
/**
 * @typedef {{guard: string, rule: Rule, terms: string, suspension: Control | null}} Use
 * @typedef {{key: string, rows: Row[], observed: Observed[], controls: Control[], uses: Use[],
 *   has_read_buckets: boolean, has_more_buckets: boolean}} OneKey
 */

const SOURCE_OF_LIMIT =
  "The limit is that of the latest call. A lifted override or a new policy applies at once, " +
  "but shows here only after the next call.";

/**
 * @param {PageData} page
 * @param {Record<string, string>} query
 */
export function keyView(page, query) {
  /** @type {OneKey} */
  const one = page.view;
  const { key, rows, observed, uses } = one;
  const isUnused = one.has_read_buckets && rows.length + observed.length === 0;
  const isCut = one.has_more_buckets || rows.some(({ status }) => status && isCutShort(status));
  const has = (/** @type {string} */ kind) => one.controls.some((it) => it.kind === kind);
  const isSuspended = has("suspension") || uses.some((use) => use.suspension);
  const isOverridden = has("override");
  const all = html(
    "a",
    { id: "show-all", class: "button", href: linkWith({ all: "true" }) },
    "Show all",
  );
  const rest = query.all ? "Only the first 5,000 of each list can be shown." : all;
  return [
    controlsOf(one, page.controls !== null),
    isCut && html("p", { "data-id": "rest" }, rest),
    isSuspended && html("p", { id: "unlisted", "data-id": "unlisted" }, UNLISTED_WAITERS),
    ...rows.map((row) => ruleSection(row, isOverridden)),
    ...observed.map(observedSection),
    !one.has_read_buckets && html("p", { class: "quiet" }, "Still looking for a period's buckets."),
    isUnused &&
      emptiness(
        "Nothing holds this key, stands in its line or has used it.",
        `A key must be exact, so search for a part of “${visible(key)}” if you expected something.`,
      ),
    uses.length > 0 &&
      section(
        "uses",
        "Guards that use it",
        html("ul", { class: "card padded" }, ...uses.map(useItem)),
      ),
  ];
}

/** @param {Key} key */
function isCutShort({ holders, holder_count, waiters, waiter_count, ordered_lock: line }) {
  const hasMoreTickets = line && line.ticket_count > line.tickets.length;
  return hasMoreTickets || holder_count > holders.length || waiter_count > waiters.length;
}

/**
 * @param {OneKey} one
 * @param {boolean} isKnown
 */
function controlsOf({ key, rows, controls, uses }, isKnown) {
  const suspension = controls.find(({ kind }) => kind === "suspension");
  const overrides = controls.filter(({ kind }) => kind === "override");
  const ofGuards = new Map(uses.map((use) => [use.guard, use.suspension]));
  const all = [...controls, ...[...ofGuards.values()].filter((control) => control !== null)];
  const none = isKnown ? "No control is in force on this key." : "Still reading the controls.";
  const rules = [...rows, ...uses].map(({ rule }) => rule);
  const buttons = [suspendButton("key", key, suspension), overrideButton(key, rules, overrides)];
  return html(
    "div",
    { id: "own-controls", class: "card padded steering", "data-id": "own-controls" },
    controlList(all) || html("p", { class: "quiet" }, none),
    html("div", { class: "buttons", "data-id": "buttons" }, ...buttons),
  );
}

/**
 * @param {Row} row
 * @param {boolean} isOverridden
 */
function ruleSection(row, isOverridden) {
  const { rule, status, buckets } = row;
  const reset = rule !== "period" && status && resetButton(status);
  const top = html("div", { class: "summary" }, diagnosis(row), reset);
  const hasLimit = rule === "semaphore" || rule === "rate_limit";
  const source = html("p", { class: "quiet" }, SOURCE_OF_LIMIT);
  const lists =
    rule === "period"
      ? [bucketStrip(buckets), bucketList(buckets)]
      : [status && details(status, true, row.failed_numbers), hasLimit && !isOverridden && source];
  return section(rule, RULE_NAMES[rule], html("div", { class: "card padded" }, top, ...lists));
}

/** @param {ShownBucket[]} buckets */
function bucketList(buckets) {
  const items = buckets.map(({ bucket, state, and_earlier, status }) => {
    const what = [
      badge(MARKS[state][0], state),
      ` ${visible(bucket)}`,
      and_earlier && ", and many before it",
    ];
    const kept = status?.period?.retained_ms;
    const note = kept ? [`remembered for ${duration(kept)}`] : [];
    const line = item(bucket, what, note, status && resetButton(status));
    const hasCallers = status && status.holder_count + status.waiter_count > 0;
    if (hasCallers) line.append(details(status, true));
    return line;
  });
  return html("ul", { id: "buckets", class: "details", "data-id": "list" }, ...items);
}

/** @param {Observed} observed */
function observedSection(observed) {
  const why = `It would have refused ${count(observed.would_refuse, "call")} in the last 24 hours.`;
  const parts = [
    diagnosis({ tone: "idle", state: "Only observed", why }),
    html("ul", { class: "details" }, ...meters(observed)),
  ];
  const title = `observed ${RULE_NAMES[observed.rule]}`;
  return section(
    `observed-${observed.rule}`,
    title,
    html("div", { class: "card padded" }, ...parts),
  );
}

/** @param {Use} use */
function useItem({ guard, rule, terms }) {
  return item(
    `${guard} ${rule}`,
    [nameLink("guard", guard)],
    [`${RULE_NAMES[rule]}: `, theirs(terms)],
  );
}
