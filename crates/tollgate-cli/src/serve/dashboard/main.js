// The page's controls, and the loop that keeps it current.

import { confirmAction } from "./actions.js";
import { causeOf, idOf, Problem, readPage, savedToken, saveToken } from "./api.js";
import { drawChart, forgetHistory } from "./chart.js";
import { controlItems } from "./controls.js";
import { byId, count, html, inputById, update, visible } from "./dom.js";
import { explain, holdsWorkUp } from "./explain.js";
import { rows } from "./rows.js";

/** @import {Key, Status} from "./api.js" */

const INTERVAL_MS = 1000;
const TYPING_MS = 200;
const NOTICE_MS = 5000;

const search = inputById("search");
const onlyBlocking = inputById("blocking");

/** The cursor of each page up to the one on show. */
let cursors = [""];
/** @type {Status | undefined} */
let status;
let isLive = true;
let reading = new AbortController();
let refreshTimer = 0;
let noticeTimer = 0;

async function refresh() {
  stop();
  const { signal } = reading;
  const started = performance.now();
  const keep = onlyBlocking.checked ? holdsWorkUp : () => true;
  try {
    show(await readPage({ prefix: search.value, cursor: cursors.at(-1) ?? "", keep }, signal));
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Problem && error.reason === "unauthorized") return askForToken();
    showError(`Cannot read the status: ${causeOf(error)}.`);
  }
  // A search through many keys is slow, and must not keep the store busy.
  const pause = Math.max(INTERVAL_MS, 5 * (performance.now() - started));
  if (isLive && !document.hidden) refreshTimer = setTimeout(refresh, pause);
}

function stop() {
  clearTimeout(refreshTimer);
  reading.abort();
  reading = new AbortController();
}

/** @param {string} message */
function showError(message) {
  const banner = byId("error");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
  byId("board").classList.toggle("stale", Boolean(message));
  showLiveness();
}

function showLiveness() {
  const connection = byId("error").hidden ? ["Live", "fine"] : ["Retrying", "stuck"];
  const [text = "", tone = ""] = isLive ? connection : ["Paused", "idle"];
  byId("live").textContent = text;
  byId("live").className = tone;
}

function askForToken() {
  byId("board").hidden = true;
  byId("live").hidden = true;
  byId("sign-in").hidden = false;
  if (savedToken()) byId("sign-in-hint").textContent = "That is not this service's token.";
  inputById("token").focus();
  inputById("token").select();
}

/** @param {Status} page */
function show(page) {
  status = page;
  inputById("token").blur();
  byId("sign-in").hidden = true;
  byId("board").hidden = false;
  byId("live").hidden = false;
  showError("");
  const name = (/** @type {string} */ text) => html("span", { class: "key" }, visible(text));
  const place = [
    new Text("store "),
    name(page.store),
    new Text(" namespace "),
    name(page.namespace),
  ];
  update(byId("store"), place);
  update(byId("control-list"), controlItems(page.controls));
  byId("controls").hidden = page.controls.length === 0;
  update(byId("totals"), totals(page.keys));
  update(byId("rows"), rows(page.keys));
  drawChart(byId("chart"), page.keys);
  byId("empty").hidden = page.keys.length > 0;
  byId("empty").textContent = whyEmpty();
  showPaging(`Page ${cursors.length} · ${count(page.keys.length, "key")}`);
}

/** @param {string} text */
function showPaging(text) {
  byId("page").textContent = text;
  // Not `disabled`, which would throw the keyboard's focus away on the last page.
  byId("previous").ariaDisabled = String(cursors.length === 1);
  byId("next").ariaDisabled = String(!status?.next);
}

function whyEmpty() {
  if (cursors.length > 1) return "There are no more keys.";
  if (status?.controls.length) return "There is no key to show, but the controls above apply.";
  if (onlyBlocking.checked) return "No key holds work up.";
  if (search.value) return `No key starts with “${visible(search.value)}”, so none is in the way.`;
  return "Nothing is held, awaited or counted. Keys appear here once work is admitted.";
}

/** @param {Key[]} keys */
function totals(keys) {
  /** @type {(label: string, tone: string, amount: (key: Key) => number) => Element} */
  const total = (label, tone, amount) => {
    const sum = keys.reduce((sum, key) => sum + amount(key), 0);
    const parts = [html("dt", {}, label), html("dd", {}, count(sum))];
    return html("div", { class: `card ${sum > 0 ? tone : "idle"}` }, ...parts);
  };
  return [
    total("Stuck lines", "stuck", (key) => Number(explain(key).tone === "stuck")),
    total("Blocking keys", "blocked", (key) => Number(explain(key).tone === "blocked")),
    total("Holders", "busy", (key) => key.holder_count),
    total("Waiters", "blocked", (key) => key.waiter_count),
  ];
}

/**
 * @param {string[]} path The cursors up to the new page.
 * @param {number} delay
 */
function goTo(path, delay = 0) {
  stop();
  cursors = path;
  if (status) delete status.next;
  forgetHistory();
  showPaging("Reading…");
  refreshTimer = setTimeout(refresh, delay);
}

function applyFilters() {
  // In the fragment, so that a view can be linked to and its keys stay out of proxies' logs.
  const view = new URLSearchParams();
  if (search.value) view.set("prefix", search.value);
  if (onlyBlocking.checked) view.set("blocking", "1");
  history.replaceState(null, "", `#${view}`);
  goTo([""], TYPING_MS);
}

function readFilters() {
  const view = new URLSearchParams(location.hash.slice(1));
  search.value = view.get("prefix") ?? "";
  onlyBlocking.checked = view.has("blocking");
  goTo([""]);
}

/** @param {string} outcome */
function announce(outcome) {
  byId("notice").textContent = outcome;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MS);
  refresh();
}

search.addEventListener("input", applyFilters);
onlyBlocking.addEventListener("change", applyFilters);
window.addEventListener("hashchange", readFilters);

byId("next").addEventListener("click", () => {
  if (status?.next) goTo([...cursors, status.next]);
});

byId("previous").addEventListener("click", () => {
  if (cursors.length > 1) goTo(cursors.slice(0, -1));
});

byId("live").addEventListener("click", () => {
  isLive = !isLive;
  showLiveness();
  if (isLive) refresh();
  else stop();
});

byId("rows").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const id = target.closest("tr")?.dataset.id;
  const key = status?.keys.find((key) => idOf(key) === id);
  if (key) confirmAction(target.dataset.id ?? "", key, announce);
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  saveToken(inputById("token").value);
  refresh();
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});

document.addEventListener("visibilitychange", () => {
  if (isLive && !document.hidden) refresh();
});

readFilters();
