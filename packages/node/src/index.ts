/**
 * Answers "may this work run now?", for a process or a fleet.
 *
 * A guard combines locks, semaphores, rate limits, once-per-period and strict ordering. A gate
 * admits a call of it all or nothing, in memory or on SQLite, Redis or PostgreSQL.
 *
 * `tollgate/bullmq` guards jobs, `tollgate/express` routes and `tollgate/fetch` outgoing requests.
 */

export type { CallOptions } from "./call.js";
export { ManualClock } from "./clock.js";
export {
  BudgetExceeded,
  CapacityExceeded,
  InvalidInput,
  LeaseLost,
  Objection,
  Refused,
  Rejected,
  Retry,
  Skipped,
  StoreError,
  TollgateError,
} from "./errors.js";
export { type GateEvent, type Logger, type LogLevel, setLogger } from "./events.js";
export type {
  Algorithm,
  Count,
  Duration,
  GuardFields,
  Input,
  Inputs,
  Latest,
  Lock,
  Once,
  OrderedLock,
  Period,
  RateLimit,
  RateLimitSettings,
  RuleKind,
  Semaphore,
  SemaphoreSettings,
} from "./fields.js";
export { Gate, type GateOptions } from "./gate.js";
export { Guard, type Outcome } from "./guard.js";
export type { ControlOptions, Target } from "./operator.js";
export { Permit, type Work } from "./permit.js";
export type * from "./results.js";
export type * from "./status.js";
export { type Cap, Slot, Throttle } from "./throttle.js";
export { type PausedFields, readPaused, readTicket, type TicketFields } from "./tokens.js";
