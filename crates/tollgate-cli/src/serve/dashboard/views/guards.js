// The guards: their rules, and what happened last night.

import { suspendButton } from "../actions.js";
import { linkTo } from "../address.js";
import { controlList } from "../controls.js";
import { html } from "../dom.js";
import { asOf, badge, emptiness, item, nameLink, pager, quiet, section, theirs } from "../parts.js";
import { bucketStrip, MARKS, runStrip } from "../strips.js";
import { clockTime, count, duration, RULE_NAMES, visible } from "../words.js";

/** @import {Control, HistoryEntry, Observed, PageData, Paging} from "../api.js" */
/** @import {Row, Rule, ShownBucket} from "../api.js" */
/**
 * @typedef {{rule: Rule, pattern: string, key: string | null, terms: string, row: Row | null,
 *   observed: {total: number, worst_keys: Observed[]} | null}} GuardRule
 * @typedef {{name: string, rules: GuardRule[], keeps_history: boolean, runs: HistoryEntry[],
 *   buckets: ShownBucket[], controls: Control[]}} Guard
 */

const RUNS_IN_STRIP = 30;
const STILL_READING = "Still reading the guards.";

/**
 * @param {PageData} page
 * @param {Record<string, string>} query
 */
export function guardsView(page, query) {
  /** @type {{guards: Guard[], paging: Paging, age_ms: number | null}} */
  const { guards, paging, age_ms } = page.view;
  if (age_ms === null) return [note(STILL_READING)];
  const cards = guards.map((guard) => card(guard, html("h2", {}, nameLink("guard", guard.name))));
  const none = query.search ? `No guard matches “${visible(query.search)}”.` : "There is no guard.";
  const nextStep =
    "Start the service with --config and a policy file, or run a job with --history.";
  return [
    note(`${count(paging.total, "guard")}${asOf(age_ms)}. The newest mark is on the left.`),
    paging.total === 0 && emptiness(none, nextStep),
    ...cards,
    pager(paging),
  ];
}

/** @param {PageData} page */
export function guardView(page) {
  /** @type {{guard: Guard, age_ms: number | null}} */
  const { guard, age_ms } = page.view;
  if (age_ms === null) return [note(STILL_READING)];
  const runs = html("ul", { class: "card padded" }, ...guard.runs.map(runItem));
  const search = html("a", { href: linkTo("keys", { search: guard.name }) }, "Find its keys");
  return [
    asOf(age_ms) && note(`As it was${asOf(age_ms)}.`),
    card(guard, search),
    guard.runs.length > 0 && section("runs", "Latest runs", runs),
  ];
}

/** @param {string} text */
function note(text) {
  return html("p", { id: "coverage", class: "quiet", "data-id": "coverage" }, text);
}

/**
 * @param {Guard} guard
 * @param {Element} heading
 */
function card({ name, rules, keeps_history, runs, buckets, controls }, heading) {
  const suspension = controls.find((control) => control.guard === name);
  const undeclared =
    rules.length === 0 && html("li", {}, quiet("It is not in this service's policy."));
  const noRuns = keeps_history
    ? "No run is recorded."
    : "No run is recorded. Set history = 20 to keep some.";
  return html(
    "article",
    { class: "card padded guard", "data-id": `guard ${name}` },
    html("div", { class: "summary" }, heading, suspendButton("guard", name, suspension)),
    controlList(controls),
    html(
      "div",
      { class: "halves", "data-id": "halves" },
      html("ul", { class: "details" }, undeclared, ...rules.map(ruleItem)),
      html(
        "div",
        {},
        runStrip(runs.slice(0, RUNS_IN_STRIP)) ?? html("p", { class: "quiet" }, noRuns),
        bucketStrip(buckets),
      ),
    ),
  );
}

/** @param {GuardRule} rule */
function ruleItem({ rule, pattern, key, terms, row, observed }) {
  // The text before its first input finds the keys that it has given.
  const search = linkTo("keys", { search: pattern.split("{")[0] ?? "" });
  const name =
    key === null
      ? html("a", { class: "key", href: search }, visible(pattern))
      : nameLink("key", key);
  const state = row && [" ", badge(row.tone, row.state)];
  const line = item(
    `${rule} ${pattern}`,
    [`${RULE_NAMES[rule]} `, name, ...(state ?? [])],
    [theirs(terms)],
  );
  if (observed) {
    const worst = observed.worst_keys.flatMap((it, index) => [
      index === 0 ? ", most on " : ", ",
      nameLink("key", it.key),
      ` (${count(it.would_refuse)})`,
    ]);
    const finding = ` would have refused ${count(observed.total, "call")} in the last 24 hours`;
    const tone = observed.total > 0 ? "blocked" : "idle";
    line.append(
      html(
        "p",
        { class: "observed" },
        badge(tone, "Observed"),
        finding,
        ...(key === null ? worst : []),
      ),
    );
  }
  return line;
}

/** @param {HistoryEntry} run */
function runItem({ outcome, started_at, length_ms, bucket, holder, label, exit_code, note, keys }) {
  const facts = [
    `ran ${duration(length_ms)}`,
    bucket && `for ${visible(bucket)}`,
    exit_code !== null && `exit code ${exit_code}`,
  ];
  const what = [
    badge(MARKS[outcome][0], outcome),
    ` ${clockTime(started_at)}, ${facts.filter(Boolean).join(", ")}`,
  ];
  const links = [...new Set(keys)].flatMap((key) => [", ", nameLink("key", key)]);
  const who = theirs(label ? `${holder} ${label}` : holder);
  return item(started_at, [...what, note && ": ", note && theirs(note)], [who, ...links]);
}
