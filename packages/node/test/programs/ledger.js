/** A worker that applies entries. After a fatal one's write it asks to be killed. */

import { Worker } from "bullmq";
import { Redis } from "ioredis";
import { Gate } from "tollgate";
import { GuardedJobs } from "tollgate/bullmq";

const url = process.env.TOLLGATE_STORE;
const records = new Redis(url);
const orderedLock = { key: "account:{account}", halt: true, leaseTtl: "6s" };
const entries = new GuardedJobs(new Gate().guard("post", { orderedLock }), { snooze: "1s" });

async function apply({ data: { account, number } }) {
  await records.rpush(`ledger:${account}`, number);
  if (await records.srem("fatal", `${account}:${number}`)) {
    await records.rpush("doomed", process.pid);
    await new Promise(() => {});
  }
}

const stalling = { lockDuration: 6000, stalledInterval: 1000, maxStalledCount: 9 };
new Worker("ledger", entries.processor(apply), {
  connection: { url },
  concurrency: 8,
  ...stalling,
});
