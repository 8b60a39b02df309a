//! The input limits, which are the same on every store.
//!
//! They keep every sum that the rules form below 2^53, so that Lua's doubles stay exact.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::base::{InvalidInput, invalid};

/// A short string: most keys and all ids fit without an allocation.
pub(crate) type Text = compact_str::CompactString;

/// An instant or a length in microseconds, the tick of every store.
pub(crate) type Micros = i64;

pub(crate) const MILLISECOND: Micros = 1_000;
pub(crate) const SECOND: Micros = 1_000 * MILLISECOND;
pub(crate) const MINUTE: Micros = 60 * SECOND;
pub(crate) const HOUR: Micros = 60 * MINUTE;
pub(crate) const DAY: Micros = 24 * HOUR;

/// An instant that never comes.
pub(crate) const FOREVER: Micros = 9_000_000_000_000_000;

pub(crate) const MAX_KEY_BYTES: usize = 1_024;
pub(crate) const MAX_COUNT: i64 = 1_000_000_000_000_000;
pub(crate) const MAX_LENGTH: Micros = 3_653 * DAY;
pub(crate) const MAX_RULES: usize = 32;
pub(crate) const MAX_WINDOWS: usize = 16;
pub(crate) const MAX_HISTORY: u64 = 1_000;
pub(crate) const MAX_HEAD_START: Micros = DAY;
pub(crate) const MAX_RESULT_BYTES: usize = 64 * 1_024;

#[inline]
pub(crate) fn is_key(key: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.as_bytes().contains(&0)
}

/// Checks a key, or another name that is stored like one.
pub(crate) fn check_key(what: &str, key: &str) -> Result<(), InvalidInput> {
    let fault = match key.len() {
        _ if is_key(key) => return Ok(()),
        0 => "is empty".to_owned(),
        1..=MAX_KEY_BYTES => "contains a NUL character".to_owned(),
        length => format!("is {length} bytes long"),
    };
    Err(invalid!(
        "{what} {fault}; it must be 1 to 1,024 bytes of UTF-8 without NUL"
    ))
}

pub(crate) fn check_count(what: &str, count: u64) -> Result<i64, InvalidInput> {
    i64::try_from(count)
        .ok()
        .filter(|count| *count <= MAX_COUNT)
        .ok_or_else(|| invalid!("{what} is {count}; it must be at most 10^15"))
}

/// Checks a count for which zero has no meaning.
pub(crate) fn check_positive(what: &str, count: u64) -> Result<i64, InvalidInput> {
    if count == 0 {
        return Err(invalid!("{what} is 0; it must be at least 1"));
    }
    check_count(what, count)
}

pub(crate) fn check_length(what: &str, length: Duration) -> Result<Micros, InvalidInput> {
    let ticks = micros(length);
    if (MILLISECOND..=MAX_LENGTH).contains(&ticks) {
        return Ok(ticks);
    }
    Err(invalid!(
        "{what} is {length:?}; it must be from 1 ms to 10 years"
    ))
}

/// Checks a length that may be zero.
pub(crate) fn check_delay(what: &str, delay: Duration) -> Result<Micros, InvalidInput> {
    let ticks = micros(delay);
    if ticks <= MAX_LENGTH {
        return Ok(ticks);
    }
    Err(invalid!("{what} is {delay:?}; it must be at most 10 years"))
}

pub(crate) fn check_priority(head_start: Duration) -> Result<Micros, InvalidInput> {
    let ticks = micros(head_start);
    if ticks <= MAX_HEAD_START {
        return Ok(ticks);
    }
    Err(invalid!(
        "priority is {head_start:?}; it is a head start of at most a day"
    ))
}

/// Anything too long to count is [`FOREVER`].
pub(crate) fn micros(length: Duration) -> Micros {
    length.as_micros().min(FOREVER as u128) as Micros
}

/// A negative length is zero.
pub(crate) fn duration(ticks: Micros) -> Duration {
    Duration::from_micros(ticks.max(0) as u64)
}

pub(crate) fn unix_micros(time: SystemTime) -> Micros {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => micros(since),
        Err(before) => -micros(before.duration()),
    }
}

pub(crate) fn system_time(unix: Micros) -> SystemTime {
    if unix < 0 {
        UNIX_EPOCH - Duration::from_micros(unix.unsigned_abs())
    } else {
        UNIX_EPOCH + duration(unix)
    }
}
