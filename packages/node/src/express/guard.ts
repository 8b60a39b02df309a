/** A guard around each request. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { acquire, checkedOptions } from "../call.js";
import { encode, noOthers, optionalFunction, record, text } from "../encode.js";
import type { Duration } from "../fields.js";
import type { Guard } from "../guard.js";
import { type Answered, answered, type InputsOf, requestInputs } from "../http.js";
import { native, type Pairs } from "../native.js";
import type { Permit } from "../permit.js";
import { askNow } from "../waiting.js";
import {
  conclude,
  headersOf,
  type Middleware,
  middleware,
  permits,
  targetOf,
  whenHandled,
} from "./protocol.js";

export interface GuardOptions<Request> {
  /** Gives the guard's inputs, other than `client_ip`, `method` and `path`. */
  inputs?: InputsOf<Request>;
  /** Says which requests are guarded. The others go straight through. */
  only?: (request: Request) => boolean | PromiseLike<boolean>;
  /** Overrides the wait of each of the guard's rules. */
  wait?: Duration;
  /** The header with a request's ticket for an ordered lock or `latest`. */
  ticketHeader?: string;
}

const BUILT_IN_INPUTS: Record<string, (request: IncomingMessage) => string | undefined> = {
  // Express's, which follows its "trust proxy".
  client_ip: (request) => (request as { ip?: string }).ip ?? request.socket.remoteAddress,
  method: (request) => request.method,
  path: (request) => targetOf(request).split("?")[0],
};

/** An address from a proxy's header too, or an IPv6 client has a quota for each of its own. */
function withClientKey(inputs: Pairs): Pairs {
  return inputs.map(([name, value]) => [
    name,
    name === "client_ip" ? native.clientKey(value) : value,
  ]);
}

/**
 * Puts each request through a guard, and holds the permit until the handler ends its response.
 *
 * A refusal is a 429, a store error a 503, a skip a 409, a rejection a 422 and a missing input a
 * 400. A handler gets the permit from `permitOf(request)`.
 */
export function guardMiddleware<Request extends IncomingMessage = IncomingMessage>(
  guard: Guard,
  options: GuardOptions<Request> = {},
): Middleware<Request> {
  const { inputs, only, wait, ticketHeader, ...others } = record(options, "options");
  noOthers(others);
  optionalFunction(only, "only");
  const inputsOf = requestInputs<Request>(guard, inputs, BUILT_IN_INPUTS);
  const withoutTicket = checkedOptions({ wait });
  const header = ticketHeader && text(ticketHeader, "ticketHeader").toLowerCase();

  return middleware(async (request, response, hangUp) => {
    if (only && !(await only(request))) {
      return true;
    }
    const ticket = header && request.headers[header];
    const json = ticket ? encode({ wait, ticket }) : withoutTicket;
    const pairs = withClientKey(await inputsOf(request));
    const permit = await acquire(guard.native, pairs, { json, signal: hangUp });
    permits.set(request, permit);
    hold(permit, response);
    return true;
  });
}

function hold(permit: Permit, response: ServerResponse): void {
  const judge = (): Answered =>
    askNow(permit.native, answered(response.statusCode, headersOf(response)));
  whenHandled(response, (end) => {
    // Node checks a status only as it is sent.
    const hasFailed = end === "destroyed" || !/^[1-9]\d\d$/.test(String(response.statusCode));
    conclude(permit, hasFailed ? "failure" : judge().ending);
  });
  for (const [name, value] of judge().headers) {
    response.setHeader(name, value);
  }
}
