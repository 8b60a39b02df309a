//! A clock that moves only when it is told to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::activity::{self, Activity};
use crate::base::{FOREVER, Micros, debug_fields, limits};

/// A clock for tests, for [`Gate::memory_with_clock`](crate::Gate::memory_with_clock).
///
/// It drives the store, the gate's renewals and every wait. Clones share one time.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use tollgate::{Every, Guard, ManualClock, RateLimit, blocking::Gate};
///
/// let clock = ManualClock::new(SystemTime::UNIX_EPOCH);
/// let gate = Gate::memory_with_clock(&clock);
/// let hourly = Guard::builder("report")
///     .with_rate_limit(RateLimit::new(1, Every::Hour), |_| "report")
///     .build()?;
///
/// assert!(gate.call(&hourly, &()).acquire().is_ok());
/// assert!(gate.call(&hourly, &()).acquire().is_err());
/// clock.advance(Duration::from_secs(3_600));
/// assert!(gate.call(&hourly, &()).acquire().is_ok());
/// # Ok::<(), tollgate::Error>(())
/// ```
#[derive(Clone)]
pub struct ManualClock {
    time: Arc<Mutex<Time>>,
    activity: Arc<Activity>,
}

struct Time {
    elapsed: Micros,
    /// Unix time when `elapsed` was 0.
    origin: Micros,
    alarms: BTreeMap<(Micros, u64), oneshot::Sender<()>>,
    alarms_set: u64,
}

impl ManualClock {
    /// A clock that stands at `now`.
    pub fn new(now: SystemTime) -> ManualClock {
        let time = Time {
            elapsed: 0,
            origin: limits::unix_micros(now),
            alarms: BTreeMap::new(),
            alarms_set: 0,
        };
        ManualClock {
            time: Arc::new(Mutex::new(time)),
            activity: Arc::default(),
        }
    }

    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        let time = self.time.lock();
        limits::system_time(time.origin + time.elapsed)
    }

    /// Lets time pass. Leases are renewed and waits end on the way, each at its own instant.
    ///
    /// It returns once the gate has done all that is due, so a zero step waits for it to settle.
    /// A call counts from when its future is first polled.
    pub fn advance(&self, by: Duration) {
        self.activity.wait_until_idle();
        let target = self.target(by);
        loop {
            let mut time = self.time.lock();
            let alarm = time.alarms.first_entry();
            let Some(alarm) = alarm.filter(|alarm| alarm.key().0 <= target) else {
                time.elapsed = time.elapsed.max(target);
                return;
            };
            let ((at, _), ring) = alarm.remove_entry();
            time.elapsed = time.elapsed.max(at);
            drop(time);
            if ring.send(()).is_ok() {
                self.activity.wait_until_idle();
            }
        }
    }

    /// Lets time pass as if the process were frozen: nothing is renewed, so leases can be lost.
    pub fn jump(&self, by: Duration) {
        self.activity.wait_until_idle();
        let target = self.target(by);
        self.time.lock().elapsed = target;
        self.advance(Duration::ZERO);
    }

    /// Changes the date, in either direction, with no time passing.
    pub fn set(&self, now: SystemTime) {
        self.activity.wait_until_idle();
        let mut time = self.time.lock();
        time.origin = limits::unix_micros(now) - time.elapsed;
    }

    fn target(&self, by: Duration) -> Micros {
        (self.elapsed() + limits::micros(by)).min(FOREVER - 1)
    }

    pub(crate) fn elapsed(&self) -> Micros {
        self.time.lock().elapsed
    }

    pub(crate) async fn sleep_until(&self, at: Micros) {
        let (ring, rung) = oneshot::channel();
        let key = {
            let mut time = self.time.lock();
            if at <= time.elapsed {
                return;
            }
            time.alarms_set += 1;
            let key = (at, time.alarms_set);
            time.alarms.insert(key, ring);
            key
        };
        // The alarm is dropped after the lock, since that can wake a task.
        let unset = |key| self.time.lock().alarms.remove(&key);
        let _if_cancelled = scopeguard::guard(key, |key| drop(unset(key)));
        // The sender lives in this clock until it rings.
        let _ = rung.await;
    }

    /// Makes [`ManualClock::advance`] wait for `task` whenever it can run.
    pub(crate) fn track(&self, task: super::Task) -> impl Future<Output = ()> + use<> {
        activity::track(self.activity.clone(), task)
    }

    /// Makes [`ManualClock::advance`] wait for a step that a real store is carrying out.
    #[cfg(test)]
    pub(crate) fn busy(&self) -> activity::Busy {
        self.activity.busy()
    }
}

debug_fields! { ManualClock, |it| now = it.now() }
