/** All that is public is kept for good, so it changes only on purpose. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { INSTALLED, listing, typesOf } from "./public-api.js";
import { ROOT } from "./support.js";

const SNAPSHOT = join(ROOT, "packages/node/public-api.txt");
const ACCEPT = "TOLLGATE_TEST_ACCEPT=1 scripts/test-package node test/public-api.test.js";

test("the public API is that of its snapshot", () => {
  const input = listing();
  if (process.env.TOLLGATE_TEST_ACCEPT) {
    writeFileSync(SNAPSHOT, input);
  }
  const { status, stdout } = spawnSync("diff", ["--unified", SNAPSHOT, "-"], { input });
  const advice = `To accept the change, run \`${ACCEPT}\` and commit the snapshot.`;
  assert.ok(status === 0, `${stdout}${advice}`);
});

test("all that has the type Duration is in DURATIONS, or it would be read as seconds", async () => {
  const lib = join(INSTALLED, "lib");
  const { DURATIONS } = await import(join(lib, "fields.js"));
  const modules = readdirSync(lib, { recursive: true }).filter((file) => file.endsWith(".js"));
  const types = modules.map((module) => typesOf(join(lib, module))).join("");
  const names = [...types.matchAll(/(\w+)\??: [\w |<]*\bDuration\b/g)].map(([, name]) => name);
  assert.deepEqual(new Set(names), DURATIONS);
});
