/** The bridge's scenarios, on every store. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { inspect } from "node:util";
import { Permit, TollgateError } from "tollgate";
import { open, ROOT, SHARED_STORES, until } from "./support.js";

const FOLDER = join(ROOT, "crates/bridge/scenarios");
const SCENARIOS = readdirSync(FOLDER)
  .filter((file) => file.endsWith(".json"))
  .flatMap((file) => Object.entries(JSON.parse(readFileSync(join(FOLDER, file)))));
assert.ok(SCENARIOS.length > 0);

const NOT_ARGUMENTS = ["as", "do", "gives", "later", "permit", "raises", "says", "scope", "until"];
/** Those that the scenarios give as a number of seconds. */
const IN_SECONDS = ["length", "max", "priority", "ttl", "wait"];
/** The arguments that come before the options, in their order. */
const POSITIONAL = ["rule", "ticket", "paused", "prefix", "name", "key"].concat([
  "length",
  "delay",
  "max",
  "actual",
  "note",
  "code",
  "result",
]);
const PROPERTIES = Object.entries(Object.getOwnPropertyDescriptors(Permit.prototype))
  .filter(([name, { get }]) => get && name !== "signal")
  .map(([name]) => name);

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** Fills in what has been kept, and puts names and durations as Node has them. */
function inNode(value, kept, name) {
  if (Array.isArray(value)) {
    return value.map((item) => inNode(item, kept));
  }
  if (value && typeof value === "object") {
    const spell = name === "inputs" ? String : camel;
    const fields = Object.entries(value).map(([key, it]) => [spell(key), inNode(it, kept, key)]);
    return Object.fromEntries(fields);
  }
  if (typeof value === "string" && value.startsWith("$") && value !== "$any") {
    const [step, field] = value.slice(1).split(".");
    return field ? kept[step][field] : kept[step];
  }
  return typeof value === "number" && IN_SECONDS.includes(name) ? value * 1000 : value;
}

function matches(pattern, actual) {
  if (pattern === "$any" || pattern === null) {
    return (actual === undefined) === (pattern === null);
  }
  if (typeof pattern !== "object") {
    return pattern === (Buffer.isBuffer(actual) ? actual.toString() : actual);
  }
  const hasItsLength = !Array.isArray(pattern) || pattern.length === actual?.length;
  return hasItsLength && Object.entries(pattern).every(([key, it]) => matches(it, actual?.[key]));
}

async function leave(permit, by) {
  const error = { error: new Error("failed"), interruption: AbortSignal.abort().reason }[by];
  if (error) {
    await assert.rejects(
      permit.run(() => Promise.reject(error)),
      error,
    );
  } else {
    await permit.run(() => {});
  }
}

function ask(target, method, fields) {
  const { guard, ...options } = fields;
  const leading = [...POSITIONAL, ...(method === "setOverride" ? ["limit"] : [])];
  const values = leading.filter((name) => name in fields).map((name) => fields[name]);
  for (const name of leading) {
    delete options[name];
  }
  const hasOptions = Object.keys(options).length > 0;
  return target[method](
    ...(guard ? [{ guard, key: fields.key }] : values),
    hasOptions ? options : undefined,
  );
}

function carryOut(whole, step) {
  const gate = step.scope ? whole.scoped(step.scope) : whole;
  const given = Object.entries(step).filter(([name]) => !NOT_ARGUMENTS.includes(name));
  const fields = Object.fromEntries(given);
  const method = camel(step.do);
  if (step.fields) {
    return gate[method](step.name, step.fields);
  }
  if (["acquire", "check", "issue", "due"].includes(method)) {
    const { guard, paused, inputs, ...options } = fields;
    return (paused ? gate.resume(paused) : gate.guard(guard))[method](inputs, options);
  }
  switch (method) {
    case "look":
      return Object.fromEntries(PROPERTIES.map((name) => [name, step.permit[name]]));
    case "leave":
      return leave(step.permit, step.by);
    case "await":
      return step.step;
    default:
      return ask(step.permit ?? gate, method, fields);
  }
}

async function outcome(gate, step) {
  let [result, raised] = [];
  try {
    result = await carryOut(gate, step);
  } catch (error) {
    assert.ok(error instanceof TollgateError, error);
    [result, raised] = [error, error.name];
  }
  const saysIt = !step.says || result?.message?.includes(step.says);
  const givesIt = !("gives" in step) || matches(step.gives, result);
  return { result, isExpected: raised === step.raises && saysIt && givesIt };
}

async function run(gate, steps) {
  const kept = {};
  // A permit that is collected is given back.
  const results = [];
  for (const written of steps) {
    const step = inNode(written, kept);
    if (step.later) {
      kept[step.as] = carryOut(gate, step);
      kept[step.as].catch(() => {});
      continue;
    }
    const { result, isExpected } = await until(async () => {
      const found = await outcome(gate, step);
      return (found.isExpected || !step.until) && found;
    });
    assert.ok(isExpected, `${JSON.stringify(written)} gave ${inspect(result, { depth: 5 })}`);
    kept[step.as] = result;
    results.push(result);
  }
}

describe("scenarios", { concurrency: 4 }, () => {
  for (const store of ["memory", ...SHARED_STORES]) {
    for (const [name, steps] of SCENARIOS) {
      test(`${name} (${store})`, async () => run((await open(store)).gate, steps));
    }
  }
});
