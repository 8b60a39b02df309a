/** Turning JavaScript's values into what the bridge takes. Every error names its field. */

import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { camelCase } from "./decode.js";
import { checked, InvalidInput } from "./errors.js";
import { DURATIONS } from "./fields.js";
import type { Failure, Pairs } from "./native.js";

/** Deeper than any field goes, so that an object which holds itself is an error. */
const DEEPEST = 8;

/** The durations that are seldom under a second, unlike a wait or a debounce. */
const LONG_DURATIONS: ReadonlySet<string> = new Set([
  ...["ttl", "leaseTtl", "maxHold", "poisonPillTimeout"],
  ...["period", "every", "retain", "due", "maxDelay"],
  ...["lasting", "max", "length", "defaultCoolDown", "maxCoolDown"],
]);

/** Makes an error that does not show the value, which may hold a password. */
export function wrongType(name: string, expected: string, value: unknown): InvalidInput {
  const isNothing = value === undefined || value === null;
  const found = isNothing ? String(value) : (Object(value).constructor?.name ?? "Object");
  return new InvalidInput(`${name}: expected ${expected}, not ${found}`);
}

export function text(value: unknown, name: string): string {
  if (typeof value !== "string") {
    throw wrongType(name, "a string", value);
  }
  // Two different halves of a pair would be stored as the same character.
  if (!value.isWellFormed()) {
    throw new InvalidInput(`${name}: it is not valid Unicode`);
  }
  return value;
}

/** Gives bytes, or a string that stands for its UTF-8, as the bridge takes them. */
export function binary(value: unknown, name: string): string | { base64: string } {
  if (types.isUint8Array(value)) {
    return { base64: Buffer.from(value).toString("base64") };
  }
  if (typeof value !== "string") {
    throw wrongType(name, "a string or bytes", value);
  }
  return value;
}

export function wholeNumber(value: unknown, name: string): number {
  if (typeof value !== "number") {
    throw wrongType(name, "an integer", value);
  }
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new InvalidInput(`${name}: expected an integer of 0 or more, not ${value}`);
  }
  return value;
}

/** Gives a `Date`, or milliseconds since 1970, as seconds since then. */
export function unixSeconds(value: unknown, name: string): number {
  if (!types.isDate(value) && typeof value !== "number") {
    throw wrongType(name, "a Date, or milliseconds since 1970", value);
  }
  return Number(value) / 1000;
}

export function optionalFunction<F>(value: F, name: string): F {
  return value === undefined ? value : requiredFunction(value, name);
}

export function requiredFunction<F>(value: F, name: string): F {
  if (typeof value !== "function") {
    throw wrongType(name, "a function", value);
  }
  return value;
}

/** Checks for named values, which an array, a `Map` or a promise does not have. */
export function record<T>(value: T, name: string): T & object {
  if (Object.prototype.toString.call(value) !== "[object Object]") {
    throw wrongType(name, "an object", value);
  }
  return value as T & object;
}

/** Fails if any options are left once the known ones have been taken. */
export function noOthers(others: object): void {
  for (const [name, value] of Object.entries(others)) {
    if (value !== undefined) {
      throw new InvalidInput(`unknown option ${JSON.stringify(name)}`);
    }
  }
}

function isoDate(value: Date, name: string): string {
  if (Number.isNaN(value.getTime())) {
    throw new InvalidInput(`${name}: it is an invalid Date`);
  }
  return value.toISOString();
}

export function inputAsText(name: string, value: unknown): string {
  if (typeof value === "string" && value.isWellFormed()) {
    return value;
  }
  if (Number.isSafeInteger(value) || typeof value === "bigint") {
    return String(value);
  }
  const place = `the input ${JSON.stringify(name)}`;
  if (value === undefined || value === null) {
    throw new InvalidInput(`${place} is missing`);
  }
  if (typeof value === "number") {
    // A larger one has lost digits, so two ids could share a key.
    throw new InvalidInput(`${place}: expected a safe integer, not ${value}`);
  }
  if (typeof value === "string") {
    return text(value, place);
  }
  if (types.isDate(value)) {
    return isoDate(value, place);
  }
  throw wrongType(place, "a string, integer or Date", value);
}

export function pairsOf(inputs: unknown): Pairs {
  const entries = Object.entries(record(inputs, "a guard's inputs"));
  return entries.map(([name, value]) => [name, inputAsText(name, value)]);
}

