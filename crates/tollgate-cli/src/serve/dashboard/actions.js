// The operator's actions, as buttons.
//
// A button carries its whole request, with the id or version of its target as it was drawn. So the
// service does nothing if that target has changed, however long the dialog stays open.

import { html } from "./dom.js";
import { count, duration, RULE_NAMES, visible } from "./words.js";

/** @import {Control, Holder, Key, Rule, Ticket} from "./api.js" */
/**
 * @typedef {{verb: string, title: string, key: string, target?: string, effect: string,
 *   path: string, body: object, fields?: ("force" | "limit" | "terms")[], done: string,
 *   limits?: Limits}} Action
 * @typedef {Partial<Record<"semaphore" | "rate_limit", string>>} Limits The rules that an override
 *   may be of, each with its `if_set_at`.
 */

/** As the `if_set_at` of a control, it says that none was seen. */
const NEVER = new Date(0).toISOString();

const RESET_EFFECTS = {
  lock: "Its holders lose it at once, although they may still be running.",
  semaphore: "Its holders lose their slots at once, although they may still be running.",
  rate_limit: "Usage returns to zero in every window, and any cool-down ends.",
  period: "This one bucket opens, so its work can run again. The others stay as they are.",
  ordered_lock: "Every ticket in line expires, and its work will not run.",
  once: "Its success and its result are forgotten, so the work can run again.",
  latest: "Every request expires and will not run.",
};

/**
 * @param {string} name
 * @param {Action} action
 */
function button(name, action, text = action.verb) {
  const label = [`${text}:`, action.key, action.target].filter(Boolean).join(" ");
  const attributes = {
    "data-id": name,
    "data-action": JSON.stringify(action),
    "aria-label": label,
  };
  return html("button", { type: "button", ...attributes }, text);
}

/** @param {Key} key */
function nameOf({ rule, key }) {
  return `${RULE_NAMES[rule]} ${visible(key)}`;
}

/**
 * @param {Key} key
 * @param {Holder} holder
 */
export function releaseButton(key, holder) {
  // An exclusive lock has one holder, however often that has entered it.
  const isReEntered = key.rule === "lock" && !holder.shared && key.holder_count > 1;
  const leases = isReEntered ? key.holders : [holder];
  const names = leases.map(({ label }) => visible(label)).join(" and ");
  const others = isReEntered
    ? `It has entered the lock again, and loses all of its ${count(key.holder_count, "lease")}.`
    : "No other holder is touched.";
  return button("release", {
    verb: "Release",
    title: "Release this holder?",
    key: nameOf(key),
    target: `held by ${names} for ${duration(holder.age_ms)}`,
    effect: `It is told at its next renewal, and others get in once it stops or its lease ends. ${others}`,
    path: "release",
    body: { key: key.key, rule: key.rule, holder_id: holder.id },
    fields: ["force"],
    done: `Released ${names} from ${nameOf(key)}.`,
  });
}

/**
 * @param {Key} key
 * @param {Pick<Ticket, "ticket" | "state">} ticket
 * @param {string} name
 */
export function skipButton(key, { ticket, state }, name) {
  return button("skip", {
    verb: "Skip",
    title: `Skip ${name}?`,
    key: nameOf(key),
    target: `${name}, which is ${state}`,
    effect: "Its work will never run, and the line moves on.",
    path: "skip",
    body: { ticket, if_state: state },
    done: `Skipped ${name} of ${nameOf(key)}.`,
  });
}

/**
 * @param {Key} key
 * @param {string} ticket
 * @param {string} name
 */
export function clearFailureButton(key, ticket, name) {
  return button("clear", {
    verb: "Clear failure",
    title: "Clear this failure?",
    key: nameOf(key),
    target: name,
    effect:
      "No later ticket is skipped because of it. Those that were skipped meanwhile stay skipped.",
    path: "skip",
    body: { ticket, if_state: "failed" },
    done: `Cleared a failure of ${nameOf(key)}.`,
  });
}

