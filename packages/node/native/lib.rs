//! The bridge as JavaScript objects. `src/native.ts` documents each of them.

// In a test build napi registers nothing, so all of it would be unused.
#![cfg(not(test))]

mod convert;
mod gate;
mod idempotency;
mod permit;
mod throttle;
mod waiting;
