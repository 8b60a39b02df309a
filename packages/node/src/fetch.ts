/** A guard around outgoing requests, for `fetch` and the SDKs that take one. */

import { acquire, checkedOptions, checkedSignal } from "./call.js";
import { noOthers, optionalFunction, record } from "./encode.js";
import { InvalidInput } from "./errors.js";
import type { Duration } from "./fields.js";
import type { Guard } from "./guard.js";
import { HeldResponse, type Settle } from "./held-response.js";
import { type Answered, answered, type InputsOf, requestInputs } from "./http.js";
import type { Permit } from "./permit.js";
import { ask } from "./waiting.js";

export type { InputsOf, Settle };

/** A request that has not been sent. */
export interface OutgoingRequest {
  url: URL;
  method: string;
  headers: Headers;
  /** As it was given in the options of `fetch`. */
  body: RequestInit["body"];
}

export interface FetchOptions {
  /** Gives the guard's inputs, other than `host`, `method` and `path`. */
  inputs?: InputsOf<OutgoingRequest>;
  /** Gives the real cost on each rate key from a copy of the response, as far as it was read. */
  settle?: Settle;
  /** How long a request may wait. The default is for ever, and `null` keeps each rule's own. */
  wait?: Duration | null;
  /** For a 429 that has no readable `Retry-After`. The default is 1 s. */
  defaultCoolDown?: Duration;
  /** The longest cool-down that a server can ask for. The default is an hour. */
  maxCoolDown?: Duration;
  /** Ends the permit when the headers arrive, rather than when the body has. */
  freeAtHeaders?: boolean;
  /** Sends the requests. The default is the global one. */
  fetch?: typeof fetch;
}

const BUILT_IN_INPUTS: Record<string, (request: OutgoingRequest) => string> = {
  host: (request) => request.url.host,
  method: (request) => request.method,
  path: (request) => request.url.pathname,
};

const permits = new WeakMap<Response, Permit>();

/** Gives the permit that a response of `guardedFetch` was fetched under. */
export function permitOf(response: Response): Permit {
  const permit = permits.get(response);
  if (!permit) {
    throw new InvalidInput("this response did not come from a guardedFetch");
  }
  return permit;
}

/** It makes no `Request`, which would take over a body that is a stream. */
function describe(input: string | URL | Request, init: RequestInit): OutgoingRequest {
  const given = typeof input === "object" && "url" in input ? input : undefined;
  return {
    url: new URL(given?.url ?? String(input)),
    method: (init.method ?? given?.method ?? "GET").toUpperCase(),
    headers: new Headers(init.headers ?? given?.headers),
    body: init.body,
  };
}

/**
 * Gives a `fetch` that waits for `guard` before each request, and holds the permit until the
 * response's body has arrived.
 *
 * An upstream 429, or a 503 with a `Retry-After`, cools down the guard's rate keys for every process
 * on the store, and is then returned like any response. A request that is not admitted throws
 * tollgate's own error, and a lost lease aborts it.
 */
export function guardedFetch(guard: Guard, options: FetchOptions = {}): typeof fetch {
  const { inputs, settle, freeAtHeaders, fetch: send, ...fields } = record(options, "options");
  const { wait = "forever", defaultCoolDown, maxCoolDown, ...others } = fields;
  noOthers(others);
  optionalFunction(settle, "settle");
  optionalFunction(send, "fetch");
  const inputsOf = requestInputs(guard, inputs, BUILT_IN_INPUTS);
  const json = checkedOptions({ wait, coolDowns: { defaultCoolDown, maxCoolDown } });
  const holdsForTheBody = guard.native.needsEnding() && !freeAtHeaders;

  return async (input, init) => {
    const signal = checkedSignal(init?.signal ?? (input as Request).signal);
    const pairs = await inputsOf(describe(input, init ?? {}));
    const permit = await acquire(guard.native, pairs, { json, signal });
    let held: HeldResponse;
    try {
      // The caller's own goes on after the permit has ended, while the body is read.
      const either = signal ? AbortSignal.any([signal, permit.signal]) : permit.signal;
      const response = await (send ?? fetch)(input, { ...init, signal: either });
      const head = await ask<Answered>(permit.native, answered(response.status, response.headers));
      held = new HeldResponse(response, permit, head.ending, settle);
    } catch (error) {
      await permit.conclude("retry");
      throw error;
    }
    const response = await held.give(holdsForTheBody);
    permits.set(response, permit);
    return response;
  };
}
