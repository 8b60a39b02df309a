// What has come of each action.

import { byId, html } from "./dom.js";

const SUCCESS_SHOWN_MS = 10000;

/**
 * A success goes by itself. Anything else stays until it is dismissed.
 * @param {string} text
 * @param {"fine" | "blocked" | "stuck"} tone
 */
export function notify(text, tone) {
  const dismiss = html("button", { type: "button" }, "Dismiss");
  const notice = html("div", { class: `notice card ${tone}` }, html("p", {}, text), dismiss);
  dismiss.addEventListener("click", () => notice.remove());
  byId("notices").append(notice);
  if (tone === "fine") setTimeout(() => notice.remove(), SUCCESS_SHOWN_MS);
  return notice;
}
