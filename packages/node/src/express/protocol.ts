/** Node's requests and responses, and the answers that the middleware gives itself. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { decode } from "../decode.js";
import { failureOf, InvalidInput } from "../errors.js";
import { log } from "../events.js";
import type { Ending, Pairs } from "../native.js";
import type { Permit } from "../permit.js";

type Next = (error?: unknown) => void;

export type Middleware<Request extends IncomingMessage> = (
  request: Request,
  response: ServerResponse,
  next: Next,
) => void;

/** A response that the bridge has made. */
export interface Answer {
  status: number;
  headers: Pairs;
  bodyBase64: string;
}

export const permits = new WeakMap<IncomingMessage, Permit>();

/** Gives the permit of the last `guardMiddleware` that a request has passed. */
export function permitOf(request: IncomingMessage): Permit {
  const permit = permits.get(request);
  if (!permit) {
    throw new InvalidInput("this request has not passed a guardMiddleware");
  }
  return permit;
}

export function send(response: ServerResponse, answer: Answer): void {
  response.statusCode = answer.status;
  // A replay has the headers that earlier middleware has now set again.
  for (const [name] of answer.headers) {
    response.removeHeader(name);
  }
  for (const [name, value] of answer.headers) {
    response.appendHeader(name, value);
  }
  response.end(Buffer.from(answer.bodyBase64, "base64"));
}

/**
 * Answers as the middleware does, for a route that calls a guard itself: `app.use(errorHandler)`.
 *
 * The answer is `application/problem+json`, and shows no key or holder. Other errors are passed on.
 */
export function errorHandler(
  error: unknown,
  _request: IncomingMessage,
  response: ServerResponse,
  next: Next,
): void {
  const answer = response.headersSent ? undefined : failureOf(error)?.response();
  if (!answer) {
    next(error);
    return;
  }
  const refusal = decode<Answer>(answer);
  if (refusal.status === 503) {
    removeRateLimitHeaders(response);
  }
  send(response, refusal);
}

/** What an earlier guard has left of its own limit would tell the client to try again at once. */
function removeRateLimitHeaders(response: ServerResponse): void {
  for (const name of response.getHeaderNames()) {
    if (name.startsWith("ratelimit-")) {
      response.removeHeader(name);
    }
  }
}

/**
 * Makes middleware of a function that says whether a request goes on to its handler.
 *
 * Its signal aborts if the client hangs up before then.
 */
export function middleware<Request extends IncomingMessage>(
  admit: (request: Request, response: ServerResponse, hangUp: AbortSignal) => Promise<boolean>,
): Middleware<Request> {
  return async (request, response, next) => {
    const hangUp = new AbortController();
    const abort = (): void => hangUp.abort();
    response.once("close", abort);
    if (response.closed) {
      abort();
    }
    let goesOn = false;
    try {
      goesOn = await admit(request, response, hangUp.signal);
    } catch (error) {
      if (!hangUp.signal.aborted) {
        errorHandler(error, request, response, next);
      }
    }
    response.off("close", abort);
    if (goesOn) {
      next();
    }
  };
}

/** Headers may be an object, a list of pairs, or one list of names and values in turn. */
export function pairsIn(headers: object): Pairs {
  const list: unknown[] = Array.isArray(headers) ? headers : Object.entries(headers);
  const inTurn = list.flatMap((name, at) => (at % 2 === 0 ? [[name, list[at + 1]]] : []));
  const entries = (Array.isArray(list[0]) ? list : inTurn) as unknown[][];
  return entries.flatMap(([name, values]) =>
    [values ?? []].flat().map((value): Pairs[number] => [`${name}`.toLowerCase(), `${value}`]),
  );
}

export function headersOf(response: ServerResponse): Pairs {
  return pairsIn(response.getHeaders());
}

/** The path and query as they were sent. Express cuts a mount's prefix off `url`. */
export function targetOf(request: IncomingMessage): string {
  return (request as { originalUrl?: string }).originalUrl ?? request.url ?? "/";
}

/** Has `before` called ahead of each call of a response's method. */
export function intercept(
  response: ServerResponse,
  method: "writeHead" | "write" | "end" | "destroy",
  before: (...values: unknown[]) => void,
): void {
  const original = response[method];
  Reflect.set(response, method, (...values: unknown[]) => {
    before(...values);
    return Reflect.apply(original, response, values);
  });
}

/** `whole`: it ended its response. `cut`: its client left in mid-response. `destroyed`: it gave up. */
export type HandlerEnd = "whole" | "cut" | "destroyed";

/**
 * Calls back once, when the handler is done with a response.
 *
 * Nothing stops a handler whose client has hung up, so one that has not begun to answer is waited for.
 */
export function whenHandled(response: ServerResponse, hear: (end: HandlerEnd) => void): void {
  let isOver = false;
  const over = (end: HandlerEnd): void => {
    if (!isOver) {
      isOver = true;
      hear(end);
    }
  };
  intercept(response, "end", () => over("whole"));
  intercept(response, "destroy", () => over("destroyed"));
  // A stream, piped or written by hand, never ends a response that has closed.
  const streaming = (): void => {
    if (response.closed) {
      over("cut");
    }
  };
  intercept(response, "write", streaming);
  response.on("pipe", streaming).on("unpipe", streaming);
  const { socket } = response.req;
  response.once("close", () => {
    // Express meets an error in mid-response by destroying the socket.
    const clientHasLeft = socket.readableEnded || socket.errored;
    if (response.headersSent) {
      over(clientHasLeft ? "cut" : "destroyed");
    }
  });
}

/** The work is done and its answer is on its way, so a lost lease can only be logged. */
export function conclude(permit: Permit, ending: Ending): void {
  const end = async (): Promise<unknown> => permit.conclude(ending);
  end().catch((error: Error) => log("warn", `a request's permit ended badly: ${error.message}`));
}
