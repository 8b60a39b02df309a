// How old the page's data is. It goes by the clock, since a request that hangs says nothing.

import { byId } from "./dom.js";
import { duration } from "./words.js";

const STALE_AFTER_MS = 4000;
const TICK_MS = 500;

/** When the request for what is on show was sent, or else when the wait for a first one began. */
let since = Date.now();
let hasData = false;
let failure = "";
let isPaused = false;

export function awaitView() {
  [since, hasData, failure] = [Date.now(), false, ""];
  show();
}

/** @param {number} sentAt */
export function heard(sentAt) {
  [since, hasData, failure] = [sentAt, true, ""];
  show();
}

/** @param {string} cause */
export function failed(cause) {
  failure = cause;
  show();
}

/** @param {boolean} pauses */
export function setPaused(pauses) {
  isPaused = pauses;
  show();
}

function show() {
  const age = Date.now() - since;
  const isStale = Boolean(failure) || age > STALE_AFTER_MS;
  const old = `${duration(age)} old`;
  let [text, tone] = hasData ? ["Live", "fine"] : ["Reading…", "idle"];
  if (isPaused) [text, tone] = [`Paused, ${old}`, "blocked"];
  else if (isStale) [text, tone] = [hasData ? old : "No data", "stuck"];
  byId("live").textContent = text;
  byId("live").className = tone;

  const isWrong = isStale && !isPaused;
  const cause = `Cannot read the status: ${failure || "the service is not answering"}.`;
  const shown = hasData ? ` What you see is ${old}.` : "";
  byId("stale").hidden = !isWrong;
  byId("stale").textContent = `${cause}${shown} It keeps trying.`;
  byId("view").classList.toggle("stale", isStale);
  // A screen reader is told once, and not at each tick.
  const alert = isWrong ? cause : "";
  if (byId("stale-alert").textContent !== alert) byId("stale-alert").textContent = alert;
}

setInterval(show, TICK_MS);
