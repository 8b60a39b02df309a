/** Answering a repeated request with its first response. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { decode } from "../decode.js";
import { binary, inputAsText, record, requiredFunction, withFields, wrongType } from "../encode.js";
import { checked } from "../errors.js";
import type { Duration, Input } from "../fields.js";
import { Gate } from "../gate.js";
import { type Ending, native, type Pairs } from "../native.js";
import { Permit } from "../permit.js";
import { askNow, wait } from "../waiting.js";
import {
  type Answer,
  conclude,
  headersOf,
  intercept,
  type Middleware,
  middleware,
  pairsIn,
  send,
  targetOf,
  whenHandled,
} from "./protocol.js";
import { bodyOf } from "./request-body.js";

export type Caller = Input | string[] | undefined;

export interface IdempotencyOptions<Request> {
  /** Says whose request it is, as by an account's id. Each caller has its own keys. */
  caller: (request: Request) => Caller | PromiseLike<Caller>;
  /** For how long a response is replayed. */
  retain: Duration;
  /** How long a duplicate waits for the first response. The default is 30 s. */
  wait?: Duration;
  /** Whether a request with no key gets a 400, unless its method is safe. */
  required?: boolean;
  /** The largest body of a request that has a key, in bytes. The default is 1 MiB. */
  maxBody?: number;
}

const admitted = new WeakSet<IncomingMessage>();

function headOf(request: IncomingMessage): string {
  const keys = request.headersDistinct["idempotency-key"] ?? [];
  const headers = keys.map((key) => ["idempotency-key", key]);
  return JSON.stringify({ method: request.method, target: targetOf(request), headers });
}

/**
 * Runs a request that has an `Idempotency-Key` once, and gives its repeats the same response.
 *
 * It stores every response but a 429 or a 503, even if its client has hung up. It is not
 * exactly-once: if the process dies before the response is stored, a repeat runs again.
 */
export function idempotencyMiddleware<Request extends IncomingMessage = IncomingMessage>(
  gate: Gate,
  options: IdempotencyOptions<Request>,
): Middleware<Request> {
  if (!(gate instanceof Gate)) {
    throw wrongType("gate", "a Gate", gate);
  }
  const { caller, required = false, ...others } = record(options, "options");
  requiredFunction(caller, "caller");
  const keys = withFields({ ...others, required }, (json) => native.idempotency(gate.native, json));

  return middleware(async (request, response, signal) => {
    // Mounted twice, it would wait for itself, and store that answer.
    if (admitted.has(request)) {
      return true;
    }
    const head = headOf(request);
    const key = decode<string | Answer | undefined>(checked(keys.keyOf(head)));
    if (typeof key !== "string") {
      return key === undefined || answer(response, key);
    }
    const who = await caller(request);
    const name = who === undefined || who === null ? "" : inputAsText("caller", who);
    const body = await bodyOf(request, keys.maxBody(), signal);
    const verdict = await wait(keys.admit(name, key, head, body), signal);
    if (typeof verdict === "string") {
      return answer(response, decode<Answer>(verdict));
    }
    const permit = new Permit(verdict);
    // A body parser would find nothing to read, and the handler's complaint would be stored.
    if (signal.aborted || !request.socket.readable) {
      conclude(permit, "retry");
      return false;
    }
    admitted.add(request);
    keep(permit, response, keys.largestResponse());
    return true;
  });
}

function answer(response: ServerResponse, data: Answer): false {
  send(response, data);
  return false;
}

interface Head {
  status: number;
  headers: Pairs;
}

/** `given` are headers in any of the forms that `writeHead` takes, which replace those set. */
function headWith(response: ServerResponse, status: unknown, given: unknown): Head {
  const own = pairsIn(given ?? {});
  const isKept = ([name]: Pairs[number]): boolean => own.every(([other]) => other !== name);
  return {
    status: Number(status) & 0xffff,
    headers: [...headersOf(response).filter(isKept), ...own],
  };
}

/** Stores the response as the handler writes it. The client does not wait for the store. */
function keep(permit: Permit, response: ServerResponse, largest: number): void {
  const chunks: Uint8Array[] = [];
  let size = 0;
  const note = (chunk: unknown, encoding: unknown): void => {
    const named = typeof encoding === "string" ? (encoding as BufferEncoding) : undefined;
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, named) : chunk;
    if (bytes instanceof Uint8Array && size <= largest) {
      chunks.push(Buffer.from(bytes.subarray(0, largest + 1 - size)));
      size += bytes.length;
    }
  };
  // Taken as the handler gives it. Later, middleware outside may add a `Content-Encoding`.
  let sent: Head | undefined;
  intercept(response, "writeHead", (status, ...others) => {
    sent ??= headWith(
      response,
      status,
      others.find((each) => typeof each === "object"),
    );
  });

  whenHandled(response, (end) => {
    if (end === "destroyed" && !response.headersSent) {
      return conclude(permit, "failure");
    }
    const head = sent ?? headWith(response, response.statusCode, undefined);
    const body = end === "whole" ? binary(Buffer.concat(chunks), "body") : undefined;
    conclude(permit, askNow<Ending>(permit.native, { served: { head, body } }));
  });
  intercept(response, "write", note);
  intercept(response, "end", note);
}
