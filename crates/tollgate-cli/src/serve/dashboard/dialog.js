// Asking before an action, sending it, and saying what came of it.

import { causeOf, operate, Problem, savedToken } from "./api.js";
import { byId, inputById } from "./dom.js";
import { notify } from "./notices.js";

/** @import {Action, Limits} from "./actions.js" */

/** Longer than any double tap, whose second half must not land on the dialog. */
const ARMING_MS = 800;

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));

/**
 * One opening of the dialog. An answer may come after it has been closed, or opened for another.
 * @typedef {{action: Action, onEnd: () => void, isArmed: boolean, isSending: boolean,
 *   pending?: Element}} Asking
 * @type {Asking | undefined}
 */
let asking;

/**
 * @param {string} name
 * @param {boolean} isShown
 */
function showFields(name, isShown) {
  const fields = /** @type {HTMLFieldSetElement} */ (byId(`${name}-fields`));
  // A field that is disabled is not required.
  [fields.hidden, fields.disabled] = [!isShown, !isShown];
}

/** @param {Asking} own */
function showReadiness({ action, isArmed, isSending }) {
  dialog.classList.toggle("arming", !isArmed);
  byId("confirm-go").ariaDisabled = String(!isArmed || isSending);
  byId("confirm-go").textContent = isSending ? "Sending…" : action.verb;
  byId("confirm-cancel").textContent = isSending ? "Close" : "Cancel";
}

/**
 * @param {Action} action
 * @param {() => void} onEnd It is called when the service has answered, or failed to.
 */
export function confirmAction(action, onEnd) {
  const own = { action, onEnd, isArmed: false, isSending: false };
  asking = own;
  byId("confirm-title").textContent = action.title;
  byId("confirm-key").textContent = action.key;
  byId("confirm-target").textContent = action.target ?? "";
  byId("confirm-effect").textContent = action.effect;
  byId("confirm-error").hidden = true;
  for (const name of /** @type {const} */ (["force", "limit", "terms"])) {
    showFields(name, action.fields?.includes(name) ?? false);
  }
  showFields("operator", false);
  for (const id of ["force", "raise"]) inputById(id).checked = false;
  for (const id of ["limit", "why"]) inputById(id).value = "";
  inputById("length").value = "3600000";
  showReadiness(own);
  dialog.showModal();
  const firstText = dialog.querySelector("input[required]:enabled");
  /** @type {HTMLElement} */ (firstText ?? byId("confirm-cancel")).focus();
  setTimeout(() => {
    own.isArmed = true;
    if (asking === own) showReadiness(own);
  }, ARMING_MS);
}

/** @param {string} id */
function text(id) {
  return inputById(id).value.trim();
}

/**
 * The service would take a limit of the wrong kind, which then binds nobody.
 * @param {Limits} limits
 */
function givenLimit(limits) {
  const isRate = /[/a-z]/i.test(text("limit"));
  const if_set_at = isRate ? limits.rate_limit : limits.semaphore;
  if (!if_set_at) {
    const detail = isRate
      ? "this key is a semaphore, so give its slots, such as 5"
      : "this key is a rate, so give one, such as 50/min";
    throw new Problem({ reason: "invalid", detail });
  }
  return { limit: text("limit"), raise: inputById("raise").checked, if_set_at };
}

/** @param {Action} action */
function bodyOf({ body, fields = [], limits }) {
  const given = {
    force: { force: inputById("force").checked },
    limit: limits && givenLimit(limits),
    terms: { why: text("why"), by: text("by"), for_ms: Number(text("length")) || null },
  };
  return Object.assign({}, body, ...fields.map((name) => given[name]));
}

/** @param {Asking} own */
async function send(own) {
  const { action } = own;
  // The field keeps the operator token until the page is left. It is never stored.
  const operatorToken = inputById("operator-token").value;
  own.isSending = true;
  showReadiness(own);
  try {
    const answer = await operate(action.path, bodyOf(action), operatorToken || savedToken());
    if (answer.found === false)
      end(own, `${action.key} had nothing left to do that to.`, "blocked");
    else if (answer.in_use !== false) end(own, action.done, "fine");
    else end(own, `${action.done} Nothing is known to use that name, so check it.`, "blocked");
  } catch (error) {
    fail(own, error, Boolean(operatorToken));
  }
  own.onEnd();
}

/**
 * @param {Asking} own
 * @param {string} outcome
 * @param {Parameters<typeof notify>[1]} tone
 */
function end(own, outcome, tone) {
  own.isSending = false;
  own.pending?.remove();
  if (asking === own) close();
  notify(outcome, tone);
}

/**
 * @param {Asking} own
 * @param {unknown} error
 * @param {boolean} hadOperatorToken
 */
function fail(own, error, hadOperatorToken) {
  const reason = error instanceof Problem ? error.reason : "";
  const what = `${own.action.verb}, ${own.action.key}`;
  if (reason === "changed" || reason === "ticket_running") {
    const outcome = `${what}: nothing was done, since ${causeOf(error)}. Look at it again first.`;
    return end(own, outcome, "blocked");
  }
  if (reason === "" || reason === "store_error") {
    const outcome = `${what}: it may or may not have taken effect, since ${causeOf(error)}.`;
    return end(own, `${outcome} Look at it before you try again.`, "stuck");
  }
  const needsToken = reason === "operator_only" || reason === "unauthorized";
  let message = `Nothing was done: ${causeOf(error)}.`;
  if (reason === "operator_actions_off") message += " Restart it with TOLLGATE_OPERATOR_TOKEN set.";
  if (needsToken) {
    const lack = hadOperatorToken
      ? "that is not the operator token"
      : "it needs the operator token";
    message = `Nothing was done: ${lack}. Enter the service's TOLLGATE_OPERATOR_TOKEN.`;
  }
  if (asking !== own) return end(own, `${what}. ${message}`, "stuck");

  own.isSending = false;
  showReadiness(own);
  byId("confirm-error").textContent = message;
  byId("confirm-error").hidden = false;
  if (needsToken) {
    showFields("operator", true);
    inputById("operator-token").focus();
    inputById("operator-token").select();
  }
}

function close() {
  if (asking?.isSending) {
    const { verb, key } = asking.action;
    const news = `${verb}, ${key}: it had been sent, and cannot be called back. Its answer will show here.`;
    asking.pending = notify(news, "blocked");
  }
  asking = undefined;
  dialog.close();
  // The button that opened it may have gone meanwhile.
  if (!byId("view").contains(document.activeElement)) byId("title").focus({ preventScroll: true });
}

byId("confirm-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (asking?.isArmed && !asking.isSending) send(asking);
});
byId("confirm-cancel").addEventListener("click", close);
dialog.addEventListener("cancel", close);
