// The operator's actions, each behind a dialog that says what it will do.

import { causeOf, operate, Problem, savedToken } from "./api.js";
import { byId, count, inputById, visible } from "./dom.js";
import { RULE_NAMES } from "./explain.js";

/** @import {Key} from "./api.js" */
/** @typedef {{verb: string, title: string, effect: string, path: string, body: object}} Action */

const RESET_EFFECTS = {
  lock: "Its holders lose it at once, although they may still be running.",
  semaphore: "Its holders lose their slots at once, although they may still be running.",
  rate_limit: "Usage returns to zero in every window, and any cool-down ends.",
  period: "Every bucket of this key opens, so work that has succeeded can run again.",
  ordered_lock: "Every ticket in line expires, and its work will not run.",
  once: "Its success and its result are forgotten, so the work can run again.",
  latest: "Every request expires and will not run, and a run in progress loses its lease.",
};

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));

/**
 * @param {string} name
 * @param {Key} key
 * @returns {Action}
 */
function describe(name, { rule, key, ordered_lock: line }) {
  const first = line?.tickets[0];
  switch (name) {
    case "release":
      return {
        verb: "Release",
        title: `Release this ${RULE_NAMES[rule]}?`,
        effect:
          "Each holder of this key's lock or slots is told at its next renewal. " +
          "Others get in once it stops or its lease ends.",
        path: "release",
        body: { key },
      };
    case "skip":
      return {
        verb: "Skip",
        title: `Skip ticket ${first?.number}?`,
        effect: "Its work will never run, and the line moves on.",
        path: "skip",
        body: { ticket: first?.ticket },
      };
    case "clear":
      return {
        verb: "Clear",
        title: "Clear this line's earliest failure?",
        effect: "Later tickets run again. Those that were skipped meanwhile stay skipped.",
        path: "skip",
        body: { ticket: line?.failed[0] },
      };
    default:
      return {
        verb: "Reset",
        title: `Reset this ${RULE_NAMES[rule]}?`,
        effect: RESET_EFFECTS[rule],
        path: "reset",
        body: { rule, key },
      };
  }
}

/**
 * Asks, acts, and then tells `done` what came of it.
 * @param {string} name
 * @param {Key} key
 * @param {(outcome: string) => void} done
 */
export function confirmAction(name, key, done) {
  // Fixed now, so that what is confirmed is what was shown.
  const action = describe(name, key);
  byId("confirm-title").textContent = action.title;
  byId("confirm-key").textContent = visible(key.key);
  byId("confirm-effect").textContent = action.effect;
  byId("confirm-go").textContent = action.verb;
  byId("confirm-error").hidden = true;
  byId("operator-field").hidden = true;
  byId("force-field").hidden = name !== "release";
  inputById("force").checked = false;

  let isSending = false;
  byId("confirm-form").onsubmit = async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const body = inputById("force").checked ? { ...action.body, force: true } : action.body;
    // The field keeps the operator token until the page is left. It is never stored.
    const token = inputById("operator-token").value || savedToken();
    try {
      const { found, leases } = await operate(action.path, body, token);
      dialog.close();
      if (leases) done(`Released ${count(leases, "lease")}.`);
      else done(found ? `${action.verb}: done.` : `There was nothing left to ${name}.`);
    } catch (error) {
      showFailure(error);
    }
    isSending = false;
  };
  byId("confirm-cancel").onclick = () => dialog.close();
  dialog.showModal();
  byId("confirm-cancel").focus();
}

/** @param {unknown} error */
function showFailure(error) {
  const reason = error instanceof Problem ? error.reason : "";
  const needsToken = reason === "operator_only" || reason === "unauthorized";
  const message = byId("confirm-error");
  message.textContent = needsToken
    ? "This needs the operator token."
    : `It was not confirmed: ${causeOf(error)}.`;
  message.hidden = false;
  if (needsToken) {
    byId("operator-field").hidden = false;
    inputById("operator-token").focus();
    inputById("operator-token").select();
  }
}
