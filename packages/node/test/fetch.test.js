import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Refused } from "tollgate";
import { guardedFetch, permitOf } from "tollgate/fetch";
import { holders, logged, manual, outcomes, serve, until, waiters } from "./support.js";

function provider(request, response) {
  const routes = {
    "/usage": () => response.end('{"tokens": 70}'),
    "/busy": () => response.writeHead(429, { "retry-after": "30" }).end("later"),
    "/moved": () => response.writeHead(302, { location: "/odd" }).end(),
    "/odd": () => response.writeHead(999, { "content-type": "text/plain" }).end("odd"),
    "/empty": () => response.writeHead(204).end(),
    "/echo": () => request.pipe(response),
    "/stream": () => response.write('{"tokens": 30}'),
    "/large": () => response.end(Buffer.alloc(8 << 20)),
    "/broken": () => response.write("half", () => response.destroy()),
  };
  routes[request.url]();
}

const TOKENS = { key: "tokens", limits: "1000/hour", cost: "{tokens}" };
const remaining = async (gate) =>
  (await gate.status("tokens")).keys[0].rateLimit.windows[0].remaining;
const settling = {
  inputs: () => ({ tokens: 400 }),
  settle: async (response) => ({ tokens: (await response.json()).tokens }),
};

test("a request is charged its estimate, and settled from its response", async (t) => {
  const [{ gate }, url] = [manual(), await serve(t, provider)];
  const send = guardedFetch(gate.guard("llm", { rateLimit: TOKENS }), settling);
  const response = await send(`${url}/usage`);
  assert.equal(permitOf(response).windows[0].remaining, 600);
  assert.throws(() => permitOf(new Response()), { name: "InvalidInput" });
  assert.deepEqual([await response.json(), await remaining(gate)], [{ tokens: 70 }, 930]);

  const reader = (await send(`${url}/stream`)).body.getReader();
  await reader.read();
  await reader.cancel();
  assert.equal(await remaining(gate), 900);

  assert.deepEqual([await (await send(`${url}/odd`)).text(), await remaining(gate)], ["odd", 500]);
  assert.match(logged.join("\n"), /not settled/);
});

test("a 429 is returned, and cools its keys down", async (t) => {
  const [{ gate, clock }, url] = [manual(), await serve(t, provider)];
  const guard = gate.guard("crawl", { rateLimit: { key: "{host}", limits: "9/s" } });
  assert.equal(await (await guardedFetch(guard)(`${url}/busy`)).text(), "later");
  const impatient = guardedFetch(guard, { wait: null });
  await assert.rejects(
    impatient(url),
    (error) => error instanceof Refused && error.retryAfter === 30_000,
  );
  const waiting = guardedFetch(guard)(new URL("/usage", url));
  await until(() => waiters(gate));
  clock.advance("31s");
  assert.equal((await waiting).status, 200);
});

test("a response is as fetch would give it", async (t) => {
  const [{ gate }, url] = [manual(), await serve(t, provider)];
  const send = guardedFetch(gate.guard("g", { lock: "k" }));
  const response = (await send(`${url}/moved`)).clone();
  const { status, ok, redirected } = response;
  assert.deepEqual([status, ok, redirected, response.url], [999, false, true, `${url}/odd`]);
  assert.equal((await response.blob()).type, "text/plain");
  assert.equal((await send(`${url}/empty`)).body, null);
  const echoed = await send(new Request(`${url}/echo`, { method: "POST", body: "hello" }));
  assert.equal(await echoed.text(), "hello");
});

test("a slot is held for a stream, but not for a body that nobody reads", async (t) => {
  const [{ gate }, url] = [manual(), await serve(t, provider)];
  const guard = gate.guard("g", { semaphore: { key: "k", limit: 2 } });
  const all = await Promise.all(
    Array.from({ length: 9 }, () => guardedFetch(guard)(`${url}/usage`)),
  );
  assert.ok(all.every((response) => response.ok));
  await until(async () => !(await holders(gate)));
  const held = await guardedFetch(guard)(`${url}/stream`);
  const freed = await guardedFetch(guard, { freeAtHeaders: true })(`${url}/stream`);
  assert.equal(await holders(gate), 1);
  await Promise.all([held.body.cancel(), freed.body.cancel()]);
  assert.equal(await holders(gate), 0);
});

test("an abort, a broken body and a lost lease are retries", async (t) => {
  const [{ gate, clock }, url] = [manual(), await serve(t, provider)];
  const send = guardedFetch(gate.guard("g", { lock: "k", history: 9 }));
  const client = new AbortController();
  const response = await send(`${url}/stream`, { signal: client.signal });
  const waiting = send(`${url}/usage`, { signal: client.signal });
  await until(() => waiters(gate));
  client.abort();
  await assert.rejects(waiting, { name: "AbortError" });
  await assert.rejects(response.text(), { name: "AbortError" });
  await assert.rejects(async () => (await send(`${url}/broken`)).text(), TypeError);
  assert.deepEqual(await outcomes(gate), ["retry", "retry"]);

  const stream = await send(`${url}/stream`);
  clock.jump("2m");
  await assert.rejects(stream.text(), { name: "LeaseLost" });
});

test("bad options are an error before the first request", () => {
  const guard = manual().gate.guard("g", { lock: "k" });
  assert.throws(() => guardedFetch(guard, { maxCoolDown: "long" }), /maxCoolDown/);
  assert.throws(() => guardedFetch(guard, { timeout: 5 }), /unknown option "timeout"/);
  assert.throws(() => guardedFetch(guard, { settle: {} }), /settle: expected a function/);
});

test("an abort frees the slot of a long body that nobody is reading", async (t) => {
  const [{ gate }, url] = [manual(), await serve(t, provider)];
  const client = new AbortController();
  const response = await guardedFetch(gate.guard("g", { lock: "k" }))(`${url}/large`, {
    signal: client.signal,
  });
  await sleep(500);
  client.abort();
  await until(async () => !(await holders(gate)));
  await assert.rejects(response.arrayBuffer(), { name: "AbortError" });
});
