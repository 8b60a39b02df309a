// What is wrong now, in the whole namespace.

import { controlList } from "../controls.js";
import { html } from "../dom.js";
import { badge, emptiness, item, nameLink, pager, section, troubleCoverage } from "../parts.js";
import { rowList } from "../rows.js";
import { clockTime, count, duration, visible } from "../words.js";

/** @import {Control, Coverage, Due, Paging, PageData, Row, Tone} from "../api.js" */
/**
 * @typedef {{coverage: Coverage, paging: Paging, rows: Row[], overdue: Due[] | null,
 *   totals: Record<"halted" | "stalled" | "unserved" | "awaited", number>,
 *   overdue_age_ms: number | null, periods_watched: number | null, suspensions: Control[],
 *   is_empty: boolean}} Now
 */

/** @param {PageData} page */
export function nowView(page) {
  /** @type {Now} */
  const now = page.view;
  const { coverage, paging, rows, overdue, suspensions } = now;
  const isCalm = paging.total === 0 && overdue?.length === 0 && page.controls?.suspensions === 0;
  const unwatched = now.periods_watched === 0 && " No period of the policy has a due time to miss.";
  const age_ms = Math.max(coverage.age_ms ?? 0, now.overdue_age_ms ?? 0);
  const suspended = controlList(suspensions, page.controls?.suspensions);
  return [
    html("dl", { id: "totals", "data-id": "totals" }, ...totals(now, page)),
    html(
      "p",
      { id: "coverage", class: "quiet", "data-id": "coverage" },
      troubleCoverage({ ...coverage, age_ms }),
      unwatched,
    ),
    coverage.is_whole && isCalm && calm(now, page),
    overdue?.length ? section("overdue", "Overdue periods", overdueList(overdue)) : null,
    suspended &&
      section("suspended", "Suspensions", html("div", { class: "card padded" }, suspended)),
    paging.total > 0 && section("held-up", "Keys that hold work up", rowList(rows), pager(paging)),
  ];
}

/**
 * @param {Now} now
 * @param {PageData} page
 */
function totals({ totals, coverage, overdue }, { controls }) {
  /** @type {(label: string, tone: Tone, amount: number | undefined, isWhole?: boolean) => Element} */
  const tile = (label, tone, amount, isWhole = true) => {
    // A count that is not complete must not read as an all-clear.
    const partial = amount ? `${count(amount)}+` : "…";
    const text = isWhole && amount !== undefined ? count(amount) : partial;
    const parts = [html("dt", {}, label), html("dd", {}, text)];
    return html("div", { class: `card ${amount ? tone : "idle"}` }, ...parts);
  };
  return [
    tile("Halted lines", "stuck", totals.halted, coverage.is_whole),
    tile("Overdue periods", "stuck", overdue?.length),
    tile("Suspensions", "stuck", controls?.suspensions),
    tile("Stalled lines", "blocked", totals.stalled, coverage.is_whole),
    tile("Unserved requests", "blocked", totals.unserved, coverage.is_whole),
    tile("Keys with waiters", "blocked", totals.awaited, coverage.is_whole),
  ];
}

/**
 * @param {Now} now
 * @param {PageData} page
 */
function calm({ is_empty }, { store, namespace }) {
  if (!is_empty) {
    return emptiness(
      "Nothing is stuck, overdue or waited for.",
      "A call that does not wait leaves no trace when it is refused, so search for its key or look at ",
      html("a", { href: "#guards" }, "its guard"),
      ".",
    );
  }
  return emptiness(
    "This namespace is empty.",
    `If you expected work, check that your jobs use the store ${visible(store)} and the namespace `,
    `“${visible(namespace)}”. To see a key appear, run this with that store: `,
    html("code", {}, "tollgate run --lock demo -- sleep 60"),
  );
}

/** @param {Due[]} periods */
function overdueList(periods) {
  const items = periods.map(({ guard, key, bucket, due_at, age_ms }) => {
    const what = [badge("stuck", "Overdue"), " ", nameLink("guard", guard), " has no success for "];
    const note = [`due ${clockTime(due_at)}, ${duration(age_ms)} ago, key `, nameLink("key", key)];
    return item(guard, [...what, visible(bucket)], note);
  });
  return html("ul", { class: "card padded" }, ...items);
}
