/** The body of a fetched response, which holds its request's permit until it has arrived. */

import { log } from "./events.js";
import type { Ending } from "./native.js";
import type { Permit } from "./permit.js";

type Costs = Readonly<Record<string, number>> | undefined;
export type Settle = (response: Response) => Costs | PromiseLike<Costs>;

/** Many callers look only at the status. A body of this size ends its permit without them. */
const MOST_BYTES_READ_AHEAD = 1 << 20;

/** A `Response` cannot be made with these, nor with every status that a server can send. */
const FACTS = ["headers", "ok", "redirected", "status", "statusText", "type", "url"] as const;

function withBody(original: Response, body: ReadableStream | Buffer): Response {
  return likeOriginal(new Response(body, { headers: original.headers }), original);
}

function likeOriginal(copy: Response, original: Response): Response {
  const clone = copy.clone.bind(copy);
  for (const name of FACTS) {
    Object.defineProperty(copy, name, { value: original[name] });
  }
  return Object.defineProperty(copy, "clone", { value: () => likeOriginal(clone(), original) });
}

export class HeldResponse {
  readonly #response: Response;
  readonly #permit: Permit;
  readonly #ending: Ending;
  readonly #settle: Settle | undefined;
  readonly #chunks: Uint8Array[] = [];
  #ended: Promise<void> | undefined;

  constructor(response: Response, permit: Permit, ending: Ending, settle: Settle | undefined) {
    this.#response = response;
    this.#permit = permit;
    this.#ending = ending;
    this.#settle = settle;
  }

  /** Gives the response for the caller. */
  async give(holdsForTheBody: boolean): Promise<Response> {
    const { body } = this.#response;
    if (!body) {
      await this.#end();
      return this.#response;
    }
    if (!holdsForTheBody) {
      await this.#permit.conclude(this.#ending);
    }
    const isWatched = holdsForTheBody || this.#settle;
    return isWatched ? withBody(this.#response, this.#watched(body)) : this.#response;
  }

  #watched(body: ReadableStream<Uint8Array>): ReadableStream {
    const reader = body.getReader();
    let isCancelled = false;
    const pull = async (controller: ReadableByteStreamController): Promise<void> => {
      const { done, value } = await reader.read().catch((error) => this.#breakOff(error));
      if (done) {
        await this.#end();
        if (!isCancelled) {
          controller.close();
          controller.byobRequest?.respond(0);
        }
      } else if (value.length === 0) {
        await pull(controller);
      } else if (!isCancelled) {
        if (this.#settle) {
          this.#chunks.push(value);
        }
        // A copy, since the stream takes over the memory that it is given.
        controller.enqueue(new Uint8Array(value));
      }
    };
    // SDKs cancel a stream at its last event, without reading past it.
    const cancel = async (reason: unknown): Promise<void> => {
      isCancelled = true;
      await reader.cancel(reason).finally(() => this.#end());
    };
    // An abort may come while enough has been read ahead, and so no read is pending.
    const start = (controller: ReadableByteStreamController): void => {
      const broken = reader.closed.catch((error) => this.#breakOff(error));
      broken.catch((error) => controller.error(error));
    };
    const strategy = { highWaterMark: MOST_BYTES_READ_AHEAD };
    return new ReadableStream({ type: "bytes", start, pull, cancel }, strategy);
  }

  /** The request is a retry, whose estimate stands. */
  async #breakOff(error: unknown): Promise<never> {
    this.#ended ??= this.#conclude("retry");
    await this.#ended;
    throw error;
  }

  #end(): Promise<void> {
    this.#ended ??= this.#settleCosts().then(() => this.#conclude(this.#ending));
    return this.#ended;
  }

  async #conclude(ending: Ending): Promise<void> {
    await this.#permit.conclude(ending);
  }

  async #settleCosts(): Promise<void> {
    try {
      const costs = await this.#settle?.(withBody(this.#response, Buffer.concat(this.#chunks)));
      for (const [key, cost] of Object.entries(costs ?? {})) {
        await this.#permit.settle(key, cost);
      }
    } catch (error) {
      // The response has been paid for, so its caller gets it whatever becomes of the settling.
      const why = JSON.stringify(String(error));
      log("error", `a request's cost was not settled, so its estimate stands: ${why}`);
    }
  }
}
