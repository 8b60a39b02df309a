// The page's frame, and the loop that keeps its view current.

import { currentAddress, linkTo } from "./address.js";
import { causeOf, Problem, read, savedToken, saveToken } from "./api.js";
import { controlList, showInForce } from "./controls.js";
import { confirmAction } from "./dialog.js";
import { byId, html, inputById, update } from "./dom.js";
import { awaitView, failed, heard, setPaused } from "./freshness.js";
import { emptiness } from "./parts.js";
import { controlsView } from "./views/controls.js";
import { guardsView, guardView } from "./views/guards.js";
import { keyView } from "./views/key.js";
import { keysView } from "./views/keys.js";
import { nowView } from "./views/now.js";
import { visible } from "./words.js";

/** @import {PageData} from "./api.js" */

const INTERVAL_MS = 1000;
/** Thousands of rows cost the store more to read. */
const INTERVAL_FOR_ALL_MS = 2500;
const TYPING_MS = 200;

/** `tab` is where its search goes too, unless that is Now. */
const VIEWS = /** @type {const} */ ({
  now: { tab: "now", title: "What is wrong now", draw: nowView },
  keys: { tab: "keys", title: "Keys", draw: keysView },
  key: { tab: "keys", title: "Key", draw: keyView },
  guards: { tab: "guards", title: "Guards", draw: guardsView },
  guard: { tab: "guards", title: "Guard", draw: guardView },
  controls: { tab: "controls", title: "Controls in force", draw: controlsView },
});

const search = inputById("search");
const onlyBlocking = inputById("blocking");

let address = currentAddress();
let isPaused = false;
let reading = new AbortController();
let timer = 0;

function stop() {
  clearTimeout(timer);
  reading.abort();
  reading = new AbortController();
}

async function refresh() {
  stop();
  const [{ signal }, sentAt] = [reading, Date.now()];
  try {
    show(await read(address, signal));
    heard(sentAt);
  } catch (error) {
    if (signal.aborted) return;
    const reason = error instanceof Problem ? error.reason : "";
    if (reason === "unauthorized") return askForToken();
    if (reason === "invalid") {
      update(byId("view"), [
        emptiness("This address cannot be shown.", `The cause: ${causeOf(error)}.`),
      ]);
      heard(sentAt);
    } else {
      failed(causeOf(error));
    }
  }
  const interval = address.query.all ? INTERVAL_FOR_ALL_MS : INTERVAL_MS;
  if (!isPaused && !document.hidden) timer = setTimeout(refresh, interval);
}

/** @param {boolean} asks */
function showSignIn(asks) {
  document.body.classList.toggle("signing-in", asks);
  byId("sign-in").hidden = !asks;
}

function askForToken() {
  showSignIn(true);
  if (savedToken()) {
    const hint = "That is not this service's token. Enter its TOLLGATE_TOKEN.";
    byId("sign-in-hint").textContent = hint;
  }
  inputById("token").focus();
  inputById("token").select();
}

/** @param {PageData} page */
function show(page) {
  const wasSigningIn = !byId("sign-in").hidden;
  showSignIn(false);
  if (wasSigningIn) byId("title").focus();
  const name = (/** @type {string} */ text) => html("span", { class: "key" }, visible(text));
  update(byId("store"), ["store ", name(page.store), " namespace ", name(page.namespace)]);
  showInForce(page.controls);
  const hasFocus = () => byId("view").contains(document.activeElement);
  const hadFocus = hasFocus();
  update(byId("view"), [summaryOfControls(page), ...VIEWS[address.view].draw(page, address.query)]);
  if (hadFocus && !hasFocus()) byId("title").focus({ preventScroll: true });
}

/**
 * The other views list those that concern them.
 * @param {PageData} page
 */
function summaryOfControls({ controls }) {
  if (address.view !== "keys" || address.query.search || !controls) return null;
  const list = controlList(controls.first, controls.suspensions + controls.overrides);
  return list && html("div", { class: "card padded", "data-id": "in-force" }, list);
}

/** @param {number} delay */
function enterView(delay) {
  stop();
  address = currentAddress();
  const { view, query } = address;
  const { tab, title } = VIEWS[view];
  const name = query.name && html("span", { class: "key" }, visible(query.name));
  update(byId("title"), [title, name && " ", name]);
  document.title = `${byId("title").textContent} · tollgate`;
  for (const link of byId("tabs").children) {
    link.ariaCurrent = link.getAttribute("href") === `#${tab}` ? "page" : null;
  }
  if (search.value !== (query.search ?? "")) search.value = query.search ?? "";
  const isOfKeys = tab === "now" || tab === "keys";
  search.placeholder = isOfKeys
    ? "Any part of a key, guard or holder  ( / )"
    : "Any part of a name  ( / )";
  onlyBlocking.checked = Boolean(query.blocking);
  byId("blocking-field").hidden = view !== "keys";

  // What was on show is of another address, and must not pass for this one's.
  update(byId("view"), []);
  awaitView();
  timer = setTimeout(refresh, delay);
}

function applyFilters() {
  const { tab } = VIEWS[address.view];
  const view = tab === "now" ? "keys" : tab;
  const link = linkTo(view, { search: search.value, blocking: onlyBlocking.checked ? "true" : "" });
  if (view === address.view) history.replaceState(null, "", link);
  else history.pushState(null, "", link);
  enterView(TYPING_MS);
}

search.addEventListener("input", applyFilters);
onlyBlocking.addEventListener("change", applyFilters);

window.addEventListener("hashchange", () => {
  enterView(0);
  scrollTo(0, 0);
  byId("title").focus({ preventScroll: true });
});

byId("live").addEventListener("click", () => {
  isPaused = !isPaused;
  setPaused(isPaused);
  if (isPaused) stop();
  else refresh();
});

byId("view").addEventListener("click", ({ target }) => {
  const action = target instanceof HTMLButtonElement && target.dataset.action;
  if (action) confirmAction(JSON.parse(action), refresh);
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
  if (!isPaused && !document.hidden) refresh();
});

enterView(0);