function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function withBothUnits(amount: number | string): string {
  return `give it a unit, as in "${amount}ms" or "${amount}s"`;
}

/** Under a second, or like 3600 and 86400: whole hours as seconds, and no round milliseconds. */
function looksLikeSeconds(value: number): boolean {
  const isWholeHours = value % 3600 === 0 && value % 1000 !== 0;
  return value > 0 && (value < 1000 || isWholeHours);
}

function duration(value: number | string, name: string, path: string): string {
  if (typeof value === "number") {
    // The same field is seconds in a policy file, and a rule that is 1,000 times too short is none.
    if (LONG_DURATIONS.has(name) && looksLikeSeconds(value)) {
      const doubt = `a number is milliseconds, but ${value} looks like seconds`;
      throw new InvalidInput(`${path}: ${doubt}; ${withBothUnits(value)}`);
    }
    return value === Infinity ? "forever" : `${Math.round(value * 1000) / 1000}ms`;
  }
  // As from an environment variable. It is seconds in a policy file, and milliseconds here.
  if (Number(value) > 0 && Number.isFinite(Number(value))) {
    throw new InvalidInput(`${path}: ${withBothUnits(value.trim())}`);
  }
  return text(value, path);
}

/** One encoding, which remembers how its fields were spelled. */
class Encoder {
  readonly spellings = new Map<string, string>();

  plain(value: unknown, name: string, path: string, depth: number): unknown {
    if (depth > DEEPEST) {
      throw new InvalidInput(`${path}: it is nested too deeply`);
    }
    if (Number.isNaN(value) || value === -Infinity) {
      throw new InvalidInput(`${path}: it cannot be ${value}`);
    }
    if (typeof value === "number" || typeof value === "string") {
      const field = camelCase(name);
      return DURATIONS.has(field) ? duration(value, field, path) : scalar(value, path);
    }
    if (Array.isArray(value)) {
      return value.map((item, at) => this.plain(item, name, `${path}[${at}]`, depth + 1));
    }
    if (Object.prototype.toString.call(value) !== "[object Object]") {
      return scalar(value, path);
    }
    const fields = Object.entries(value as object).map(([inner, field]) => {
      const innerPath = path ? `${path}.${inner}` : inner;
      const key = name === "limits" ? windowName(inner, innerPath) : this.#fieldName(inner);
      return [key, this.plain(field, inner, innerPath, depth + 1)];
    });
    return Object.fromEntries(fields);
  }

  #fieldName(name: string): string {
    const snake = snakeCase(text(name, "a field's name"));
    this.spellings.set(snake, name);
    return snake;
  }

  /** Puts the bridge's names in an error as they were written, and those that it offers too. */
  respell(message: string): string {
    const asWritten = message.replace(/\w+/g, (word) => this.spellings.get(word) ?? word);
    return asWritten.replace(/(?<=unknown field \S+ ).*/, camelCase);
  }
}

function windowName(name: string, path: string): string {
  return duration(/^\d+$/.test(name) ? Number(name) : name, "period", path);
}

function scalar(value: unknown, path: string): unknown {
  if (value === Infinity) {
    throw new InvalidInput(`${path}: it cannot be Infinity`);
  }
  if (typeof value === "string") {
    return text(value, path);
  }
  if (typeof value === "bigint") {
    return Number(value);
  }
  if (types.isDate(value)) {
    return isoDate(value, path);
  }
  if (value instanceof URL) {
    return value.protocol === "file:" ? fileURLToPath(value) : value.href;
  }
  if (typeof value === "function") {
    throw new InvalidInput(`${path}: it cannot be a function; a key is text such as "order:{id}"`);
  }
  if (typeof value === "symbol" || (typeof value === "object" && value !== null)) {
    throw wrongType(path, "plain data", value);
  }
  return value;
}

/** Gives fields as the bridge's JSON. */
export function encode(fields: object): string {
  return JSON.stringify(new Encoder().plain(fields, "", "", 0));
}

/** Hands a user's fields to the bridge, whose errors then name them as the user did. */
export function withFields<T>(fields: object, use: (json: string) => T | Failure): T {
  const encoder = new Encoder();
  const result = use(JSON.stringify(encoder.plain(fields, "", "", 0)));
  return checked(result, (message) => encoder.respell(message));
}
