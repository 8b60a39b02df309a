//! Answers "may this work run now?".

#[cfg(doctest)]
mod doctests;
mod throttle;

pub use throttle::{BudgetExceeded, CapacityExceeded, Slot, Throttle, Throttled};
