//! Compiles and runs the Rust examples of the manual.

#[doc = include_str!("../../../docs/throttle.md")]
mod throttle {}
