/** As ../python/backlog.py, on BullMQ. The peer is a limiter that delays a job until its window ends. */

const { setTimeout: sleep } = require("node:timers/promises");
const { DelayedError, Queue, Worker } = require("bullmq");
const { Redis } = require("ioredis");
const { RateLimiterRedis } = require("rate-limiter-flexible");
const { Gate } = require("tollgate");
const { GuardedJobs } = require("tollgate/bullmq");

const PER_SECOND = 10;

const [url, side, jobs] = process.argv.slice(2);
const connection = { url };
const haveRun = new Set();
const work = (job) => void haveRun.add(job.data.tenant);

const guard = new Gate(url).guard("bench", {
  rateLimit: { key: "{tenant}", limits: { second: PER_SECOND } },
});
const ours = new GuardedJobs(guard, { maxSnoozes: null }).processor(work);

const limiter = new RateLimiterRedis({
  storeClient: new Redis(url),
  points: PER_SECOND,
  duration: 1,
});
async function peer(job, token) {
  try {
    await limiter.consume(job.data.tenant);
  } catch (refusal) {
    await job.moveToDelayed(Date.now() + refusal.msBeforeNext, token);
    throw new DelayedError();
  }
  work(job);
}

async function secondsUntilItRuns(tenant) {
  const began = performance.now();
  while (!haveRun.has(tenant)) {
    await sleep(1);
  }
  return String((performance.now() - began) / 1000);
}

async function main() {
  const queue = new Queue("backlog", { connection });
  await queue.addBulk(Array(Number(jobs)).fill({ name: "job", data: { tenant: "busy" } }));
  await queue.add("job", { tenant: "first" });
  new Worker("backlog", { ours, peer }[side], { connection, concurrency: 8 });
  await secondsUntilItRuns("busy");
  console.log(await secondsUntilItRuns("first"));
  for (const tenant of ["second", "third"]) {
    await queue.add("job", { tenant });
    console.log(await secondsUntilItRuns(tenant));
  }
  process.exit(0);
}

main();
