/** Several BullMQ workers under one guard, some of which are killed. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Queue } from "bullmq";
import { Redis } from "ioredis";
import { GuardedJobs } from "tollgate/bullmq";
import { open, program, until } from "./support.js";

const range = (length) => Array.from({ length }, (_, index) => index);
const [ACCOUNTS, NUMBERS] = [range(20), range(50)];
const FATAL_ENTRIES = ["0:8", "1:20", "2:30"];
const CONCURRENCY = 8;

/** The same on every run. */
function shuffled(items) {
  let state = 1;
  const ranked = items.map((item) => {
    state = (state * 48_271) % 2_147_483_647;
    return { rank: state, item };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

test("1,000 shuffled entries are applied in order through kill -9", async (t) => {
  const { gate, env, url } = await open("redis");
  const [queue, records] = [new Queue("ledger", { connection: { url } }), new Redis(url)];
  t.after(() => Promise.all([queue.close(), records.quit()]));
  const guard = gate.guard("post", { orderedLock: { key: "account:{account}", halt: true } });
  const entries = [];
  for (const number of NUMBERS) {
    const issue = async (account) => ({ account, number, ticket: await guard.issue({ account }) });
    entries.push(...(await Promise.all(ACCOUNTS.map(issue))));
  }
  const jobs = new GuardedJobs(guard);
  for (const { ticket, ...entry } of shuffled(entries)) {
    await jobs.add(queue, "post", entry, { ticket });
  }
  await records.sadd("fatal", ...FATAL_ENTRIES);

  const start = () => program(t, "ledger.js", [], env);
  const workers = [start(), start()];
  for (const _ of FATAL_ENTRIES) {
    const doomed = Number(await until(() => records.lpop("doomed"), 600_000));
    await workers.find((worker) => worker.process.pid === doomed).kill();
    workers.push(start());
  }
  await until(async () => (await queue.getCompletedCount()) === entries.length, 600_000, 200);

  let repeats = 0;
  for (const account of ACCOUNTS) {
    const ledger = (await records.lrange(`ledger:${account}`, 0, -1)).map(Number);
    assert.deepEqual(
      ledger.filter((number, at) => number !== ledger[at - 1]),
      NUMBERS,
    );
    repeats += ledger.length - NUMBERS.length;
  }
  // An entry that was killed between its write and its end runs again, in its turn.
  const kills = FATAL_ENTRIES.length;
  assert.ok(repeats >= kills && repeats <= kills * CONCURRENCY, `${repeats} repeats`);
});
