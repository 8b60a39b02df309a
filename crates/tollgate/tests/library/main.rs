//! The public API, as a program outside the crate uses it.

mod blocking;
mod errors;
mod guards;
mod guards_from_data;
mod running;
mod runtimes;
mod short_cut;
mod telemetry;
mod tokens;
mod traits;
