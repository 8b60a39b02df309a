// A period's buckets and a guard's runs, as rows of small marks. The newest comes first.

import { html } from "./dom.js";
import { clockTime, count, visible } from "./words.js";

/** @import {ShownBucket, HistoryEntry, Tone} from "./api.js" */

const MOST_NAMED = 3;

/**
 * Each has a sign as well as a colour.
 * @type {Record<ShownBucket["state"] | HistoryEntry["outcome"], [Tone, string]>}
 */
export const MARKS = {
  done: ["fine", "✓"],
  success: ["fine", "✓"],
  running: ["busy", "▸"],
  paused: ["blocked", "‖"],
  retry: ["blocked", "↻"],
  open: ["idle", "·"],
  overdue: ["stuck", "!"],
  missed: ["stuck", "✕"],
  failure: ["stuck", "✕"],
  lost: ["stuck", "?"],
};

/**
 * @param {string} name
 * @param {[keyof typeof MARKS, string][]} marks
 * @param {string} caption
 */
function strip(name, marks, caption) {
  const cells = marks.map(([state, when]) => {
    const [tone, sign] = MARKS[state];
    const words = `${when}: ${state}`;
    const attributes = { class: `mark ${tone}`, role: "img", "aria-label": words, title: words };
    return html("span", { ...attributes, "data-sign": sign });
  });
  const parts = [html("div", { class: "marks" }, ...cells), html("p", { class: "quiet" }, caption)];
  return html("div", { class: `strip ${name}`, "data-id": name }, ...parts);
}

/** @param {ShownBucket[]} buckets */
export function bucketStrip(buckets) {
  const [newest] = buckets;
  if (!newest) return null;
  const missed = buckets.filter(({ state }) => state === "missed").map(({ bucket }) => bucket);
  const rest = missed.length > MOST_NAMED ? ` and ${count(missed.length - MOST_NAMED)} more` : "";
  const gaps = missed.length > 0 ? ` Missed ${missed.slice(0, MOST_NAMED).join(", ")}${rest}.` : "";
  const caption = visible(`Buckets, back from ${newest.bucket}.${gaps}`);
  return strip(
    "buckets",
    buckets.map(({ state, bucket }) => [state, visible(bucket)]),
    caption,
  );
}

/** @param {HistoryEntry[]} runs */
export function runStrip(runs) {
  const [last] = runs;
  if (!last) return null;
  const bad = runs.filter(({ outcome }) => outcome === "failure" || outcome === "lost").length;
  const tally = bad > 0 ? ` ${bad} of ${count(runs.length, "run")} failed or were lost.` : "";
  const caption = `Last run ${clockTime(last.started_at)}: ${last.outcome}.${tally}`;
  return strip(
    "runs",
    runs.map((run) => [run.outcome, clockTime(run.started_at)]),
    caption,
  );
}
