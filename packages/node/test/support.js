/** Servers, child processes and waiting. Run the tests with `scripts/test-package node`. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Gate, ManualClock, setLogger } from "tollgate";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
/** Long enough for a machine that is busy with other work. */
export const PATIENCE = 90_000;
export const SHARED_STORES = ["sqlite", "redis", "postgres"];

const { TOLLGATE_TEST_PROGRAMS } = process.env;
for (const name of Object.keys(process.env).filter((each) => /^TOLLGATE_(?!TEST_)/.test(each))) {
  delete process.env[name];
}

/** What the package has logged. */
export const logged = [];
const keep = (line) => logged.push(line);
export const logger = { debug: keep, info: keep, warn: keep, error: keep };
setLogger(logger, "warn");

export const scratch = mkdtempSync(join(tmpdir(), "tollgate-"));
const servers = [];
after(async () => {
  await Promise.all(servers.map((server) => server.finish()));
  rmSync(scratch, { recursive: true });
});

/** Polls until the condition gives something true, and gives that. */
export async function until(condition, patience = PATIENCE, pause = 10) {
  const deadline = Date.now() + patience;
  for (;;) {
    const result = await condition();
    if (result) {
      return result;
    }
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
    await sleep(pause);
  }
}

/** A process with pipes of text. */
export class Child {
  constructor(command, words, options = {}) {
    const env = { ...process.env, NODE_TEST_CONTEXT: undefined, ...options.env };
    this.process = spawn(command, words, { stdio: ["pipe", "pipe", "inherit"], ...options, env });
    this.lines = createInterface(this.process.stdout)[Symbol.asyncIterator]();
    this.exited = once(this.process, "exit").then(([code, signal]) => code ?? signal);
  }

  async hear() {
    return (await this.lines.next()).value;
  }

  say(line = "") {
    this.process.stdin.write(`${line}\n`);
  }

  /** Ends its input, and gives its exit code. */
  finish() {
    this.process.stdin.end();
    return this.exited;
  }

  kill() {
    this.process.kill("SIGKILL");
    return this.exited;
  }
}

/** Runs one of the programs beside the tests, until the test's end at most. */
export function program(t, name, words, env) {
  const file = fileURLToPath(new URL(`programs/${name}`, import.meta.url));
  const child = new Child(process.execPath, [file, ...words], { env });
  t.after(() => child.kill());
  return child;
}

/** A Redis or PostgreSQL of the file's own. A Redis takes orders such as `suspend`. */
export async function startServer(kind) {
  const server = new Child(join(TOLLGATE_TEST_PROGRAMS, "test-server"), [kind]);
  servers.push(server);
  const url = await server.hear();
  assert.ok(url, `${kind} did not start`);
  const order = async (word) => {
    server.say(word);
    assert.equal(await server.hear(), word);
  };
  return { url, order };
}

const started = {};

export async function urlOf(store) {
  if (store === "memory" || store === "sqlite") {
    return store === "memory" ? "memory:" : `sqlite:${scratch}/${randomUUID()}.db`;
  }
  started[store] ??= startServer(store);
  return (await started[store]).url;
}

/** Gives a gate in a namespace of its own, and the variables with which a child finds it too. */
export async function open(store) {
  const [url, namespace] = [await urlOf(store), randomUUID()];
  const env = { TOLLGATE_STORE: url, TOLLGATE_NAMESPACE: namespace, TOLLGATE_STORE_TIMEOUT: "30s" };
  return { gate: new Gate(url, { namespace, storeTimeout: "30s" }), env, url };
}

/** In memory, on the manual clock. */
export function manual() {
  const clock = new ManualClock(new Date("2030-05-15T12:00:00Z"));
  return { gate: new Gate({ clock }), clock };
}

async function count(gate, field) {
  return (await gate.status()).keys.reduce((sum, key) => sum + key[field], 0);
}

export const holders = (gate) => count(gate, "holderCount");
export const waiters = (gate) => count(gate, "waiterCount");

/** How the runs of a guard that keeps a history have ended, oldest first. */
export async function outcomes(gate) {
  return (await gate.history()).map((run) => run.outcome).reverse();
}

/** Serves a handler until the test's end, and gives its URL. */
export async function serve(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A promise, with the function that resolves it as `open`. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}
