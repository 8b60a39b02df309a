//! Durations, periods and dates.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;

use super::{quote, suggest, unreadable};
use crate::base::{Every, InvalidInput, limits};

const SECOND: u128 = 1_000_000_000;
const DAY: u128 = 86_400 * SECOND;

/// Each unit's nanoseconds and spellings, of which the first is suggested for a typo.
const UNITS: [(u128, &str); 8] = [
    (1000, "microseconds|microsecond|us|µs"),
    (1_000_000, "milliseconds|millisecond|millis|msecs|msec|ms"),
    (SECOND, "seconds|second|secs|sec|s"),
    (60 * SECOND, "minutes|minute|mins|min|m"),
    (3600 * SECOND, "hours|hour|hrs|hr|h"),
    (DAY, "days|day|d"),
    (7 * DAY, "weeks|week|wks|wk|w"),
    (365 * DAY, "years|year|yrs|yr|y"),
];

const CALENDAR: [(Every, &str); 7] = [
    (Every::Second, "second|seconds|s|sec|secs"),
    (Every::Minute, "minute|minutes|m|min|mins"),
    (Every::Hour, "hour|hours|h|hr|hourly"),
    (Every::Day, "day|days|d|daily"),
    (Every::Week, "week|weeks|w|wk|weekly"),
    (
        Every::Month,
        "month|months|mo|mon|monthly|1 month|1month|1mo",
    ),
    (Every::Year, "year|years|y|yr|yearly|annually"),
];

const AMBIGUOUS_M: &str = "\"M\" could be minutes or months, so write \"min\" or \"month\"";

/// Reads a duration: `90`, `1.5h`, `1h 30m`, `2 Minutes`, `1:30:00` or `PT90S`.
///
/// A bare number is seconds, a day is 24 hours and a year is 365 days.
///
/// # Errors
///
/// If the text is anything else, or is negative, or is in months, which have no fixed length.
pub fn duration(text: &str) -> Result<Duration, InvalidInput> {
    read_duration(text.trim()).map_err(|reason| unreadable(text, "a duration", reason))
}

/// Reads how long to wait: a [`duration`], or `forever`, which is [`Duration::MAX`].
///
/// # Errors
///
/// If the text is neither.
pub fn wait(text: &str) -> Result<Duration, InvalidInput> {
    if text.trim().eq_ignore_ascii_case("forever") {
        return Ok(Duration::MAX);
    }
    read_duration(text.trim())
        .map_err(|reason| unreadable(text, "a duration or \"forever\"", reason))
}

fn read_duration(text: &str) -> Result<Duration, String> {
    super::check_size(text)?;
    if text.starts_with(['-', '−']) {
        return Err("it cannot be negative".to_owned());
    }
    if text.contains(':') || text.starts_with("PT") {
        let signed: Option<jiff::SignedDuration> = text.parse().ok();
        return signed
            .and_then(|signed| signed.try_into().ok())
            .ok_or_else(|| "write hours:minutes:seconds, or units as in 1h 30m".to_owned());
    }

    let mut nanos: u128 = 0;
    let mut rest = text;
    loop {
        let is_first = rest.len() == text.len();
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after.trim_start(), char::is_alphabetic);
        let stands_alone = is_first && after.is_empty();
        let unit_nanos = match unit {
            _ if number.is_empty() => return Err("write it like 90s, 1.5h or 1h 30m".to_owned()),
            "" if stands_alone => SECOND,
            "" if after.starts_with(',') => {
                return Err("write a number without a comma, as in 1.5h or 1500s".to_owned());
            }
            "" => return Err(format!("{number} needs a unit, such as s, m or h")),
            "M" if stands_alone => return Err(AMBIGUOUS_M.to_owned()),
            _ => nanos_of_unit(unit)?,
        };
        nanos = nanos.saturating_add(scale(number, unit_nanos)?);

        if after.is_empty() {
            let seconds = u32::try_from(nanos / SECOND).map_err(|_| "it is too long")?;
            return Ok(Duration::new(seconds.into(), (nanos % SECOND) as u32));
        }
        rest = after.trim_start_matches(',').trim_start();
        rest = rest.strip_prefix("and ").unwrap_or(rest).trim_start();
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn nanos_of_unit(unit: &str) -> Result<u128, String> {
    look_up(&UNITS, unit).map_err(|advice| match look_up(&CALENDAR, unit) {
        Ok(Every::Month) => "months differ in length, so give it in days".to_owned(),
        _ => format!("unknown unit {}; {advice}", quote(unit)),
    })
}

/// The error suggests a spelling.
fn look_up<T: Copy>(table: &[(T, &'static str)], word: &str) -> Result<T, String> {
    let lower = word.to_lowercase();
    let has_word = |names: &str| names.split('|').any(|name| name == lower);
    let found = table.iter().find(|(_, names)| has_word(names));
    let usual = table.iter().flat_map(|(_, names)| names.split('|').next());
    found.map(|row| row.0).ok_or_else(|| suggest(word, usual))
}

/// Multiplies a decimal by a unit in integers, so that `0.3s` is exactly 300 ms.
fn scale(number: &str, unit_nanos: u128) -> Result<u128, String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || number == "." {
        return Err(format!("{} is not a number", quote(number)));
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let digits: Option<u128> = format!("{whole}{fraction}").parse().ok();
    digits
        .and_then(|digits| digits.checked_mul(unit_nanos))
        .map(|nanos| nanos / 10_u128.pow(fraction.len() as u32))
        .ok_or_else(|| "it is too long".to_owned())
}

/// Reads a calendar period (`day`, `Daily`, `min`) or a [`duration`] (`30s`, `90`).
impl FromStr for Every {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let invalid = |reason: String| unreadable(text, "a period", reason);
        let word = text.trim();
        if word == "M" {
            return Err(invalid(AMBIGUOUS_M.to_owned()));
        }
        match look_up(&CALENDAR, word) {
            Ok(every) => Ok(every),
            Err(advice) if word.chars().all(char::is_alphabetic) => Err(invalid(advice)),
            Err(_) => read_duration(word).map(Every::from).map_err(invalid),
        }
    }
}

/// Reads a date or a time: `2026-05`, `2026-05-15`, `2026-05-15 14:30` or `2026-05-15T14:30:00Z`.
///
/// One without an offset is read in the IANA time zone `zone`, and a day or a month stands for its
/// start.
///
/// # Errors
///
/// If the zone is unknown or the text is anything else. `05/06/2026` is refused, since people
/// disagree on its month.
pub fn instant(text: &str, zone: &str) -> Result<SystemTime, InvalidInput> {
    let invalid = |reason: String| unreadable(text, "a date", reason);
    let zone = TimeZone::get(zone)
        .map_err(|_| unreadable(zone, "a time zone", "write it like Europe/Paris"))?;
    let trimmed = text.trim();
    super::check_size(trimmed).map_err(|reason| invalid(reason.to_owned()))?;
    if let Ok(timestamp) = trimmed.parse::<jiff::Timestamp>() {
        return Ok(limits::system_time(timestamp.as_microsecond()));
    }
    let is_month = trimmed.len() == "2026-05".len() && trimmed.contains('-');
    let whole = match is_month {
        true => format!("{trimmed}-01"),
        false => trimmed.to_owned(),
    };
    let civil: jiff::civil::DateTime = whole.parse().map_err(|_| {
        invalid("expected a real one, written like 2026-05-15 or 2026-05-15T14:30".to_owned())
    })?;
    let timestamp = zone
        .to_timestamp(civil)
        .map_err(|error| invalid(error.to_string()))?;
    Ok(limits::system_time(timestamp.as_microsecond()))
}
