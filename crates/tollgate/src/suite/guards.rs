//! Short ways to write the guards and times that behaviours use.

use std::time::{Duration, SystemTime};

use crate::*;

pub(super) const TICK: Duration = Duration::from_micros(1);
pub(super) const DAY: u64 = 86_400;

pub(super) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// How many seeds a random behaviour tries.
pub(super) fn seeds() -> u64 {
    std::env::var("TOLLGATE_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap())
}

pub(super) fn instant(text: &str) -> SystemTime {
    let timestamp: jiff::Timestamp = text.parse().unwrap();
    crate::base::limits::system_time(timestamp.as_microsecond())
}

/// Settings that can be a guard's rule on a constant key.
pub(super) trait Settings: Sized {
    fn add(self, builder: GuardBuilder<()>, key: String) -> GuardBuilder<()>;

    /// A guard of this rule alone.
    fn on(self, key: &str) -> Guard {
        let builder = Guard::builder("test");
        self.add(builder, key.into()).build().unwrap()
    }
}

macro_rules! settings {
    ($($type:ty => $method:ident),*) => {$(
        impl Settings for $type {
            fn add(self, builder: GuardBuilder<()>, key: String) -> GuardBuilder<()> {
                builder.$method(self, move |_| key.clone())
            }
        }
    )*};
}

settings!(
    Lock => with_lock,
    Semaphore => with_semaphore,
    RateLimit => with_rate_limit,
    Period => with_period,
    OrderedLock => with_ordered_lock,
    Once => with_once,
    Latest => with_latest
);

impl Guard {
    /// This guard with one more rule.
    pub(super) fn and(&self, rule: impl Settings, key: &str) -> Guard {
        rule.add(self.child(), key.into()).build().unwrap()
    }

    pub(super) fn child(&self) -> GuardBuilder<()> {
        Guard::builder("test").extends(self)
    }
}

pub(super) fn lock(key: &str) -> Guard {
    Lock::new().on(key)
}

pub(super) fn per_minute(limit: u64) -> RateLimit {
    RateLimit::new(limit, Every::Minute)
}

pub(super) fn daily() -> Period {
    Period::new(Every::Day)
}
