/** Both sides of the Node rows, with the arguments, input and output of ../python/calls.py. */

const assert = require("node:assert/strict");
const { createInterface } = require("node:readline");
const { Redis } = require("ioredis");
const { RateLimiterRedis } = require("rate-limiter-flexible");
const { Semaphore } = require("redis-semaphore");
const Redlock = require("redlock");
const { Gate } = require("tollgate");

const LIMIT = 1_000_000_000;
const SLOTS = 100;
const TTL = 60_000;
const LOCK = { lock: "order:{number}" };

const [row, url] = process.argv.slice(2);
const redis = new Redis(url);
const redlock = new Redlock([redis], { retryCount: 0 });
const nothing = () => {};

function callsOf(store, fields) {
  const guard = new Gate(store).guard("bench", fields);
  return (number) => guard.run({ number }, nothing);
}

async function locked(number, work) {
  const lock = await redlock.lock(`order:${number}`, TTL);
  await work();
  await lock.unlock();
}

function mix() {
  const ours = callsOf(url, {
    period: { key: "bill:{number}", every: "day" },
    rateLimit: { key: "stripe", limits: { second: LIMIT, minute: LIMIT, hour: LIMIT } },
    lock: "order:{number}",
    semaphore: { key: "stripe", limit: SLOTS },
  });
  const windows = [1, 60, 3600].map(
    (duration) =>
      new RateLimiterRedis({
        storeClient: redis,
        points: LIMIT,
        duration,
        keyPrefix: `${duration}`,
      }),
  );
  const peer = async (number) => {
    assert.ok(await redis.set(`bill:${number}`, 1, "EX", 172_800, "NX"));
    for (const window of windows) {
      await window.consume("stripe");
    }
    await locked(number, async () => {
      const slot = new Semaphore(redis, "stripe", SLOTS, {
        lockTimeout: TTL,
        acquireAttemptsLimit: 1,
      });
      await slot.acquire();
      await slot.release();
    });
  };
  return { ours, peer };
}

const rows = {
  mix,
  lock: () => ({ ours: callsOf(url, LOCK), peer: (n) => locked(n, nothing) }),
  share: () => ({ ours: callsOf("memory:", LOCK), peer: callsOf(url, LOCK) }),
};

async function main() {
  const sides = rows[row]();
  let number = 0;
  for await (const line of createInterface(process.stdin)) {
    const [side, calls] = line.split(" ");
    const began = performance.now();
    for (let left = Number(calls); left > 0; left--) {
      await sides[side](number++);
    }
    console.log(String(((performance.now() - began) * 1000) / calls));
  }
  redis.disconnect();
}

main();
