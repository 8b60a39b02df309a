/** Waiting for the bridge on the event loop. */

import { setInterval } from "node:timers";
import { decode } from "./decode.js";
import { encode } from "./encode.js";
import { checked } from "./errors.js";
import { logEvents, logEventsNow } from "./events.js";
import { type Answer, native, type Operation, type Reply } from "./native.js";

const listeners = new Map<number, () => void>();
const bell = new native.Bell((number) => listeners.get(number)?.());
let latestNumber = 0;

/** It keeps the process alive while something is awaited, and only then. */
const pulse = setInterval(logEvents, 1000).unref();
let awaited = 0;

process.on("exit", () => {
  native.giveBack();
  logEventsNow();
});

function freeNumber(): number {
  do {
    latestNumber = (latestNumber + 1) % 2 ** 30;
  } while (listeners.has(latestNumber));
  return latestNumber;
}

/** Calls `hear` with the operation's next reply. The result cancels the operation before that. */
export function listen(operation: Operation, hear: (reply: Reply) => void): () => void {
  const number = freeNumber();
  const look = (): void => {
    const reply = operation.poll(bell, number);
    if (reply !== null) {
      listeners.delete(number);
      hear(reply);
    }
  };
  listeners.set(number, look);
  look();
  return () => {
    if (listeners.get(number) === look) {
      listeners.delete(number);
      operation.cancel();
    }
  };
}

async function nextReply(operation: Operation, signal?: AbortSignal): Promise<Reply> {
  let abort = (): void => {};
  if (awaited++ === 0) {
    pulse.ref();
  }
  try {
    return await new Promise<Reply>((resolve, reject) => {
      const cancel = listen(operation, resolve);
      abort = () => {
        cancel();
        reject(signal?.reason);
      };
      signal?.addEventListener("abort", abort);
      if (signal?.aborted) {
        abort();
      }
    });
  } finally {
    signal?.removeEventListener("abort", abort);
    if (--awaited === 0) {
      pulse.unref();
    }
  }
}

export function isOperation(reply: Reply): reply is Operation {
  return reply instanceof native.Operation;
}

/** Gives the next answer if this is an operation, which the signal cancels. */
export async function wait(
  reply: Reply,
  signal?: AbortSignal,
): Promise<Exclude<Answer, Operation>> {
  const answer = isOperation(reply) ? await nextReply(reply, signal) : reply;
  logEvents();
  return checked(answer) as Exclude<Answer, Operation>;
}

/** Waits for data, and decodes it. */
export async function waitFor<T>(reply: Reply, signal?: AbortSignal): Promise<T> {
  return decode<T>(await wait(reply, signal));
}

/** Calls a method of the bridge's gate or permit, as in `{ coolDown: { key, length } }`. */
export async function ask<T>(
  target: { ask(request: string): Reply },
  request: object,
  signal?: AbortSignal,
): Promise<T> {
  return waitFor<T>(target.ask(encode(request)), signal);
}

/** As `ask`, for a method that does not wait. */
export function askNow<T>(target: { ask(request: string): Reply }, request: object): T {
  return decode<T>(checked(target.ask(encode(request))));
}
