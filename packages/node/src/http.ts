/** What the middleware and the `fetch` wrapper share. */

import { optionalFunction, record } from "./encode.js";
import { InvalidInput } from "./errors.js";
import type { Input } from "./fields.js";
import { checkedGuard, type Guard } from "./guard.js";
import type { Ending, Pairs } from "./native.js";
import { pick } from "./pick.js";

type Values = Readonly<Record<string, Input | string[] | undefined>>;

/** Gives a guard's inputs from a request. One that is undefined is missing. */
export type InputsOf<Request> = (request: Request) => Values | PromiseLike<Values>;

/** What the bridge makes of a response's head. */
export interface Answered {
  ending: Ending;
  /** The rate-limit headers that a server is to set. */
  headers: Pairs;
}

/** Makes the function that gives each request's inputs. Those that `own` leaves out are built in. */
export function requestInputs<Request>(
  guard: Guard,
  own: InputsOf<Request> | undefined,
  builtIn: Record<string, (request: Request) => unknown>,
): (request: Request) => Promise<Pairs> {
  optionalFunction(own, "inputs");
  const unknown = checkedGuard(guard).inputs.find((name) => !Object.hasOwn(builtIn, name));
  if (unknown !== undefined && !own) {
    throw new InvalidInput(
      `the guard ${JSON.stringify(guard.name)} needs the input "${unknown}", so give inputs; ` +
        `a request itself gives only ${Object.keys(builtIn).join(", ")}`,
    );
  }
  const used = Object.entries(builtIn).filter(([name]) => guard.inputs.includes(name));
  return async (request) => {
    const given = own ? record(await own(request), "what inputs gives") : {};
    const read = Object.fromEntries(used.map(([name, from]) => [name, from(request)]));
    return pick(guard, { ...read, ...given });
  };
}

/** Makes the request that tells the bridge of a response's head. */
export function answered(status: number, headers: Iterable<[string, string]>): object {
  // Only these bear on a permit, and a response may have many others.
  const wanted = /^(date$|retry-after$|ratelimit-)/;
  return { answered: { status, headers: [...headers].filter(([name]) => wanted.test(name)) } };
}
