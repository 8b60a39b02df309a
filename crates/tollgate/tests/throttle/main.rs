//! The process-local throttle.

mod budgets;
mod memory;
mod model;
mod slots;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// An instant, in seconds from the start of some minute.
fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}
