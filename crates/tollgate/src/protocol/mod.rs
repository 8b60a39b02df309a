//! What a gate asks of a store, and what the store answers.
//!
//! Every step is atomic, and safe to send again after a lost reply.

mod answer;
mod caller;
pub(crate) mod control;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod footprint;
mod granted;
mod history;
mod kind;
mod once;
mod patience;
mod plan;
mod rule;
mod step;
mod ticket;

pub(crate) use answer::*;
pub(crate) use caller::*;
pub(crate) use control::*;
pub(crate) use granted::*;
pub use history::*;
pub(crate) use kind::*;
pub(crate) use once::*;
pub(crate) use patience::*;
pub(crate) use plan::*;
pub(crate) use rule::*;
pub(crate) use step::*;
pub(crate) use ticket::*;
