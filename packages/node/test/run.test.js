/** How work ends its permit, and how signals cancel it. */

import assert from "node:assert/strict";
import { subscribe } from "node:diagnostics_channel";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate, LeaseLost, Refused, Retry, Skipped, StoreError, setLogger } from "tollgate";
import {
  holders,
  logged,
  logger,
  manual,
  open,
  outcomes,
  startServer,
  until,
  waiters,
} from "./support.js";

const nothing = () => {};

test("run gives the work's value, or the skip", async () => {
  const daily = manual().gate.guard("daily", { period: { key: "k:{id}", every: "day" } });
  assert.deepEqual(await daily.run({ id: 1 }, ({ bucket }) => bucket), { value: "2030-05-15" });
  const { value, skipped } = await daily.run({ id: 1 }, assert.fail);
  assert.deepEqual([value, skipped.reason], [undefined, "period_done"]);
  await assert.rejects(daily.acquire({ id: 1 }), Skipped);
  // The skip of a nested call is the work's own error.
  await assert.rejects(
    daily.run({ id: 2 }, () => daily.acquire({ id: 1 })),
    Skipped,
  );
});

test("what work throws decides between a failure and a retry", async () => {
  const { gate, clock } = manual();
  const guard = gate.guard("g", { lock: "k", history: 9 });
  const timedOut = new DOMException("late", "TimeoutError");
  for (const error of [new Error("bad"), undefined, new Retry(), timedOut]) {
    await assert.rejects(
      guard.run(() => Promise.reject(error)),
      (thrown) => thrown === error,
    );
    clock.advance(1);
  }
  assert.deepEqual(await outcomes(gate), ["failure", "failure", "retry", "retry"]);
});

test("work may end its own permit, and disposal is a retry", async () => {
  const { gate, clock } = manual();
  const guard = gate.guard("g", { lock: "k", history: 9 });
  await guard.run((permit) => permit.fail());
  clock.advance(1);
  await (await guard.acquire())[Symbol.asyncDispose]();
  clock.advance(1);
  const permit = await guard.acquire();
  assert.deepEqual(await permit.succeed(), { recorded: true });
  await permit[Symbol.asyncDispose]();
  await assert.rejects(permit.run(assert.fail), /already ended/);
  assert.deepEqual(await outcomes(gate), ["failure", "retry", "success"]);
});

test("a signal cancels a wait, which leaves its line", async () => {
  const { gate } = await open("redis");
  const guard = gate.guard("g", { lock: "k" });
  const permit = await guard.acquire();
  const controller = new AbortController();
  const waiting = guard.run(assert.fail, { wait: Infinity, signal: controller.signal });
  await until(() => waiters(gate));
  controller.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
  await gate.close();
  assert.equal(await waiters(gate), 0);
  await permit.succeed();
  await assert.rejects(guard.acquire({}, { signal: controller.signal }), /enough/);
  assert.equal(await holders(gate), 0);
});

test("a wait that is cancelled as it wins gives its permit back", async () => {
  const { gate } = await open("redis");
  const guard = gate.guard("g", { lock: "k" });
  for (let round = 0; round < 100; round++) {
    const holder = await guard.acquire({}, { wait: "5s" });
    const controller = new AbortController();
    const waiting = guard.run(nothing, { wait: "forever", signal: controller.signal });
    const settled = waiting.catch((error) => assert.equal(error.name, "AbortError"));
    await holder.succeed();
    for (const end = performance.now() + (round % 10) / 5; performance.now() < end; );
    controller.abort();
    await settled;
  }
  await gate.close();
  assert.deepEqual([await holders(gate), await waiters(gate)], [0, 0]);
});

test("the caller's signal reaches the work, and leaves no listener behind", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { lock: "k", history: 9 });
  const controller = new AbortController();
  const options = { signal: controller.signal };
  await guard.run(({ signal }) => assert.equal(signal.aborted, false), options);
  assert.equal(getEventListeners(controller.signal, "abort").length, 0);
  const work = ({ signal }) => {
    controller.abort(new Error("stop"));
    signal.throwIfAborted();
  };
  await assert.rejects(guard.run(work, options), /stop/);
  assert.deepEqual((await outcomes(gate)).sort(), ["retry", "success"]);
});

test("a lost lease aborts the signal, and run throws LeaseLost", async () => {
  const { gate, clock } = manual();
  const guard = gate.guard("g", { lock: "k" });
  const work = async ({ signal }) => {
    clock.jump("2m");
    await sleep(60_000, undefined, { signal });
  };
  await assert.rejects(guard.run(work), { name: "LeaseLost", reason: "expired" });
  assert.match(logged.join("\n"), /lost.*guard "g"/);
});

test("work that returns after a loss is recorded, and then throws", async () => {
  const { gate, clock } = manual();
  const once = { key: "k", retain: "1d" };
  const guard = gate.guard("g", { once });
  await assert.rejects(
    guard.run(() => clock.jump("2m")),
    LeaseLost,
  );
  assert.equal((await guard.check()).reason, "once_done");

  const patient = gate.guard("patient", { lock: "k", onLost: "continue" });
  const { value } = await patient.run(async (permit) => {
    const { signal } = permit;
    clock.jump("2m");
    await gate.ping();
    return [permit.lost, signal.aborted];
  });
  assert.deepEqual(value, [true, false]);
});

test("a newer request stops an older one", async () => {
  const { gate, clock } = manual();
  const deploy = gate.guard("deploy", { latest: { key: "site", stopOlder: true } });
  const work = async ({ signal }) => {
    await deploy.issue();
    clock.advance("3s");
    await Promise.race([once(signal, "abort"), until(() => signal.aborted)]);
    signal.throwIfAborted();
  };
  await assert.rejects(deploy.run(work), { name: "LeaseLost", reason: "superseded" });
});

test("onWait is told of the wait, and its error cancels it", async () => {
  const { gate } = manual();
  const guard = gate.guard("g", { lock: "k" });
  const permit = await guard.acquire();
  const onWait = ({ reason, place }) => {
    throw new Error(`${reason} at ${place}`);
  };
  await assert.rejects(guard.acquire({}, { wait: "1h", onWait }), /lock_held at 1/);
  await gate.close();
  assert.equal(await waiters(gate), 0);
  await permit.succeed();
});

test("a thousand waiters take a lock in turn", async () => {
  const guard = (await open("memory")).gate.guard("g", { lock: "k" });
  const order = [];
  const numbers = Array.from({ length: 1000 }, (_, number) => number);
  await Promise.all(numbers.map((n) => guard.run(async () => order.push(n), { wait: Infinity })));
  assert.deepEqual(order, numbers);
});

test("a store that hangs is a StoreError, and never an admission", async () => {
  const server = await startServer("redis");
  const guard = new Gate(server.url, { storeTimeout: 200 }).guard("g", { lock: "k" });
  await server.order("suspend");
  await assert.rejects(guard.run(assert.fail), (error) => {
    return error instanceof StoreError && error.transient && !(error instanceof Refused);
  });
  await server.order("resume");
});

test("events go to the logger and the diagnostics channel", async (t) => {
  const events = [];
  subscribe("tollgate", (event) => events.push(event));
  setLogger(logger, "debug");
  t.after(() => setLogger(logger, "warn"));
  await manual().gate.guard("two\nlines", { lock: "k" }).run(nothing);
  await until(() => logged.some((line) => /"two\\nlines".*admitted/.test(line)));
  assert.ok(events.some(({ level, fields }) => level === "debug" && fields.guard === "two\nlines"));
});
