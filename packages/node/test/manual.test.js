/** Runs the JavaScript examples of the README, the guides and docs/node.md, on its own servers. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { Gate } from "tollgate";
import { Child, ROOT, scratch, serve, urlOf } from "./support.js";

const read = (page) => readFileSync(join(ROOT, page), "utf8");
/** The package's own page goes by its sections, and each other page by its file's name. */
const PARTS = [
  ...read("docs/node.md")
    .split("\n## ")
    .map((section) => [section.split("\n")[0].replace("# ", ""), section]),
  ...readdirSync(join(ROOT, "docs/guides")).map((name) => [name, read(`docs/guides/${name}`)]),
  ["README.md", read("README.md")],
];
const BLOCKS = PARTS.flatMap(([name, text]) =>
  [...text.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => [name, code]),
);
const EXAMPLES = new Map(BLOCKS);

/** Writes an example into a project of its own, and gives its file and its store. */
async function example(section, llmUrl) {
  const folder = mkdtempSync(join(scratch, "example-"));
  const [file, url] = [join(folder, "shop.mjs"), await urlOf("redis")];
  const code = EXAMPLES.get(section).replace("redis://localhost", url);
  symlinkSync(join(ROOT, "packages/node/node_modules"), join(folder, "node_modules"));
  writeFileSync(file, code.replace("https://llm.example", llmUrl));
  return { file, folder, url };
}

async function run({ file, folder }) {
  const options = { cwd: folder, env: { ...process.env, HOME: folder } };
  return (await promisify(execFile)(process.execPath, [file], options)).stdout;
}

async function output(section, llmUrl) {
  return run(await example(section, llmUrl));
}

const PRINTED = {
  Node: /^refunded\n$/,
  "Guards and permits": /^exported 2\d{3}-\d\d-\d\d\n$/,
  "Once and latest": /^charged\nalready charged as ch_1\nsuperseded\nindexed\n$/,
  "Steering a fleet": /^their outage\nsuccess by hand 120 rows\n$/,
  "Testing your code": /^$/,
};

describe("the manual", () => {
  test("every example has a test here", () => {
    assert.equal(BLOCKS.length, EXAMPLES.size);
    const tested = [...Object.keys(PRINTED), "README.md", "bullmq-jobs.md", "Express", "fetch"];
    assert.deepEqual([...EXAMPLES.keys()].sort(), tested.sort());
  });

  test("the README's refund shares the command's default store", async () => {
    const refund = await example("README.md");
    assert.equal(await run(refund), "refunded\n");
    const other = new Gate(`sqlite:${refund.folder}/.local/state/tollgate/state.db`);
    await other
      .guard("other", { lock: "order:42" })
      .run(() => assert.rejects(run(refund), /Refused.*order:42/));
  });

  test("BullMQ", async (t) => {
    const worker = new Child(process.execPath, [(await example("bullmq-jobs.md")).file]);
    t.after(() => worker.kill());
    assert.deepEqual([await worker.hear(), await worker.hear()], ["posted 500", "posted -200"]);
  });

  for (const [section, printed] of Object.entries(PRINTED)) {
    test(section, async () => assert.match(await output(section), printed));
  }

  test("Express", async (t) => {
    const { file, url: store } = await example("Express");
    const url = await serve(t, (await import(file)).app);
    const headers = { authorization: "Bearer ann", "idempotency-key": "order-1" };
    const post = (path) => fetch(url + path, { method: "POST", headers });
    const first = await post("/payments");
    assert.equal(first.headers.get("ratelimit-limit"), "100");
    assert.deepEqual(await first.json(), await (await post("/payments")).json());
    assert.ok((await (await post("/refunds/1")).json()).value > 0);
    await new Gate(store).guard("g", { lock: "order:1" }).run(async () => {
      assert.equal((await (await post("/refunds/1")).json()).reason, "lock_held");
    });
  });

  test("fetch", async (t) => {
    const url = await serve(t, (_request, response) =>
      response.end('{"usage": {"total_tokens": 70}}'),
    );
    assert.equal(await output("fetch", url), "{ usage: { total_tokens: 70 } }\n");
  });
});
