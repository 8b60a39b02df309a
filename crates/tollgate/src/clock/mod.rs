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
    #[cfg(test)]
    Simulated(crate::simulation::Process),
}

impl Clock {
    /// Unix time, which can step in either direction.
    pub fn wall(&self) -> Micros {
        match self {
            Clock::System => limits::unix_micros(SystemTime::now()),
            Clock::Manual(clock) => limits::unix_micros(clock.now()),
            #[cfg(test)]
            Clock::Simulated(process) => process.wall(),
        }
    }

    /// An instant just before Unix time and one just after, at a fraction of its cost.
    #[inline]
    pub fn wall_bounds(&self) -> (Micros, Micros) {
        #[cfg(target_os = "linux")]
        if let Clock::System = self {
            // The coarse clock lags by one kernel tick, which is 10 ms at most.
            let coarse = read(rustix::time::ClockId::RealtimeCoarse);
            return (coarse, coarse + 20 * limits::MILLISECOND);
        }
        let now = self.wall();
        (now, now)
    }

    /// Steady time from an arbitrary start. It counts suspend, because the store's leases do.
    pub fn elapsed(&self) -> Micros {
        match self {
            Clock::System => since_boot(),
            Clock::Manual(clock) => clock.elapsed(),
            #[cfg(test)]
            Clock::Simulated(process) => process.elapsed(),
        }
    }
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn read(clock: rustix::time::ClockId) -> Micros {
    let now = rustix::time::clock_gettime(clock);
    now.tv_sec * limits::SECOND + now.tv_nsec as Micros / 1_000
}

#[cfg(target_os = "linux")]
fn since_boot() -> Micros {
    read(rustix::time::ClockId::Boottime)
}

/// Apple's monotonic clock counts sleep, unlike the one behind `Instant`.
#[cfg(target_vendor = "apple")]
fn since_boot() -> Micros {
    read(rustix::time::ClockId::Monotonic)
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn since_boot() -> Micros {
    use std::sync::LazyLock;
    use std::time::Instant;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    limits::micros(START.elapsed())
}
