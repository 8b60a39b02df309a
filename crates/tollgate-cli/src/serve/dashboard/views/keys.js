// Every key, or those that a search finds.

import { controlList } from "../controls.js";
import { html } from "../dom.js";
import {
  asOf,
  emptiness,
  nameLink,
  pager,
  section,
  troubleCoverage,
  UNLISTED_WAITERS,
} from "../parts.js";
import { rowList } from "../rows.js";
import { count, visible } from "../words.js";

/** @import {Control, Coverage, Paging, PageData, Row} from "../api.js" */
/**
 * @typedef {{coverage: Coverage, blocking_coverage: Coverage, paging: Paging, rows: Row[],
 *   guards: string[], controls: Control[]}} Keys
 */

/**
 * @param {PageData} page
 * @param {Record<string, string>} query
 */
export function keysView(page, query) {
  /** @type {Keys} */
  const keys = page.view;
  const { paging, rows, guards } = keys;
  const search = (query.search ?? "").trim();
  const suspensions = page.controls?.suspensions ?? 0;
  const controls = controlList(keys.controls);
  const guardLinks = guards.map((name) => html("li", {}, nameLink("guard", name)));
  const isWhole = keys.blocking_coverage.is_whole && keys.coverage.is_whole;
  return [
    html("p", { id: "coverage", class: "quiet", "data-id": "coverage" }, coverageOf(keys, query)),
    rowList(rows),
    isWhole && rows.length === 0 && nothingFound(paging, search, Boolean(query.blocking)),
    search &&
      suspensions > 0 &&
      html("p", { id: "unlisted", "data-id": "unlisted" }, UNLISTED_WAITERS),
    pager(paging),
    guards.length > 0 &&
      section("found-guards", "Guards", html("ul", { class: "card padded" }, ...guardLinks)),
    controls &&
      section("found-controls", "Controls", html("div", { class: "card padded" }, controls)),
    search &&
      html("p", { "data-id": "exact" }, "Open the key that is exactly ", nameLink("key", search)),
  ];
}

/**
 * @param {Keys} keys
 * @param {Record<string, string>} query
 */
function coverageOf({ coverage, blocking_coverage, paging }, query) {
  if (coverage.age_ms === null) return "Still listing the keys. There may be more.";
  const found = `${count(paging.total)} of ${count(coverage.total, "key")}`;
  if (query.blocking) return `${found}. ${troubleCoverage(blocking_coverage)}`;
  const listed = `${query.search ? found : count(paging.total, "key")}${asOf(coverage.age_ms)}.`;
  const unread = query.search && !coverage.is_whole ? " Still reading their holders." : "";
  const order = blocking_coverage.is_whole
    ? "Those that hold work up come first."
    : "Still sorting.";
  return `${listed}${unread} ${order}`;
}

/**
 * @param {Paging} paging
 * @param {string} search
 * @param {boolean} onlyBlocking
 */
function nothingFound({ total }, search, onlyBlocking) {
  if (total > 0) return emptiness("This page has no keys now.", "Go back to an earlier one.");
  if (onlyBlocking) {
    const which = search ? `No key that matches “${visible(search)}”` : "No key";
    const nextStep = "A key that is only held or used up is left out. Untick the box to see those.";
    return emptiness(`${which} is waited for or stuck.`, nextStep);
  }
  const guards = html("a", { href: "#guards" }, "its guard");
  return emptiness(
    search ? `No key, holder or waiter matches “${visible(search)}”.` : "There is no key.",
    "A key is here only while it is held, awaited, used or done. Work can still be held up by " +
      "a control or by another key, so look at ",
    guards,
    ", and check that it uses the store and namespace below.",
  );
}
