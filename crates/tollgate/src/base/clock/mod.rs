//! Time, as a gate and the embedded stores see it.

mod activity;
mod manual;
mod tokio_time;

use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

pub use manual::ManualClock;
pub(crate) use tokio_time::TokioTime;

use crate::base::{Bounds, Micros, limits};

#[derive(Clone)]
pub(crate) enum Clock {
    System,
    Manual(ManualClock),
    Hosted(Arc<dyn Host>),
}

pub(crate) type Task = Pin<Box<dyn Future<Output = ()> + Send>>;
pub(crate) type Alarm = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// A scheduler with a time of its own, which runs a gate's tasks in place of the gate's thread.
pub(crate) trait Host: Send + Sync {
    fn wall(&self) -> Micros;
    fn elapsed(&self) -> Micros;
    fn sleep_until(&self, elapsed: Micros) -> Alarm;
    fn spawn(&self, task: Task);
}

impl Clock {
    /// Unix time, which can step in either direction.
    pub fn wall(&self) -> Micros {
        match self {
            Clock::System => limits::unix_micros(SystemTime::now()),
            Clock::Manual(clock) => limits::unix_micros(clock.now()),
            Clock::Hosted(host) => host.wall(),
        }
    }

    /// A span that contains Unix time, at a fraction of the cost of reading that.
    #[inline]
    pub fn rough_wall(&self) -> Bounds {
        #[cfg(target_os = "linux")]
        if let Clock::System = self {
            // The coarse clock lags by one kernel tick, which is 10 ms at most.
            let start = read(rustix::time::ClockId::RealtimeCoarse);
            let end = start + 20 * limits::MILLISECOND;
            return Bounds { start, end };
        }
        let start = self.wall();
        Bounds { start, end: start }
    }

    /// Steady time from an arbitrary start. It counts suspend, because the store's leases do.
    pub fn elapsed(&self) -> Micros {
        match self {
            Clock::System => since_boot(),
            Clock::Manual(clock) => clock.elapsed(),
            Clock::Hosted(host) => host.elapsed(),
        }
    }
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn since_boot() -> Micros {
    #[cfg(target_os = "linux")]
    let clock = rustix::time::ClockId::Boottime;
    // Apple's monotonic clock counts sleep, unlike the one behind `Instant`.
    #[cfg(target_vendor = "apple")]
    let clock = rustix::time::ClockId::Monotonic;
    read(clock)
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
#[inline]
fn read(clock: rustix::time::ClockId) -> Micros {
    let now = rustix::time::clock_gettime(clock);
    now.tv_sec * limits::SECOND + now.tv_nsec as Micros / 1_000
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn since_boot() -> Micros {
    use std::sync::LazyLock;
    use std::time::Instant;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    limits::micros(START.elapsed())
}
