import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { DelayedError, Queue, UnrecoverableError, Worker } from "bullmq";
import { Gate, InvalidInput, Retry } from "tollgate";
import { EnqueueInDoubt, GuardedJobs, JobRejected, ticketOf } from "tollgate/bullmq";
import { open, startServer, until, waiters } from "./support.js";

/** A queue of the test's own, under a guard with these fields. */
async function setUp(t, fields, policy) {
  const { gate, url, env } = await open("redis");
  const guard = gate.guard("g", fields);
  const jobs = new GuardedJobs(guard, { snooze: 10, ...policy });
  const queue = new Queue(randomUUID(), { connection: { url } });
  const workers = [];
  t.after(() => Promise.all([queue, ...workers].map((each) => each.close())));
  const work = (handler, options) => {
    const settings = { connection: { url }, concurrency: 4, ...options };
    workers.push(new Worker(queue.name, jobs.processor(handler), settings));
    return workers.at(-1);
  };
  const add = (data, options) => jobs.add(queue, "job", data, options);
  const ended = async (job, state) => {
    await until(async () => (await job.getState()) === state);
    return queue.getJob(job.id);
  };
  return { gate, url, env, guard, queue, work, add, ended };
}

describe("BullMQ", { concurrency: 4 }, () => {
  test("a refused job comes back without spending an attempt", async (t) => {
    const { gate, guard, work, add, ended } = await setUp(t, { lock: "{order.id}", history: 5 });
    const holder = await guard.acquire({ "order.id": 7 });
    const job = await add({ order: { id: 7 }, other: 1.5 });
    work((_job, { fence }) => fence);
    await ended(job, "delayed");
    await holder.succeed();
    const { attemptsMade, returnvalue } = await ended(job, "completed");
    assert.deepEqual([attemptsMade, returnvalue > holder.fence], [1, true]);
    assert.equal((await gate.history())[0].label, job.id);
  });

  test("a job that can never run fails at once, with the cause", async (t) => {
    const fields = { semaphore: { key: "{id}", limit: 0 } };
    const { queue, work, add, ended } = await setUp(t, fields, { maxSnoozes: 1 });
    await assert.rejects(add({}), InvalidInput);
    const options = { attempts: 5 };
    const cases = [
      [await add({ id: 1 }, options), /gave up after 1 snoozes/],
      [await queue.add("job", null, options), /"id" is missing/],
      [await queue.add("job", { id: 1, tollgate: { ticket: "x" } }, options), /unreadable/],
    ];
    work(assert.fail);
    for (const [job, cause] of cases) {
      const { failedReason, attemptsMade } = await ended(job, "failed");
      assert.match(failedReason, cause);
      assert.equal(attemptsMade, 1);
    }
    // It can be retried by hand, with all of its snoozes.
    assert.deepEqual((await queue.getJob(cases[0][0].id)).data.tollgate, {});
  });

  test("a job with no ticket is told how to get one", async (t) => {
    const { queue, work } = await setUp(t, { orderedLock: "line" });
    await queue.addBulk([{ name: "job", data: {} }]);
    const [, error] = await once(work(assert.fail), "failed");
    assert.match(error.message, /needs a ticket; add it with GuardedJobs\.add/);
    assert.deepEqual([error instanceof JobRejected, error.name], [true, "UnrecoverableError"]);
  });

  test("a job keeps its turn through its retries, and its last failure ends it", async (t) => {
    const { work, add, ended } = await setUp(t, { orderedLock: "line" });
    const options = { attempts: 3, backoff: 50 };
    const added = [];
    for (const name of ["flaky", "moving", "doomed", "later"]) {
      added.push(await add({ name }, options));
    }
    const runs = [];
    work(async (job, _permit, token) => {
      const { name, hasTried } = job.data;
      runs.push(name);
      await job.updateData({ name, hasTried: true });
      if (name === "moving" && !hasTried) {
        await job.moveToDelayed(Date.now() + 50, token);
        throw new DelayedError();
      }
      assert.ok(hasTried && name !== "doomed", "its own error");
    });
    assert.equal((await ended(added[2], "failed")).failedReason, "its own error");
    assert.equal((await ended(added[3], "completed")).returnvalue, null);
    assert.deepEqual(runs, ["flaky", "flaky", "moving", "moving", "doomed", "doomed", "doomed"]);
  });

  test("an error that BullMQ will not retry fails the ticket", async (t) => {
    const { gate, work, add, ended } = await setUp(t, { orderedLock: { key: "{id}", halt: true } });
    const first = await add({ id: 1 }, { attempts: 9 });
    const second = await add({ id: 2 }, { attempts: 9, backoff: { type: "never" } });
    const fail = (job) =>
      Promise.reject(job.data.id === 1 ? new UnrecoverableError() : new Error());
    work(fail, { settings: { backoffStrategy: () => -1 } });
    for (const job of [first, second]) {
      await ended(job, "failed");
      assert.equal((await gate.line(ticketOf(job))).tickets[0].state, "failed");
    }
  });

  test("a timeout on the last attempt fails the ticket", async (t) => {
    const { gate, work, add, ended } = await setUp(t, { orderedLock: { key: "k", halt: true } });
    const job = await add({}, { attempts: 2 });
    work(() => Promise.reject(new DOMException("too slow", "TimeoutError")));
    assert.equal((await ended(job, "failed")).attemptsMade, 2);
    assert.equal((await gate.line(ticketOf(job))).tickets[0].state, "failed");
  });

  test("only the latest job runs, and it stops an older one", async (t) => {
    const latest = { key: "site", stopOlder: true, leaseTtl: "3s" };
    const { work, add, ended } = await setUp(t, { latest });
    const runs = [];
    const added = [await add({ n: 1 }), await add({ n: 2 })];
    work(async (job, { signal }) => {
      runs.push(job.data.n);
      if (job.data.n === 2) {
        added.push(await add({ n: 3 }));
        await once(signal, "abort");
        signal.throwIfAborted();
      }
    });
    await until(() => added.length === 3);
    await Promise.all(added.map((job) => ended(job, "completed")));
    assert.deepEqual(runs, [2, 3]);
  });

  test("a paused run keeps its turn for the job that resumes it", async (t) => {
    const { work, add } = await setUp(t, { orderedLock: "line" });
    await add({ step: "ask" });
    await add({ step: "next" });
    const runs = [];
    work(async (job, permit) => {
      runs.push([job.data.step, permit.resumed]);
      if (job.data.step === "ask") {
        await add({ step: "approve" }, { paused: await permit.pause("1h"), delay: 100 });
      }
    });
    await until(() => runs.length === 3);
    assert.deepEqual(runs, [
      ["ask", false],
      ["approve", true],
      ["next", false],
    ]);
  });

  test("a lost job is reported, and can be added again", async (t) => {
    const orderedLock = { key: "line", halt: true, poisonPillTimeout: "200ms" };
    const onSilent = (ticket) => set.add({ n: 1 }, { ticket });
    const set = await setUp(t, { orderedLock }, { onSilent });
    await (await set.add({ n: 1 })).remove();
    await set.add({ n: 2 });
    const runs = [];
    set.work((job) => runs.push(job.data.n));
    await until(() => runs.length === 2);
    assert.deepEqual(runs, [1, 2]);
  });

  test("a job that is not added leaves no ticket in line", async (t) => {
    const { gate, add } = await setUp(t, { orderedLock: "line" });
    await assert.rejects(add({}, { jobId: "a" }), /jobId.*ticket/);
    await assert.rejects(add({}, { deduplication: { id: "d" } }), /deduplication.*ticket/);
    await assert.rejects(add({}, { sizeLimit: 1 }), /size/);
    const ticket = ticketOf(await add({}));
    assert.equal((await gate.line(ticket)).ticketCount, 1);
  });

  test("Retry and a cancellation keep the turn of a job that has one attempt", async (t) => {
    const lock = { key: "{name}", wait: "1h" };
    const { gate, work, add, ended } = await setUp(t, { orderedLock: "{name}", lock });
    const holder = await gate.guard("other", { lock: "waiting" }).acquire();
    const added = await Promise.all(["retry", "running", "waiting"].map((name) => add({ name })));
    const tried = new Set(["waiting"]);
    const worker = work(async ({ data: { name } }, { signal }) => {
      if (tried.size < tried.add(name).size) {
        throw name === "retry" ? new Retry() : await once(signal, "abort").then(() => new Error());
      }
      return name;
    });
    await until(async () => tried.size === 3 && (await waiters(gate)));
    worker.cancelAllJobs();
    await holder.succeed();
    for (const job of added) {
      assert.equal((await ended(job, "completed")).returnvalue, job.data.name);
    }
  });

  test("a sandboxed processor's last failure fails its ticket", async (t) => {
    const { gate, url, env, queue, add, ended } = await setUp(t, {
      orderedLock: { key: "k", halt: true },
    });
    const job = await add({}, { attempts: 2 });
    const file = fileURLToPath(new URL("programs/sandboxed.cjs", import.meta.url));
    const worker = new Worker(queue.name, file, {
      connection: { url },
      workerForkOptions: { env },
    });
    t.after(() => worker.close());
    assert.equal((await ended(job, "failed")).attemptsMade, 2);
    assert.equal((await gate.line(ticketOf(job))).tickets[0].state, "failed");
  });

  test("if the store is down too, the caller gets the ticket", async () => {
    const server = await startServer("redis");
    const guard = new Gate(server.url).guard("g", { orderedLock: "line" });
    const queue = { add: () => server.order("kill").then(assert.fail) };
    await assert.rejects(new GuardedJobs(guard).add(queue, "job", {}), (error) => {
      return error instanceof EnqueueInDoubt && error.ticket.startsWith("tgt");
    });
  });
});
