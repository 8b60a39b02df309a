//! What a gate asks of a store, and what the store answers.
//!
//! Every step is atomic, and safe to send again after a lost reply.

mod answer;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod footprint;
mod granted;
mod kind;
mod plan;
mod rule;
mod step;

pub(crate) use answer::*;
pub(crate) use granted::*;
pub(crate) use kind::*;
pub(crate) use plan::*;
pub(crate) use rule::*;
pub(crate) use step::*;
