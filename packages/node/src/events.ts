/** The gate's events, for a logger and for the diagnostics channel `tollgate`. */

import { channel } from "node:diagnostics_channel";
import { requiredFunction } from "./encode.js";
import { InvalidInput } from "./errors.js";
import { native } from "./native.js";

const LEVELS = ["debug", "info", "warn", "error"] as const;

export type LogLevel = (typeof LEVELS)[number];

/** The console is one, and so are pino's and winston's. */
export type Logger = Record<LogLevel, (line: string) => unknown>;

/** What the diagnostics channel `tollgate` is given. */
export interface GateEvent {
  level: LogLevel;
  message: string;
  fields: Record<string, string | number | boolean>;
  at: Date;
}

interface EventData extends Omit<GateEvent, "level" | "at"> {
  level: string;
  line: string;
  at: number;
}

const events = channel("tollgate");
let logger: Logger = console;
let lowest = LEVELS.indexOf("warn");

/**
 * Sends the gate's events of this level and above to a logger, in place of the console's warnings.
 *
 * At `debug` there is one for each verdict and ending.
 */
export function setLogger(replacement: Logger, level: LogLevel = "info"): void {
  if (!LEVELS.includes(level)) {
    throw new InvalidInput(`level: expected one of ${LEVELS.join(", ")}`);
  }
  for (const each of LEVELS) {
    requiredFunction(replacement?.[each], `the logger's ${each}`);
  }
  logger = replacement;
  lowest = LEVELS.indexOf(level);
  native.wantDebug(level === "debug");
}

export function log(level: LogLevel, line: string): void {
  if (LEVELS.indexOf(level) >= lowest) {
    logger[level](`tollgate: ${line}`);
  }
}

function publish(json: string): void {
  for (const { level: name, line, message, fields, at } of JSON.parse(json) as EventData[]) {
    const level = LEVELS.find((each) => each === name.toLowerCase()) ?? "debug";
    events.publish({ level, message, fields, at: new Date(at * 1000) } satisfies GateEvent);
    log(level, line);
  }
}

/** Logs what the native module has kept. */
export function logEvents(): void {
  const json = native.takeEvents();
  if (json !== null) {
    // Apart from the caller, which a logger's error must not rob of a permit.
    queueMicrotask(() => publish(json));
  }
}

/** For the exit, after which nothing that is queued runs. */
export function logEventsNow(): void {
  publish(native.takeEvents() ?? "[]");
}
