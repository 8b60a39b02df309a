//! The public API, as a program outside the crate uses it.

mod guards;
mod runtimes;
mod short_cut;
mod telemetry;
mod tokens;
mod traits;
