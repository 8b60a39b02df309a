/** Middleware for Express, Connect or a plain `node:http` server. */

export { type GuardOptions, guardMiddleware } from "./guard.js";
export { type IdempotencyOptions, idempotencyMiddleware } from "./idempotency.js";
export { errorHandler, type Middleware, permitOf } from "./protocol.js";
