//! Minutes since the Unix epoch.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::base::{Clock, MINUTE};

const SECONDS_PER_MINUTE: i64 = 60;
const NANOS_PER_MINUTE: i128 = 60_000_000_000;

/// The minute at the kernel's last tick. The precise clock would cost more than the whole charge.
#[inline]
pub(super) fn coarse_minute() -> i64 {
    Clock::System.rough_wall().start.div_euclid(MINUTE)
}

pub(super) fn minute_of(at: SystemTime) -> i64 {
    match at.duration_since(UNIX_EPOCH) {
        Ok(since) => (since.as_secs() / SECONDS_PER_MINUTE.unsigned_abs()) as i64,
        Err(_) => unix_nanos(at).div_euclid(NANOS_PER_MINUTE) as i64,
    }
}

/// Never zero, even if the minute has ended meanwhile.
pub(super) fn until_end_of(minute: i64, now: SystemTime) -> Duration {
    let end = (i128::from(minute) + 1) * NANOS_PER_MINUTE;
    let left = (end - unix_nanos(now)).clamp(1, 2 * NANOS_PER_MINUTE);
    Duration::from_nanos(left as u64)
}

fn unix_nanos(at: SystemTime) -> i128 {
    match at.duration_since(UNIX_EPOCH) {
        Ok(since) => since.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}
