/**
 * Terminates workers that hold a lock and wait for it. With `alone`, the main thread never loads
 * the package, so that Node could unload it. Otherwise that thread holds a lock of its own.
 */

import { once } from "node:events";
import { isMainThread, parentPort, Worker } from "node:worker_threads";

async function lock(key) {
  const { Gate } = await import("tollgate");
  return new Gate().guard("g", { lock: key });
}

if (isMainThread) {
  const own = process.argv[2] === "alone" ? undefined : await (await lock("main")).acquire();
  for (let round = 0; round < 3; round++) {
    const worker = new Worker(new URL(import.meta.url));
    await once(worker, "message");
    await worker.terminate();
  }
  console.log("terminated");
  for await (const _ of process.stdin);
  await own?.succeed();
} else {
  const guard = await lock("worker");
  await guard.run(async () => {
    await guard.acquire({}, { wait: "forever", onWait: () => parentPort.postMessage("waiting") });
  });
}
