/** One request to a gate. */

import { decode, objectionFields } from "./decode.js";
import {
  binary,
  encode,
  noOthers,
  optionalFunction,
  record,
  withFields,
  wrongType,
} from "./encode.js";
import type { Duration } from "./fields.js";
import { type Guard, native, type Operation, type Pairs } from "./native.js";
import { Permit } from "./permit.js";
import type { Verdict } from "./results.js";
import { wait } from "./waiting.js";

/** What a call has beside its inputs. */
export interface CallOptions {
  /** How long to wait, or `"forever"`. The default is each rule's own wait. */
  wait?: Duration;
  /** Cancels the wait, and then aborts the permit's signal. */
  signal?: AbortSignal;
  /** Serves the call as if it had come this much earlier, by up to a day. */
  priority?: Duration;
  /** For the guard's ordered lock or `latest`, from `Guard.issue`. */
  ticket?: string;
  /** A `once` rejects the call if its key has been used with another fingerprint. */
  fingerprint?: string | Uint8Array;
  /** Lets the call enter the locks of the permit that has this `owner`. */
  owner?: string;
  /** The call's name in the status, in objections and in its history. */
  label?: string;
  /** Is told what the call waits for, at once and then about each second. */
  onWait?: (refusal: Verdict & { verdict: "refused" }) => void;
}

/** Options that are ready for the bridge. */
export interface Prepared {
  json?: string;
  signal?: AbortSignal;
  onWait?: CallOptions["onWait"];
}

export function checkedSignal(signal: unknown): AbortSignal | undefined {
  const isSignal = typeof (signal as AbortSignal)?.addEventListener === "function";
  if (signal !== undefined && signal !== null && !isSignal) {
    throw wrongType("signal", "an AbortSignal", signal);
  }
  return (signal as AbortSignal | null) ?? undefined;
}

/** Most programs have few waits and no other options, and encoding one is a third of a call. */
let latest: { wait?: Duration; json?: string } = {};

function encodeWait(wait: Duration | undefined): string | undefined {
  if (latest.wait !== wait) {
    latest = { wait, json: encode({ wait }) };
  }
  return latest.json;
}

export function prepare(options: CallOptions | undefined): Prepared {
  if (options === undefined) {
    return {};
  }
  const { signal, onWait, wait, fingerprint, ...others } = record(options, "options");
  const prepared = { signal: checkedSignal(signal), onWait: optionalFunction(onWait, "onWait") };
  if (!onWait && fingerprint === undefined && Object.keys(others).length === 0) {
    return { json: encodeWait(wait), signal: prepared.signal };
  }
  const { priority, ticket, owner, label, ...unknown } = others;
  noOthers(unknown);
  const bytes = fingerprint === undefined ? undefined : binary(fingerprint, "fingerprint");
  const fields = { wait, priority, ticket, owner, label, fingerprint: bytes };
  const json = encode({ ...fields, reports: onWait && true });
  return { ...prepared, json };
}

/** For an integration, whose bad options should be an error before its first request. */
export function checkedOptions(fields: object): string {
  return withFields(fields, (json) => native.checkOptions(json) ?? json);
}

export async function acquire(guard: Guard, inputs: Pairs, options: Prepared): Promise<Permit> {
  const { json, signal, onWait } = options;
  signal?.throwIfAborted();
  const first = guard.acquire(inputs, json);
  let answer = await wait(first, signal);
  while (typeof answer === "string") {
    try {
      onWait?.(objectionFields(decode(answer)));
    } catch (error) {
      (first as Operation).cancel();
      throw error;
    }
    answer = await wait(first, signal);
  }
  const permit = new Permit(answer, signal);
  if (signal?.aborted) {
    await permit.conclude("retry");
    throw signal.reason;
  }
  return permit;
}
