// Small pieces that several views are made of.

import { linkTo, linkWith } from "./address.js";
import { html } from "./dom.js";
import { count, duration, visible } from "./words.js";

/** @import {Coverage, Paging, Tone} from "./api.js" */
/** @import {Child} from "./dom.js" */

/** Below this, a reading's age is not worth a word. */
const FRESH_MS = 3000;

export const UNLISTED_WAITERS =
  "Calls that wait for a suspension to end stand in no line, so they are not listed.";

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return html("span", { class: `badge ${tone}` }, text);
}

/** @param {Child[]} children */
export function quiet(...children) {
  return html("span", { class: "quiet" }, ...children);
}

/**
 * Users' text, kept apart so that a right-to-left name cannot reorder the words around it.
 * @param {string} text
 */
export function theirs(text) {
  return html("bdi", {}, visible(text));
}

/**
 * @param {"key" | "guard"} view
 * @param {string} name
 */
export function nameLink(view, name) {
  return html("a", { class: "key", href: linkTo(view, { name }) }, visible(name));
}

/**
 * One line of a list.
 * @param {string} id What it stands for, which keeps its buttons its own through an update.
 * @param {Child[]} what
 * @param {Child[]} note
 * @param {Child} [button]
 */
export function item(id, what, note, button) {
  const sides = html("div", { class: "split" }, html("span", {}, ...what), quiet(...note));
  return html("li", { class: "item", "data-id": id }, sides, button);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} children
 */
export function section(id, title, ...children) {
  return html("section", { id, "data-id": id }, html("h2", {}, title), ...children);
}

/**
 * @param {string} finding
 * @param {Child[]} nextStep
 */
export function emptiness(finding, ...nextStep) {
  const parts = [html("p", {}, html("b", {}, finding)), html("p", {}, ...nextStep)];
  return html("div", { id: "empty", class: "card", "data-id": "empty" }, ...parts);
}

/** @param {number | null} milliseconds */
export function asOf(milliseconds) {
  return milliseconds !== null && milliseconds > FRESH_MS ? `, ${duration(milliseconds)} ago` : "";
}

/**
 * Says how much of the namespace the search for trouble has covered.
 * @param {Coverage} coverage
 */
export function troubleCoverage({ is_whole, age_ms, read, total }) {
  if (is_whole) return `Checked across the whole namespace${asOf(age_ms)}.`;
  const progress = total > 0 ? `${count(read)} of ${count(total)} lines read` : "nothing read";
  return `Still checking, with ${progress} so far. There may be more.`;
}

/** @param {Paging} paging */
export function pager({ page, pages }) {
  /** @type {(id: string, text: string, to: number) => Element} */
  const link = (id, text, to) => {
    const href = linkWith({ page: to > 0 ? String(to) : "" });
    return html("a", { id, "data-id": id, class: "button", href }, text);
  };
  return (
    (pages > 1 || page > 0) &&
    html(
      "nav",
      { class: "pager", "aria-label": "Pages", "data-id": "pager" },
      quiet(page < pages ? `Page ${count(page + 1)} of ${count(pages)}` : "Past the last page"),
      page > 0 && link("previous", "Previous", Math.min(page, pages) - 1),
      page + 1 < pages && link("next", "Next", page + 1),
    )
  );
}
