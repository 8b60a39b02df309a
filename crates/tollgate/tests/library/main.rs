//! The public API, as a program outside the crate uses it.

mod guards;
mod runtimes;
mod telemetry;
mod tokens;
