import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import express from "express";
import { Gate } from "tollgate";
import { errorHandler, guardMiddleware, permitOf } from "tollgate/express";
import { holders, latch, manual, outcomes, serve, until, waiters } from "./support.js";

const ok = (_request, response) => response.send("ok");

async function problem(response) {
  assert.equal(response.headers.get("content-type"), "application/problem+json");
  return [response.status, (await response.json()).reason];
}

test("a rate gives its headers, and then a 429", async (t) => {
  const { gate } = manual();
  const guard = gate.guard("api", { rateLimit: { key: "{client_ip}{path}", limits: "1/min" } });
  const url = await serve(t, express().use("/v1", guardMiddleware(guard), ok));
  const first = await fetch(`${url}/v1/a?x=1`);
  assert.deepEqual([await first.text(), first.headers.get("ratelimit-remaining")], ["ok", "0"]);
  const second = await fetch(`${url}/v1/a?x=2`);
  assert.equal(second.headers.get("retry-after"), "60");
  assert.deepEqual(await problem(second), [429, "rate_limited"]);
  assert.equal((await gate.status()).keys[0].key, "127.0.0.1/v1/a");
});

test("the headers of an inner refusal and suspension are left alone", async (t) => {
  const { gate } = manual();
  const outer = gate.guard("outer", { rateLimit: { key: "requests", limits: "5/min" } });
  const inner = gate.guard("inner", { rateLimit: { key: "tokens", limits: "100/day", cost: 60 } });
  const url = await serve(t, express().use(guardMiddleware(outer), guardMiddleware(inner), ok));
  const statusAndLimit = async () => {
    const { status, headers } = await fetch(url);
    return [status, headers.get("ratelimit-limit")];
  };
  assert.deepEqual(await statusAndLimit(), [200, "5"]);
  assert.deepEqual(await statusAndLimit(), [429, "100"]);
  await gate.suspend("tokens");
  assert.deepEqual(await statusAndLimit(), [503, null]);
});

test("a client_ip from inputs counts by its network too", async (t) => {
  const guard = manual().gate.guard("api", { rateLimit: { key: "{client_ip}", limits: "1/min" } });
  const inputs = (request) => ({ client_ip: request.headers["x-real-ip"] });
  const url = await serve(t, express().use(guardMiddleware(guard, { inputs }), ok));
  const statuses = [];
  for (const address of ["2001:db8::1", "2001:db8::2", "2001:db8:1::1"]) {
    statuses.push((await fetch(url, { headers: { "x-real-ip": address } })).status);
  }
  assert.deepEqual(statuses, [200, 429, 200]);
});

test("it serves a plain server, with inputs, only and a ticket's header", async (t) => {
  const guard = manual().gate.guard("post", { orderedLock: "account:{account}" });
  const guarded = guardMiddleware(guard, {
    inputs: async (request) => ({ account: request.headers["x-account"] }),
    only: (request) => request.method === "POST",
    ticketHeader: "X-Ticket",
  });
  const url = await serve(t, (request, response) =>
    guarded(request, response, () => response.end()),
  );
  const [first, second] = [await guard.issue({ account: 7 }), await guard.issue({ account: 7 })];
  const post = (headers) => fetch(url, { method: "POST", headers });
  assert.equal((await fetch(url)).status, 200);
  assert.deepEqual(await problem(await post({ "x-ticket": first })), [400, "invalid"]);
  const statuses = [];
  for (const ticket of [second, first, second, first, "garbled"]) {
    statuses.push((await post({ "x-account": 7, "x-ticket": ticket })).status);
  }
  assert.deepEqual(statuses, [429, 200, 200, 409, 400]);
});

test("a limit that is not registered is the server's error", async (t) => {
  const { gate } = manual();
  const app = express().set("env", "test");
  app.get("/:rule", (request) => gate.guard("refund", { [request.params.rule]: "stripe" }));
  const url = await serve(t, app.use(errorHandler));
  for (const rule of ["rateLimit", "semaphore"]) {
    const response = await fetch(`${url}/${rule}`);
    assert.equal(response.status, 500);
    assert.match(await response.text(), /InvalidInput.*stripe/);
  }
});

