/**
 * The types of a guard's fields, which are those of the policy file in camel case.
 *
 * `{name}` in a key, a limit, a weight, a cost or a period's `at` stands for an input of the call.
 */

/**
 * Milliseconds, or text such as `"5m"`. A wait may be `"forever"` or `Infinity`.
 *
 * A `ttl`, `period`, `retain` or the like refuses a number that looks like seconds, such as 60.
 */
export type Duration = number | string;

/**
 * Every field and argument that is a `Duration`, since the bridge takes a number as seconds.
 *
 * A test compares it with the types.
 */
export const DURATIONS: ReadonlySet<string> = new Set([
  ...["ttl", "leaseTtl", "wait", "period", "every", "retain", "due", "poisonPillTimeout"],
  ...["debounce", "maxDelay", "maxHold", "priority", "storeTimeout"],
  ...["length", "delay", "lasting", "max", "advance", "jump"],
  ...["snooze", "waitInPlace", "backOff", "defaultCoolDown", "maxCoolDown"],
]);

/** A number, text such as `"10k"`, or an input such as `"{tokens}"`. */
export type Count = number | string;

/** A value that has one spelling, and so gives the same key in every process. */
export type Input = string | number | bigint | Date;
/** An object whose every property is an input. An interface can be one too. */
export type Inputs<Shape = Record<string, Input>> = { readonly [Name in keyof Shape]: Input };

export type RuleKind =
  "lock" | "semaphore" | "rate_limit" | "period" | "ordered_lock" | "once" | "latest";

export type Algorithm = "fixed" | "sliding" | "paced";

/** One holder for each key, or any number of shared ones. */
export interface Lock {
  key: string;
  ttl?: Duration;
  autoExtend?: boolean;
  shared?: boolean;
  wait?: Duration;
}

/** Holders whose weights add up to at most the `limit`. */
export interface SemaphoreSettings {
  limit?: Count;
  ttl?: Duration;
  autoExtend?: boolean;
  wait?: Duration;
  observe?: boolean;
}

/** A `key` with a limit of its own, or the `name` of a registered semaphore. */
export interface Semaphore extends SemaphoreSettings {
  key?: string;
  name?: string;
  weight?: Count;
}

/** A rate's windows: `limits` such as `"3/s, 100/min"`, or one `limit` and `period`. */
export interface RateLimitSettings {
  limits?: string | Readonly<Record<string, Count>>;
  limit?: Count;
  period?: Duration;
  algorithm?: Algorithm;
  burst?: number;
  zone?: string;
  wait?: Duration;
  observe?: boolean;
}

/** A `key` with windows of its own, or the `name` of a registered limit. */
export interface RateLimit extends RateLimitSettings {
  key?: string;
  name?: string;
  cost?: Count;
}

/** At most one success for each key and bucket, such as a `"day"`. */
export interface Period {
  key: string;
  every: Duration;
  zone?: string;
  at?: string | Date;
  retain?: Duration;
  due?: Duration;
  leaseTtl?: Duration;
  wait?: Duration;
}

/** Work runs in the order in which its tickets were issued. */
export interface OrderedLock {
  key: string;
  strict?: boolean;
  halt?: boolean;
  poisonPillTimeout?: Duration;
  ttl?: Duration;
  leaseTtl?: Duration;
  wait?: Duration;
}

/** After a success, the key is skipped for as long as that is retained. */
export interface Once {
  key: string;
  retain: Duration;
  leaseTtl?: Duration;
  wait?: Duration;
}

/** Only a key's newest request runs, and one at a time. */
export interface Latest {
  key: string;
  debounce?: Duration;
  maxDelay?: Duration;
  stopOlder?: boolean;
  ttl?: Duration;
  leaseTtl?: Duration;
  wait?: Duration;
}

type OneOrMore<T> = T | readonly T[];

/** What `Gate.guard` takes. One that is undefined is left out. */
export interface GuardFields {
  lock?: OneOrMore<string | Lock>;
  semaphore?: OneOrMore<string | Semaphore>;
  rateLimit?: OneOrMore<string | RateLimit>;
  period?: Period;
  orderedLock?: string | OrderedLock;
  once?: Once;
  latest?: string | Latest;
  extends?: string;
  without?: OneOrMore<RuleKind>;
  onLost?: "stop" | "continue";
  onStoreError?: "deny" | "allow";
  maxHold?: Duration;
  priority?: Duration;
  /** Units of its fixed-window rates that the gate may charge ahead, and hand out from memory. */
  prefetch?: number;
  history?: number;
}
