/** The tarball, as a user gets it. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { ROOT, scratch } from "./support.js";

const WORK =
  'new Gate("sqlite:state.db").guard("g", { lock: "k" }).run(({ fence }) => console.log(String(fence! > 0)));';
const FILES = {
  "package.json": "{}",
  "module.mjs": `import { Gate } from "tollgate"; import "tollgate/fetch"; ${WORK.replace("!", "")}`,
  "common.cjs": `const { Gate } = require("tollgate"); require("tollgate/express"); ${WORK.replace("!", "")}`,
  "typed.mts": `
    import { Gate, Refused } from "tollgate";
    import { guardMiddleware } from "tollgate/express";
    import { guardedFetch } from "tollgate/fetch";
    ${WORK}
    const guard = new Gate().guard("g", { rateLimit: { key: "k", limits: "3/s" } });
    interface Order { id: number }
    const outcome = await guard.run({ id: 1 } as Order, async () => 5, { wait: 100 });
    export const value: number = outcome.skipped ? 0 : outcome.value;
    export const wait = (error: unknown): number | undefined => error instanceof Refused ? error.retryAfter : 0;
    export const isOfTheGuard = (error: Refused): boolean => error.rule === "guard";
    export const parts = [guardMiddleware(guard), guardedFetch(guard) satisfies typeof fetch];
    // @ts-expect-error
    guard.check({ id: true });
    // @ts-expect-error
    new Gate().guard("g", { lokc: "k" });`,
};

test("it installs and runs in an empty project, with its types", () => {
  const project = join(scratch, "project");
  mkdirSync(project);
  for (const [name, code] of Object.entries(FILES)) {
    writeFileSync(join(project, name), code);
  }
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: project };
  const run = (command, ...words) => execFileSync(command, words, { cwd: project, env }).toString();
  const built = join(process.env.TOLLGATE_TEST_PACKAGES, "node");
  run("npm", "install", "--offline", "--no-audit", join(built, readdirSync(built)[0]));
  assert.deepEqual([run("node", "module.mjs"), run("node", "common.cjs")], ["true\n", "true\n"]);

  const tools = join(ROOT, "packages/node/node_modules");
  const types = ["--types", "node", "--typeRoots", join(tools, "@types")];
  run(join(tools, ".bin/tsc"), "--strict", "--noEmit", "--module", "node20", ...types, "typed.mts");
});
