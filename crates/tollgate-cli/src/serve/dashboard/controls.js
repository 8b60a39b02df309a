// The suspensions and overrides that are in force.

import { liftButton } from "./actions.js";
import { byId, html } from "./dom.js";
import { badge, item, nameLink, theirs } from "./parts.js";
import { count, duration } from "./words.js";

/** @import {Control, InForce} from "./api.js" */

/**
 * @param {Control[]} controls
 * @param {number} [total] How many there are, if these are only the first.
 */
export function controlList(controls, total = controls.length) {
  const rest = total - controls.length;
  const more =
    rest > 0 && html("li", {}, html("a", { href: "#controls" }, `and ${count(rest)} more`));
  const attributes = { class: "controls", "data-id": "controls" };
  return total > 0 && html("ul", attributes, ...controls.map(controlItem), more);
}

/**
 * The count in the page's header, which never scrolls away.
 * @param {InForce | null} inForce
 */
export function showInForce(inForce) {
  const { suspensions = 0, overrides = 0 } = inForce ?? {};
  const counts = [
    suspensions > 0 && count(suspensions, "suspension"),
    overrides > 0 && count(overrides, "override"),
  ];
  const text = inForce ? counts.filter(Boolean).join(", ") : "Reading the controls…";
  byId("in-force").textContent = text;
  byId("in-force").className = `badge ${suspensions > 0 ? "stuck" : "busy"}`;
  byId("in-force").hidden = !text;
}

/** @param {Control} control */
function controlItem(control) {
  const { kind, key, guard, limit, by, why, age_ms, time_left_ms } = control;
  const isOverride = kind === "override";
  const what = [
    isOverride ? badge("busy", "Overridden") : badge("stuck", "Suspended"),
    key === null ? " guard " : " ",
    key === null ? nameLink("guard", guard ?? "") : nameLink("key", key),
    isOverride && ` to ${bound(control)}`,
    why && ": ",
    why && theirs(why),
  ];
  const end = time_left_ms === null ? "until lifted" : `${duration(time_left_ms)} left`;
  const id = JSON.stringify([key, guard, kind, limit === null]);
  return item(
    id,
    what,
    ["by ", theirs(by), `, ${duration(age_ms)} ago, ${end}`],
    liftButton(control),
  );
}

/** @param {Control} control */
function bound({ raise, limit, windows }) {
  const rates = windows.map((window) => `${count(window.limit)} per ${window.every}`);
  const amount = limit === null ? rates.join(" and ") : count(limit, "slot");
  return `at ${raise ? "least" : "most"} ${amount}`;
}
