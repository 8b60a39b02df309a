/** Taking a guard's inputs from a job's data or a request's values, by name. */

import { inputAsText } from "./encode.js";
import type { Guard } from "./guard.js";
import type { Pairs } from "./native.js";

function valueAt(values: unknown, name: string): unknown {
  const step = (outer: unknown, part: string): unknown => Object(outer)[part];
  return step(values, name) ?? name.split(".").reduce(step, values);
}

/** A name such as `order.id` is a property of `order`. */
export function pick(guard: Guard, values: unknown): Pairs {
  return guard.inputs.map((name) => [name, inputAsText(name, valueAt(values, name))]);
}
