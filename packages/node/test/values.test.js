/** What the package takes and gives, and how it names what it cannot take. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import * as tollgate from "tollgate";
import { guardedFetch } from "tollgate/fetch";
import { manual, scratch } from "./support.js";

const { Gate, InvalidInput, Throttle, TollgateError } = tollgate;

function invalid(pattern) {
  return (error) => {
    assert.ok(
      [InvalidInput, TypeError, TollgateError].every((kind) => error instanceof kind),
      error,
    );
    assert.match(error.message, pattern);
    return true;
  };
}

test("a number is milliseconds, going in and coming out", async () => {
  const { gate, clock } = manual();
  const rateLimit = { key: "r", limits: { 30000: 1 } };
  const guard = gate.guard("g", { lock: { key: "k", ttl: 6000 }, rateLimit });
  const permit = await guard.acquire();
  assert.equal((await gate.status("k")).keys[0].holders[0].timeLeft, 6000);
  assert.ok(permit.timeLeft > 4000 && permit.timeLeft <= 6000);
  await permit.succeed();
  clock.advance(1500);
  const { retryAfter, window } = await guard.check();
  assert.deepEqual([retryAfter, window.every, window.resetAfter], [28_500, "30s", 28_500]);
  assert.deepEqual(clock.now(), new Date("2030-05-15T12:00:01.500Z"));
  assert.ok((await gate.suspend("k", { lasting: 1000 })).setAt instanceof Date);
});

test("every duration of a guard is in milliseconds", () => {
  const { gate } = manual();
  // As seconds, each would be past its limit of ten years.
  const long = 1e9;
  const claim = { key: "k", leaseTtl: long, wait: long };
  const guards = [
    { lock: { key: "k", ttl: long }, maxHold: long, priority: 1e6 },
    { rateLimit: { key: "k", limit: 1, period: long } },
    { period: { ...claim, every: long, retain: long, due: long } },
    { orderedLock: { ...claim, poisonPillTimeout: long, ttl: long } },
    { latest: { ...claim, debounce: long, maxDelay: long } },
  ];
  assert.equal(guards.map((fields) => gate.guard("g", fields)).length, 5);
});

test("a control, a pause and every cool-down refuse seconds too", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { lock: "k" });
  const asSeconds = invalid(/looks like seconds/);
  const permit = await guard.acquire();
  await assert.rejects(gate.suspend("k", { lasting: 3600 }), asSeconds);
  await assert.rejects(gate.setOverride("k", { limit: 1, lasting: 3600 }), asSeconds);
  await assert.rejects(permit.pause(3600), asSeconds);
  await permit.succeed();
  await assert.rejects(gate.coolDown("k", 60), asSeconds);
  assert.throws(() => guardedFetch(guard, { defaultCoolDown: 5 }), asSeconds);
  assert.throws(() => guardedFetch(guard, { maxCoolDown: 600 }), asSeconds);
});

test("a number that was evidently meant as seconds is refused, with both right forms", () => {
  const { gate } = manual();
  const key = "k";
  const cases = [
    [{ rateLimit: { key, limit: 3, period: 60 } }, /rateLimit\.period: .*"60ms" or "60s"/],
    [{ rateLimit: [{ key, limits: { 60: 3 } }] }, /limits\.60: .*"60ms" or "60s"/],
    [{ once: { key, retain: 3600 } }, /once\.retain: .*"3600ms" or "3600s"/],
    [{ lock: { key, ttl: 30 } }, /lock\.ttl: .*"30ms" or "30s"/],
    [{ lock: key, maxHold: 999 }, /maxHold/],
    [{ latest: { key, maxDelay: 120 } }, /maxDelay/],
    [{ period: { key, every: 86_400 } }, /period\.every/],
    [{ period: { key, every: "day", due: 600 } }, /period\.due/],
    [{ orderedLock: { key, leaseTtl: 60 } }, /leaseTtl/],
    [{ orderedLock: { key, poisonPillTimeout: 600 } }, /poisonPillTimeout/],
  ];
  for (const [fields, pattern] of cases) {
    assert.throws(() => gate.guard("g", fields), invalid(pattern));
  }
  assert.throws(() => gate.registerRateLimit("r", { limit: 3, period: 1 }), invalid(/"1s"/));
});

test("a short time passes with its unit, or where short ones are usual", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", {
    lock: { key: "k", ttl: 3_600_000, wait: 50 },
    rateLimit: { key: "k", limit: 1, period: "100ms" },
    once: { key: "k", retain: 1000 },
  });
  assert.equal((await guard.check({}, { wait: 5 })).windows[0].every, "100ms");
  assert.equal(gate.guard("g", { latest: { key: "k", debounce: 200 } }).name, "g");
});

test("a bad field is named as it was written", () => {
  const { gate } = manual();
  const circular = {};
  circular.lock = circular;
  const cases = [
    [{ rateLimt: "x" }, /"rateLimt"; did you mean "rateLimit"/],
    [{ lock: { key: "k", renew: true } }, /"autoExtend"/],
    [{ orderedLock: { key: "k", leaseTtl: "soon" } }, /my_guard\.orderedLock\.leaseTtl/],
    [{ lock: { key: "k", ttl: "5000" } }, /lock\.ttl: give it a unit, as in "5000ms"/],
    [{ lock: { key: "k", ttl: Number.NaN } }, /lock\.ttl: it cannot be NaN/],
    [{ semaphore: { key: "k", limit: Infinity } }, /semaphore\.limit/],
    [{ lock: (id) => id }, /lock: it cannot be a function/],
    [{ lock: new Map() }, /lock: expected plain data, not Map/],
    [{ lock: "\ud800" }, /lock: it is not valid Unicode/],
    [circular, /nested too deeply/],
    ["k", /expected an object, not String/],
    [{}, /no rule/],
  ];
  for (const [fields, pattern] of cases) {
    assert.throws(() => gate.guard("my_guard", fields), invalid(pattern));
  }
});

test("an input has one spelling, or is refused", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { lock: "k:{id}" });
  const permit = await guard.acquire({ id: 42 });
  for (const id of ["42", 42n]) {
    assert.equal((await guard.check({ id })).reason, "lock_held");
  }
  for (const id of [1.5, 2 ** 53, true, null, undefined, {}, "\ud800", new Date("x"), ""]) {
    await assert.rejects(guard.acquire({ id }), invalid(/"id"/));
  }
  await permit.succeed();
});

test("a bad argument is a rejection that names it, and takes nothing", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { lock: "k" });
  const cases = [
    [() => guard.run({}), /the work: expected a function/],
    [() => guard.run(function* () {}), /generator/],
    [() => guard.run(42, assert.fail), /inputs: expected an object/],
    [() => guard.run(assert.fail, { wiat: 5 }), /wiat/],
    [() => guard.run(assert.fail, { wait: -1 }), /wait/],
    [() => guard.run({ wait: "5s" }, assert.fail), /run\(inputs, work, \{ wait: … \}\)/],
    [() => guard.run(assert.fail, { signal: new AbortController() }), /signal/],
    [() => guard.run(assert.fail, 5), /options/],
    [() => gate.release(), /key/],
    [() => gate.suspend(), /a key or a guard/],
    [() => gate.statusPage("", { limit: -1 }), /limit/],
  ];
  for (const [call, pattern] of cases) {
    await assert.rejects(call, invalid(pattern));
  }
  assert.deepEqual((await gate.status()).keys, []);
});

test("a gate reads a policy, and shows no password", async () => {
  const file = `${scratch}/policy.toml`;
  writeFileSync(file, 'store = "memory:"\n[guards.refund]\nlock = "order:{order_id}"');
  for (const policy of [file, pathToFileURL(file)]) {
    assert.deepEqual(new Gate({ policy }).guard("refund").inputs, ["order_id"]);
  }
  const gate = new Gate("redis://:hunter2@127.0.0.1:1", { namespace: "shop" });
  assert.doesNotMatch(inspect(gate.scoped("a"), { showHidden: true, depth: 9 }), /hunter2/);
  assert.throws(() => new Gate("reddis://:hunter2@127.0.0.1"), invalid(/^(?!.*hunter2)/));
  assert.throws(() => new Gate("memory:", { namspace: "x" }), invalid(/namspace/));
  assert.throws(() => new Gate(6379), invalid(/store/));
});

test("an unset variable does not stand for the default of a setting", () => {
  for (const blank of [undefined, null, ""]) {
    assert.throws(() => new Gate(blank), invalid(/store: it has no value.*leave it out/));
    assert.throws(() => new Gate(blank, { namespace: "shop" }), invalid(/store: it has no value/));
    assert.throws(() => new Gate({ store: blank }), invalid(/store: it has no value/));
    assert.throws(() => new Gate({ namespace: blank }), invalid(/namespace: it has no value/));
    assert.throws(() => new Gate({ policy: blank }), invalid(/policy: it has no value/));
  }
  assert.equal(new Gate("memory:", undefined).namespace, "tollgate");
});

test("a result is bytes, and tokens say what they are", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { once: { key: "k", retain: "1h" }, orderedLock: "line" });
  const ticket = await guard.issue();
  assert.deepEqual(tollgate.readTicket(` ${ticket}\n`), { key: "line", number: 1 });
  const { value: paused } = await guard.run((permit) => permit.pause("1h"), { ticket });
  assert.deepEqual(tollgate.readPaused(paused), { guard: "g", ticket });
  await gate.resume(paused).run((permit) => permit.setResult(Uint8Array.of(0, 255)));
  const { skipped } = await guard.run(assert.fail, { ticket: await guard.issue() });
  assert.deepEqual(skipped.result, Buffer.of(0, 255));
});

test("a throttle caps what is in flight, and each actor's minute", async () => {
  const throttle = new Throttle();
  const slot = throttle.admit(1, "ann", 1, 10_000);
  assert.throws(() => throttle.trySlot(1), tollgate.CapacityExceeded);
  await assert.rejects(
    throttle.withCapacity(2, () => Promise.reject(new Error("own"))),
    /own/,
  );
  assert.equal(await throttle.withCapacity(null, () => throttle.inFlight), 1);
  slot[Symbol.dispose]();
  const overBudget = { name: "BudgetExceeded", retryAfter: 15_000 };
  assert.throws(() => throttle.admit(1, "ann", 1, new Date(45_000)), overBudget);
  assert.deepEqual([throttle.inFlight, throttle.chargedTo("ann", 45_000)], [0, 1]);
  assert.deepEqual(
    [1, 2].map(() => throttle.charge("ann", 1, 60_000)),
    [true, false],
  );
  assert.throws(() => throttle.trySlot(), invalid(/limit/));
  assert.throws(() => throttle.charge("ann", -1), invalid(/budget/));
  assert.throws(() => throttle.charge("ann", 1, Number.NaN), invalid(/at/));
});
