/** What real processes do to a package that has a thread of its own. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { holders, open, program, SHARED_STORES, startServer, waiters } from "./support.js";

const ONCE = { once: { key: "k", retain: "1h" } };

describe("processes", { concurrency: 3 }, () => {
  test("a lease is renewed while the event loop is blocked", async (t) => {
    const { gate, env } = await open("redis");
    const child = program(t, "blocked.js", ["3s"], env);
    assert.equal(await child.hear(), "holding");
    await sleep(5000);
    assert.equal((await gate.guard("g", { lock: "k" }).check()).reason, "lock_held");
    child.say();
    assert.deepEqual([await child.hear(), await child.finish()], ["lost: false", 0]);
  });

  test("a store that hangs does not hold up an exit", async (t) => {
    const server = await startServer("redis");
    const env = { TOLLGATE_STORE: server.url, TOLLGATE_STORE_TIMEOUT: "1h" };
    const child = program(t, "leave.js", ["abandoning"], env);
    assert.equal(await child.hear(), "holding");
    await server.order("suspend");
    t.after(() => server.order("resume"));
    assert.equal(await child.finish(), 0);
  });

  for (const store of SHARED_STORES) {
    test(`an idle gate or a held permit keeps no process alive (${store})`, async (t) => {
      const { gate, env } = await open(store);
      for (const way of ["idle", "holding", "exit"]) {
        assert.equal(await program(t, "leave.js", [way], env).exited, 0);
        assert.deepEqual([await holders(gate), await waiters(gate)], [0, 0]);
      }
      assert.equal((await gate.guard("g", ONCE).check()).verdict, "admitted");
    });

    test(`a terminated worker gives back what it holds, and nothing else (${store})`, async (t) => {
      const { gate, env } = await open(store);
      for (const [mode, held] of [
        ["alone", []],
        ["beside", ["main"]],
      ]) {
        const child = program(t, "workers.js", [mode], env);
        assert.equal(await child.hear(), "terminated");
        const busy = (await gate.status()).keys.filter((it) => it.holderCount + it.waiterCount);
        assert.deepEqual(
          busy.map(({ key }) => key),
          held,
        );
        assert.equal(await child.finish(), 0);
      }
    });
  }

  test("a pending finish keeps the process alive", async (t) => {
    const server = await startServer("redis");
    const env = { TOLLGATE_STORE: server.url, TOLLGATE_STORE_TIMEOUT: "30s" };
    const child = program(t, "leave.js", ["finishing"], env);
    assert.equal(await child.hear(), "holding");
    await server.order("suspend");
    const exited = child.finish();
    await sleep(1000);
    await server.order("resume");
    assert.deepEqual([await child.hear(), await exited], ["recorded: true", 0]);
  });

  test("a permit that is collected is given back, and its signal is told", async (t) => {
    const { env } = await open("memory");
    const child = program(t, "leave.js", ["forgetting"], { ...env, NODE_OPTIONS: "--expose-gc" });
    assert.deepEqual([await child.hear(), await child.exited], ["LeaseLost", 0]);
  });
});
