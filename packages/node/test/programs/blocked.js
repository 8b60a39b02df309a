/** Holds a lock while it blocks its event loop, until it reads a line. */

import { readSync, writeSync } from "node:fs";
import { Gate } from "tollgate";

await new Gate().guard("g", { lock: { key: "k", ttl: process.argv[2] } }).run((permit) => {
  writeSync(1, "holding\n");
  readSync(0, Buffer.alloc(1));
  writeSync(1, `lost: ${permit.lost}\n`);
});
