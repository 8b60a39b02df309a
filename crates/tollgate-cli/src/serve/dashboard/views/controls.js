// Every suspension and override.

import { controlList } from "../controls.js";
import { html } from "../dom.js";
import { asOf, emptiness, pager } from "../parts.js";
import { count, visible } from "../words.js";

/** @import {Control, Paging, PageData} from "../api.js" */

/**
 * @param {PageData} page
 * @param {Record<string, string>} query
 */
export function controlsView(page, query) {
  /** @type {{controls: Control[], paging: Paging}} */
  const { controls, paging } = page.view;
  if (!page.controls) return [html("p", { class: "quiet" }, "Still reading the controls.")];
  const total = `${count(paging.total, "control")}${asOf(page.controls.age_ms)}.`;
  const none = query.search
    ? `No control matches “${visible(query.search)}”.`
    : "No control is in force.";
  const [keys, guards] = ["key", "guard"].map((name) => html("a", { href: `#${name}s` }, name));
  const howToSet = [
    "To suspend work or override a limit, open its ",
    keys,
    " or its ",
    guards,
    ".",
  ];
  if (paging.total === 0) return [emptiness(none, ...howToSet)];
  return [
    html("p", { id: "coverage", class: "quiet", "data-id": "coverage" }, total, " ", ...howToSet),
    html("div", { class: "card padded", "data-id": "list" }, controlList(controls)),
    pager(paging),
  ];
}
