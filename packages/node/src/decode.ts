/** Reading the bridge's data, in which a duration `x` is under `x_ms` and a time ends in `_at`. */

import type { ObjectionFields, Window } from "./results.js";

export function camelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

/** The bridge has few names, and a refusal is on the path of every call to a busy limit. */
const spellings = new Map<string, string>();

function spelling(name: string): string {
  const known = spellings.get(name) ?? camelCase(name.replace(/_ms$/, ""));
  spellings.set(name, known);
  return known;
}

function converted(value: unknown): unknown {
  if (typeof value !== "object" || value === null) {
    return value ?? undefined;
  }
  if (Array.isArray(value)) {
    return value.map(converted);
  }
  const fields: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(value)) {
    if (field !== null) {
      fields[spelling(name)] = name.endsWith("_at") ? new Date(field) : converted(field);
    }
  }
  return fields;
}

/** Gives data in camel case, with `undefined` for each null. */
export function decode<T>(json: unknown): T {
  return converted(JSON.parse(json as string)) as T;
}

interface ObjectionData {
  windows?: Window[];
  windowIndex?: number;
  result?: string;
  resultBase64?: string;
}

/** Completes the decoded fields of an objection or a verdict. */
export function objectionFields<T = ObjectionFields>(data: ObjectionData): T {
  const { windows = [], windowIndex, result, resultBase64, ...others } = data;
  const fields: Partial<ObjectionFields> = { ...others, windows };
  if (windowIndex !== undefined) {
    fields.window = windows[windowIndex];
  }
  if (result !== undefined) {
    fields.result = Buffer.from(result);
  } else if (resultBase64 !== undefined) {
    fields.result = Buffer.from(resultBase64, "base64");
  }
  return fields as T;
}
