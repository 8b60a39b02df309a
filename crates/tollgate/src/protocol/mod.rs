//! What a gate asks of a store, and what the store answers.
//!
//! Every step is atomic, and safe to send again after a lost reply.

mod answer;
mod rule;
mod step;

pub(crate) use answer::*;
pub(crate) use rule::*;
pub(crate) use step::*;