test("the status ends the permit", async (t) => {
  const { gate, clock } = manual();
  const app = express().use(guardMiddleware(gate.guard("g", { lock: "k", history: 9 })));
  app.set("env", "test");
  app.get("/throw", () => assert.fail());
  app.get("/midway", (_request, response) => {
    response.write("row");
    assert.fail();
  });
  app.get("/destroy", (_request, response) => response.destroy());
  app.get("/:status", (request, response) => {
    assert.ok(permitOf(request).fence > 0);
    response.sendStatus(Number(request.params.status));
  });
  const url = await serve(t, app);
  for (const path of [200, 404, 503, "throw", "midway", "destroy"]) {
    await fetch(`${url}/${path}`).then(
      (response) => response.text(),
      () => {},
    );
    clock.advance(1);
  }
  assert.deepEqual(await outcomes(gate), [
    "success",
    "failure",
    "retry",
    "failure",
    "failure",
    "failure",
  ]);
});

test("a hang-up leaves the line, but a running handler keeps its permit", async (t) => {
  const { gate } = manual();
  const [closed, mayEnd] = [latch(), latch()];
  const guarded = guardMiddleware(gate.guard("g", { lock: "k" }), { wait: "1h" });
  const slow = async (_request, response) => {
    response.once("close", closed.open);
    await mayEnd;
    response.send("late");
  };
  const url = await serve(t, express().use(guarded, slow));
  const client = new AbortController();
  const requests = [1, 2].map(() => fetch(url, { signal: client.signal }).catch(() => {}));
  await until(() => waiters(gate));
  client.abort();
  await Promise.all([...requests, closed, until(async () => !(await waiters(gate)))]);
  assert.equal(await holders(gate), 1);
  mayEnd.open();
  await until(async () => !(await holders(gate)));
});

test("a stream holds its slot until its client leaves, even before it has begun", async (t) => {
  const { gate } = manual();
  const app = express().use(guardMiddleware(gate.guard("g", { lock: "k", history: 9 })));
  app.get("/events", (_request, response) => response.write("first"));
  app.get("/late", (_request, response) => {
    response.once("close", () => Readable.from(["a", "b"]).pipe(response));
  });
  app.get("/late-events", (_request, response) => {
    response.once("close", () => response.write("first"));
  });
  const url = await serve(t, app);
  for (const path of ["events", "late", "late-events"]) {
    const client = new AbortController();
    const request = fetch(`${url}/${path}`, { signal: client.signal }).catch(() => {});
    await until(() => holders(gate));
    client.abort();
    await Promise.all([request, until(async () => !(await holders(gate)))]);
  }
  assert.deepEqual(await outcomes(gate), ["success", "success", "success"]);
});

test("errorHandler answers for a route's own guard, and shows nothing of the store", async (t) => {
  const down = new Gate("sqlite:/dev/null/secret.db").guard("g", { lock: "k" });
  const app = express().set("env", "test");
  app.get("/down", () => down.run(assert.fail));
  app.get("/own", () => assert.fail());
  const url = await serve(t, app.use(errorHandler));
  const response = await fetch(`${url}/down`);
  assert.doesNotMatch(await response.clone().text(), /secret/);
  assert.deepEqual(await problem(response), [503, "store_error"]);
  assert.equal((await fetch(`${url}/own`)).status, 500);
});

test("bad options are an error before the first request", () => {
  const guard = manual().gate.guard("g", { lock: "{tenant}" });
  const inputs = () => ({});
  assert.throws(() => guardMiddleware(guard), /needs the input "tenant"/);
  assert.throws(() => guardMiddleware(guard, { inputs, wait: "soon" }), /wait/);
  assert.throws(() => guardMiddleware(guard, { inputs, skip: inputs }), /unknown option "skip"/);
  assert.throws(() => guardMiddleware("g"), /guard: expected a Guard/);
});
