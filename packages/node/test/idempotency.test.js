import assert from "node:assert/strict";
import { test } from "node:test";
import compression from "compression";
import express from "express";
import { idempotencyMiddleware } from "tollgate/express";
import { latch, manual, open, SHARED_STORES, serve, until, waiters } from "./support.js";

const caller = (request) => request.headers.authorization;

function post(url, { key = "one", body = { cents: 5 }, user = "ann", signal } = {}) {
  const given = { "content-type": "application/json", "idempotency-key": key, authorization: user };
  const headers = Object.entries(given).filter(([, value]) => value !== null);
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal });
}

for (const store of SHARED_STORES) {
  test(`50 duplicates, some of which hang up, give one charge (${store})`, async (t) => {
    const { gate } = await open(store);
    const [charging, mayEnd, charges] = [latch(), latch(), []];
    const app = express().use(
      express.json(),
      idempotencyMiddleware(gate, { caller, retain: "1h" }),
    );
    app.post("/", async (request, response) => {
      charges.push(request.body.cents);
      charging.open();
      await mayEnd;
      response.status(201).cookie("a", "1").cookie("b", "2").json({ charge: charges.length });
    });
    const url = await serve(t, app);
    const client = new AbortController();
    const leave = () => post(url, { signal: client.signal }).catch(() => {});
    const leaving = [leave()];
    await charging;
    leaving.push(...Array.from({ length: 19 }, leave));
    const staying = Array.from({ length: 30 }, () => post(url));
    await until(async () => (await waiters(gate)) === 49);
    client.abort();
    await Promise.all([...leaving, until(async () => (await waiters(gate)) === 30)]);
    mayEnd.open();
    for (const response of await Promise.all(staying)) {
      const { status, headers } = response;
      assert.deepEqual([status, await response.text()], [201, '{"charge":1}']);
      assert.deepEqual(
        [headers.get("idempotent-replayed"), headers.getSetCookie().length],
        ["true", 2],
      );
    }
    assert.deepEqual(charges, [5]);
  });
}

for (const place of ["before", "after"]) {
  test(`a repeat must be the same request, ${place} the body parser`, async (t) => {
    const options = { caller, retain: "1h", required: true, maxBody: 300_000 };
    const parts = [idempotencyMiddleware(manual().gate, options), express.json({ limit: "1mb" })];
    let runs = 0;
    const echo = (request, response) => response.json([++runs, request.body?.length]);
    const url = await serve(t, express().use(place === "before" ? parts : parts.reverse(), echo));
    const long = Array(100_000).fill(1);
    const answer = async (...request) => {
      const response = await post(...request);
      const body = await response.json();
      return response.ok ? body : [response.status, body.reason];
    };
    assert.deepEqual(await answer(url, { body: long }), [1, 100_000]);
    assert.deepEqual(await answer(url, { body: long, key: '"one"' }), [1, 100_000]);
    assert.deepEqual(await answer(url, { body: [...long, 2] }), [422, "fingerprint_mismatch"]);
    assert.deepEqual(await answer(`${url}/?x={}`, { body: long }), [422, "fingerprint_mismatch"]);
    assert.deepEqual(await answer(url, { body: [], user: "bob" }), [2, 0]);
    assert.deepEqual(await answer(url, { body: [...long, ...long] }), [413, "too_large"]);
    assert.deepEqual(await answer(url, { key: null }), [400, "invalid"]);
    assert.deepEqual(await answer(url, { user: null }), [400, "no_key"]);
    const headers = { authorization: "ann", "idempotency-key": "empty" };
    assert.deepEqual(await (await fetch(url, { method: "POST", headers })).json(), [3, null]);
    assert.equal((await fetch(url)).status, 200);
  });
}

test("each kind of response is stored, or leaves its key open", async (t) => {
  const once = idempotencyMiddleware(manual().gate, { caller, retain: "1h" });
  const handlers = {
    written: (response) => {
      response.writeHead(200, { "x-receipt": "7" }).write("6869", "hex");
      response.end(Buffer.from("!"));
    },
    busy: (response) => response.writeHead(503).end(),
    large: (response) => response.end("x".repeat(70_000)),
    destroyed: (response) => response.destroy(),
  };
  const runs = [];
  const url = await serve(t, (request, response) =>
    once(request, response, () => {
      runs.push(request.url.slice(1));
      handlers[runs.at(-1)](response);
    }),
  );
  const repeats = {};
  for (const key of Object.keys(handlers)) {
    const send = () => post(`${url}/${key}`, { key }).catch(() => undefined);
    await (await send())?.text();
    repeats[key] = await send();
  }
  const { written, large } = repeats;
  assert.deepEqual([written.headers.get("x-receipt"), await written.text()], ["7", "hi!"]);
  assert.deepEqual([large.status, (await large.json()).reason], [409, "once_done"]);
  assert.deepEqual(runs, ["written", "busy", "busy", "large", "destroyed", "destroyed"]);
});

test("a replay can be read behind compression, and with the middleware mounted twice", async (t) => {
  const once = idempotencyMiddleware(manual().gate, { caller, retain: "1h", wait: 0 });
  const body = "x".repeat(3000);
  const handler = (_request, response) =>
    response.writeHead(201, ["content-type", "text/plain"]).end(body);
  const url = await serve(t, express().use(compression(), once, once, handler));
  for (const replayed of [null, "true"]) {
    const response = await post(url);
    const { status, headers } = response;
    assert.deepEqual([status, headers.get("idempotent-replayed")], [201, replayed]);
    assert.deepEqual([headers.get("content-encoding"), await response.text()], ["gzip", body]);
  }
});
