/** Middleware for Express, Connect or a plain `node:http` server. */

export type { InputsOf } from "../http.js";
export { type GuardOptions, guardMiddleware } from "./guard.js";
export { type Caller, type IdempotencyOptions, idempotencyMiddleware } from "./idempotency.js";
export { errorHandler, type Middleware, permitOf } from "./protocol.js";