/** @param {Key} key */
export function resetButton(key) {
  const bucket = key.period?.bucket;
  const tickets = key.ordered_lock && count(key.ordered_lock.ticket_count, "ticket");
  const holders = key.holder_count > 0 && count(key.holder_count, "holder");
  const targets = [bucket && `bucket ${visible(bucket)}`, tickets, holders];
  const isLeased = key.rule === "lock" || key.rule === "semaphore";
  const running = holders && !isLeased ? " The run in progress loses its lease." : "";
  const isOnlyAwaited = isLeased && !holders;
  const effect = isOnlyAwaited
    ? "It has no holder, so its waiters lose their places and stand in line again."
    : RESET_EFFECTS[key.rule] + running;
  return button("reset", {
    verb: "Reset",
    title: bucket ? `Reset ${visible(bucket)}?` : `Reset this ${RULE_NAMES[key.rule]}?`,
    key: nameOf(key),
    target: targets.filter(Boolean).join(", "),
    effect,
    path: "reset",
    body: { rule: key.rule, key: key.key, bucket, if_version: key.version },
    done: `Reset ${bucket ? `${visible(bucket)} of ` : ""}${nameOf(key)}.`,
  });
}

/** @param {Key} key */
export function endCoolDownButton(key) {
  return button("end-cool-down", {
    verb: "End cool-down",
    title: "End this cool-down?",
    key: nameOf(key),
    effect: "Calls are admitted again, as far as there is room. The usage stays.",
    path: "cool-down/clear",
    body: { key: key.key, if_version: key.version },
    done: `Ended the cool-down of ${nameOf(key)}.`,
  });
}

/**
 * @param {"key" | "guard"} kind
 * @param {string} name
 * @param {Control | undefined} current
 */
export function suspendButton(kind, name, current) {
  const action = {
    verb: "Suspend",
    title: `Suspend this ${kind}?`,
    key: `${kind} ${visible(name)}`,
    target: current ? `in place of the suspension by ${visible(current.by)}` : "",
    effect: "New calls are refused, in every process. Running work goes on.",
    path: "suspend",
    body: { [kind]: name, if_set_at: current?.set_at ?? NEVER },
    done: `Suspended ${kind} ${visible(name)}.`,
  };
  const text = current ? "Change suspension" : "Suspend";
  return button("suspend", { ...action, fields: ["terms"] }, text);
}

/**
 * @param {string} key
 * @param {Rule[]} rules Those that the key is known to have.
 * @param {Control[]} current
 */
export function overrideButton(key, rules, current) {
  /** @type {Limits} */
  const limits = {};
  for (const rule of /** @type {const} */ (["semaphore", "rate_limit"])) {
    const seen = current.find((control) => overriddenRule(control) === rule);
    if (seen || rules.length === 0 || rules.includes(rule)) limits[rule] = seen?.set_at ?? NEVER;
  }
  if (Object.keys(limits).length === 0) return null;
  return button("override", {
    verb: "Override",
    title: "Override this key's limit?",
    key: `key ${visible(key)}`,
    effect:
      "It lowers each caller's limit to this, and leaves a lower one as it is, unless you raise " +
      "them. It keeps the usage, evicts nobody, and replaces the last override of its kind.",
    path: "override",
    body: { key },
    limits,
    fields: ["limit", "terms"],
    done: `Overrode the limit of ${visible(key)}.`,
  });
}

/** @param {Control} control */
function overriddenRule({ limit }) {
  return limit === null ? "rate_limit" : "semaphore";
}

/** @param {Control} control */
export function liftButton(control) {
  const { kind, key, guard, by, why, set_at } = control;
  const name = key === null ? `guard ${visible(guard ?? "")}` : `key ${visible(key)}`;
  const isOverride = kind === "override";
  const rule = overriddenRule(control);
  return button("lift", {
    verb: "Lift",
    title: `Lift this ${kind}?`,
    key: name,
    target: `${kind} by ${visible(by)}${why ? `: ${visible(why)}` : ""}`,
    effect: isOverride ? "Callers' own limits apply again." : "New calls are admitted again.",
    path: isOverride ? "override/clear" : "unsuspend",
    body: isOverride ? { key, rule, if_set_at: set_at } : { key, guard, if_set_at: set_at },
    done: `Lifted the ${kind} of ${name}.`,
  });
}
