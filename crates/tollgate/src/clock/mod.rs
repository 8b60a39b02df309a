//! Time, as a gate and the embedded stores see it.

mod activity;
mod manual;

use std::time::SystemTime;

pub use manual::ManualClock;

use crate::limits::{self, Micros};

#[derive(Clone)]
pub(crate) enum Clock {
    System,
    Manual(ManualClock),
}

impl Clock {
    /// Unix time, which can step in either direction.
    pub fn wall(&self) -> Micros {
        match self {
            Clock::System => limits::unix_micros(SystemTime::now()),
            Clock::Manual(clock) => limits::unix_micros(clock.now()),
        }
    }

    /// Steady time from an arbitrary start. It counts suspend, because the store's leases do.
    pub fn elapsed(&self) -> Micros {
        match self {
            Clock::System => since_boot(),
            Clock::Manual(clock) => clock.elapsed(),
        }
    }
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn since_boot() -> Micros {
    use rustix::time::{ClockId, clock_gettime};

    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::Boottime);
    // Apple's monotonic clock counts sleep, unlike the one behind `Instant`.
    #[cfg(target_vendor = "apple")]
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * limits::SECOND + now.tv_nsec as Micros / 1_000
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn since_boot() -> Micros {
    use std::sync::LazyLock;
    use std::time::Instant;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    limits::micros(START.elapsed())
}
