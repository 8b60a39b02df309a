// The suspensions and overrides that are in force.

import { count, duration, html, visible } from "./dom.js";

/** @import {Control} from "./api.js" */

const MOST_SHOWN = 10;

/**
 * Suspensions come first, since there may be an override for every tenant.
 * @param {Control[]} controls
 */
export function controlItems(controls) {
  const isOverride = (/** @type {Control} */ control) => Number(control.kind === "override");
  const sorted = controls.toSorted((a, b) => isOverride(a) - isOverride(b));
  const items = sorted.slice(0, MOST_SHOWN).map(item);
  const rest = controls.length - items.length;
  if (rest > 0) items.push(html("li", { class: "quiet" }, `and ${count(rest)} more`));
  return items;
}

/** @param {Control} control */
function item(control) {
  const { kind, key, guard, by, why, age_ms, time_left_ms } = control;
  const [tone, state] = kind === "override" ? ["busy", "Overridden"] : ["stuck", "Suspended"];
  const end = time_left_ms === null ? "until lifted" : `${duration(time_left_ms)} left`;
  const what = [
    html("span", { class: `badge ${tone}` }, state),
    guard === null ? " " : " guard ",
    html("span", { class: "key" }, visible(key ?? guard ?? "")),
    kind === "override" && ` to ${bound(control)}`,
    why && `: ${visible(why)}`,
  ];
  const when = `by ${visible(by)}, ${duration(age_ms)} ago, ${end}`;
  const sides = [html("span", {}, ...what), html("span", { class: "quiet" }, when)];
  return html("li", { class: "split" }, ...sides);
}

/** @param {Control} control */
function bound({ raise, limit, windows }) {
  const rates = windows.map((window) => `${count(window.limit)} per ${window.every}`);
  const amount = limit === null ? rates.join(" and ") : count(limit, "slot");
  return `at ${raise ? "least" : "most"} ${amount}`;
}
