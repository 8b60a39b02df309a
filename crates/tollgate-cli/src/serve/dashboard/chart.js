// How full the fullest limits have been. The service keeps no history, so this tab does.

import { idOf } from "./api.js";
import { html, percentOf, svg, update, visible } from "./dom.js";

/** @import {Key} from "./api.js" */
/** @typedef {{name: string, points: [at: number, percent: number][]}} Series */

const SHORTEST_SPAN_S = 10;
const LONGEST_SPAN_S = 300;
const MOST_LINES = 5;
const HEIGHT = 116;

/** @type {Map<string, Series>} */
const history = new Map();

/**
 * The series on show. Each keeps its place, and so its colour, while it is among the fullest.
 * @type {(Series | undefined)[]}
 */
let shown = Array(MOST_LINES).fill(undefined);

export function forgetHistory() {
  history.clear();
}

/** @param {Key} key */
function gauges(key) {
  if (key.semaphore) {
    return [{ unit: "slots", used: key.semaphore.in_use, limit: key.semaphore.limit }];
  }
  return (key.rate_limit?.windows ?? []).map(({ every, algorithm, capacity, remaining }) => ({
    unit: `per ${every}${algorithm === "fixed" ? "" : `, ${algorithm}`}`,
    used: capacity - remaining,
    limit: capacity,
  }));
}

/**
 * @param {Key[]} keys
 * @param {number} now
 */
function record(keys, now) {
  for (const key of keys) {
    for (const { unit, used, limit } of gauges(key)) {
      const id = idOf(key) + unit;
      const series = history.get(id) ?? { name: `${visible(key.key)} ${unit}`, points: [] };
      series.points.push([now, percentOf(used, limit)]);
      history.set(id, series);
    }
  }
  for (const [id, series] of history) {
    // The store forgets a key that nothing uses.
    if (series.points.at(-1)?.[0] !== now) series.points.push([now, 0]);
    series.points = series.points.filter(([at]) => now - at <= LONGEST_SPAN_S);
    if (series.points.every(([, percent]) => percent === 0)) history.delete(id);
  }
}

function chooseFullest() {
  const weight = (/** @type {Series} */ { points }) =>
    points.slice(-30).reduce((sum, [, percent]) => sum + percent, 0);
  const fullest = [...history.values()].sort((a, b) => weight(b) - weight(a)).slice(0, MOST_LINES);
  const newcomers = fullest.filter((series) => !shown.includes(series));
  shown = shown.map((series) => (series && fullest.includes(series) ? series : newcomers.shift()));
  return shown.flatMap((series, place) =>
    series ? [{ ...series, style: `series-${place}` }] : [],
  );
}

/**
 * @param {HTMLElement} parent
 * @param {Key[]} keys
 */
export function drawChart(parent, keys) {
  const now = performance.now() / 1000;
  record(keys, now);
  const lines = chooseFullest();
  const oldest = Math.min(...lines.map(({ points }) => points[0]?.[0] ?? now));
  const span = Math.max(SHORTEST_SPAN_S, Math.ceil(now - oldest));

  const levels = [0, 50, 100].flatMap((percent) => {
    const y = HEIGHT * (1 - percent / 100);
    const label = svg("text", { x: -8, y: y + 4, "text-anchor": "end" }, `${percent}%`);
    return [label, svg("line", { x1: 0, x2: "100%", y1: y, y2: y })];
  });
  const curves = lines.map(({ points, style }) => {
    const path = points.map(([at, percent]) => `${span + at - now},${100 - percent}`).join(" ");
    return svg("polyline", { class: style, points: path });
  });
  const area = { height: HEIGHT, viewBox: `0 0 ${span} 100`, preserveAspectRatio: "none" };
  const plot = svg(
    "svg",
    { role: "img", "aria-label": "Share of each limit in use, over time" },
    ...levels,
    svg("svg", { ...area, overflow: "visible" }, ...curves),
    svg("text", { y: HEIGHT + 17 }, `${span}s ago`),
    svg("text", { x: "100%", y: HEIGHT + 17, "text-anchor": "end" }, "now"),
  );
  const legend = lines.map(({ name, points, style }) =>
    html(
      "li",
      {},
      svg("svg", { width: 22, height: 4 }, svg("polyline", { class: style, points: "0,2 22,2" })),
      html("span", { title: name }, name),
      html("b", {}, `${Math.floor(points.at(-1)?.[1] ?? 0)}%`),
    ),
  );
  const none = html("p", { class: "quiet" }, "No rate limit or semaphore is in use.");
  update(parent, [plot, lines.length > 0 ? html("ul", {}, ...legend) : none]);
}
