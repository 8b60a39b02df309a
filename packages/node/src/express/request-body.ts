/** A request's body, by which a repeat is told from another request. */

import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { setImmediate } from "node:timers/promises";

/** Gives the whole body, or more than `most` bytes of it. The handler can still read it. */
export async function bodyOf(
  request: IncomingMessage,
  most: number,
  signal: AbortSignal,
): Promise<Buffer> {
  if (request.readableDidRead || request.readableEnded) {
    return parsedBody(request);
  }
  // Node may be in the middle of parsing the packet that the request ends in.
  await setImmediate();
  const chunks: Buffer[] = [];
  let size = 0;
  while (size <= most && (request.readableLength > 0 || !request.complete)) {
    if (request.readableLength === 0) {
      await once(request, "readable", { signal });
      continue;
    }
    // Asking for no more than there is does not end the stream, so the body can be put back.
    const chunk: Buffer = request.read(request.readableLength);
    chunks.push(chunk);
    size += chunk.length;
  }
  const body = Buffer.concat(chunks);
  if (size > most) {
    request.resume();
  } else if (size > 0) {
    request.unshift(body);
  }
  return body;
}

/** What a body parser has left. */
function parsedBody(request: IncomingMessage): Buffer {
  const { body } = request as { body?: unknown };
  if (body === undefined && request.readableDidRead) {
    throw new Error("idempotencyMiddleware found the request's body read, and no request.body");
  }
  if (Buffer.isBuffer(body)) {
    return body;
  }
  return Buffer.from(typeof body === "string" ? body : (JSON.stringify(body) ?? ""));
}
