/** Comes to its end in the way that its argument names. */

import { setTimeout as sleep } from "node:timers/promises";
import { Gate } from "tollgate";

const guard = new Gate().guard("g", { once: { key: "k", retain: "1h" } });
const ways = {
  idle: () => guard.check(),
  holding: async () => (await guard.acquire()).signal,
  finishing: async () => {
    const permit = await guard.acquire();
    console.log("holding");
    for await (const _ of process.stdin);
    permit.succeed().then(({ recorded }) => console.log(`recorded: ${recorded}`));
  },
  abandoning: async () => {
    const permit = await guard.acquire();
    console.log("holding");
    for await (const _ of process.stdin);
    console.log(`lost: ${permit.signal.aborted}`);
  },
  exit: () =>
    guard.run(async () => {
      const onWait = () => process.exit(0);
      await guard.acquire({}, { wait: "forever", onWait });
    }),
  forgetting: async () => {
    const { signal } = await guard.acquire();
    while (!signal.aborted) {
      globalThis.gc();
      await sleep(10);
    }
    console.log(signal.reason.name);
  },
};
await ways[process.argv[2]]();
