//! The bridge as JavaScript objects. `src/native.ts` documents each of them.

mod convert;
mod gate;
mod idempotency;
mod permit;
mod throttle;
mod waiting;
