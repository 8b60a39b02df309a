//! Periods, and the named buckets that they cut time into.

use std::fmt;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::base::{DAY, HOUR, InvalidInput, MINUTE, Micros, SECOND, Text, invalid, limits};

/// The length of a rate limit's window, or of a period.
///
/// The named ones follow the calendar of the rule's zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Every {
    /// Each second.
    Second,
    /// Each minute.
    Minute,
    /// Each hour.
    Hour,
    /// Each day, from midnight. A day of 23 or 25 hours is still one day.
    Day,
    /// Each ISO week, from Monday.
    Week,
    /// Each calendar month.
    Month,
    /// Each calendar year.
    Year,
    /// Each span of this length, counted from the Unix epoch.
    Duration(Duration),
}

/// Stores name a period by its length, or by minus its place in this list.
const CALENDAR_PERIODS: [Every; 5] = [
    Every::Hour,
    Every::Day,
    Every::Week,
    Every::Month,
    Every::Year,
];

impl Every {
    /// The usual length, in which a month is 31 days and a year 366.
    pub fn length(self) -> Duration {
        limits::duration(self.span())
    }

    /// The usual length. Months and years count at their longest, which errs on the strict side.
    pub(crate) fn span(self) -> Micros {
        match self {
            Every::Second => SECOND,
            Every::Minute => MINUTE,
            Every::Hour => HOUR,
            Every::Day => DAY,
            Every::Week => 7 * DAY,
            Every::Month => 31 * DAY,
            Every::Year => 366 * DAY,
            Every::Duration(length) => limits::micros(length),
        }
    }

    pub(crate) fn code(self) -> i64 {
        match CALENDAR_PERIODS.iter().position(|every| *every == self) {
            Some(index) => -1 - index as i64,
            None => self.span(),
        }
    }

    pub(crate) fn from_code(code: i64) -> Every {
        match code {
            SECOND => Every::Second,
            MINUTE => Every::Minute,
            -5..=-1 => CALENDAR_PERIODS[(-1 - code) as usize],
            _ => Every::Duration(limits::duration(code)),
        }
    }
}

impl From<Duration> for Every {
    fn from(length: Duration) -> Every {
        Every::Duration(length)
    }
}

impl fmt::Display for Every {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Every::Second => "second",
            Every::Minute => "minute",
            Every::Hour => "hour",
            Every::Day => "day",
            Every::Week => "week",
            Every::Month => "month",
            Every::Year => "year",
            Every::Duration(_) => {
                return write!(f, "{:#}", jiff::SignedDuration::from_micros(self.span()));
            }
        })
    }
}

/// A calendar bucket's first instant, and the first instant after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub start: Micros,
    pub end: Micros,
}

impl Bounds {
    pub fn contains(self, instant: Micros) -> bool {
        (self.start..self.end).contains(&instant)
    }
}

/// A bucket's name and bounds.
type NamedBounds = (Text, Bounds);

/// A period in a zone.
#[derive(Debug, Clone)]
pub(crate) struct Calendar {
    every: Every,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(every: Every, zone: Option<&str>) -> Result<Calendar, InvalidInput> {
        if let Every::Duration(length) = every {
            limits::check_length("a period", length)?;
        }
        let zone = match zone {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name)
                .ok()
                .filter(|zone| !zone.is_unknown())
                .ok_or_else(|| {
                    invalid!(
                        "unknown time zone {name:?}; use an IANA name such as Europe/Paris or UTC"
                    )
                })?,
        };
        Ok(Calendar { every, zone })
    }

    /// For a length that is known to be within the limits.
    pub fn in_utc(every: Every) -> Calendar {
        let zone = TimeZone::UTC;
        Calendar { every, zone }
    }

    /// Whether buckets are whole spans from the Unix epoch, which a store can find by itself.
    pub fn is_regular(&self) -> bool {
        match self.every {
            Every::Second | Every::Minute | Every::Duration(_) => true,
            Every::Hour | Every::Day => self.zone == TimeZone::UTC,
            Every::Week | Every::Month | Every::Year => false,
        }
    }

    /// The bucket that contains `instant`.
    pub fn bucket(&self, instant: Micros) -> NamedBounds {
        // Clocks and `at` stay within 286 years of 1970, far inside the calendar's range.
        let instant = instant.clamp(-limits::FOREVER, limits::FOREVER);
        let bucket = match self.every {
            Every::Second | Every::Duration(_) => Ok(self.counted_bucket(instant)),
            Every::Minute => self.clock_bucket(instant, "%Y-%m-%dT%H-%M"),
            Every::Hour => self.clock_bucket(instant, "%Y-%m-%dT%H"),
            _ => self.date_bucket(instant),
        };
        bucket.expect("the instant is within the calendar's range")
    }

    /// The calendar in UTC whose buckets have names like this one.
    pub fn naming(name: &str) -> Option<Calendar> {
        Some(Calendar::in_utc(match name.len() {
            _ if name.starts_with('i') => Every::Second,
            4 => Every::Year,
            7 => Every::Month,
            8 => Every::Week,
            10 => Every::Day,
            13 => Every::Hour,
            16 => Every::Minute,
            _ => return None,
        }))
    }

    /// The bounds of the bucket that has this name.
    pub fn bounds_of(&self, name: &str) -> Option<Bounds> {
        let in_zone = |text: String, format| {
            let time = DateTime::strptime(format, text).ok()?;
            // An hour that comes twice has one name for each time.
            let time = self.zone.to_ambiguous_timestamp(time);
            Some([time.earlier().ok()?, time.later().ok()?].map(Timestamp::as_microsecond))
        };
        let instants = match self.every {
            Every::Second | Every::Duration(_) => {
                let index: i64 = name.strip_prefix('i')?.parse().ok()?;
                [index.checked_mul(self.every.span())?; 2]
            }
            Every::Minute => in_zone(name.get(..16)?.into(), "%Y-%m-%dT%H-%M")?,
            Every::Hour => in_zone(name.get(..13)?.into(), "%Y-%m-%dT%H")?,
            Every::Day => in_zone(format!("{name}T12"), "%Y-%m-%dT%H")?,
            Every::Week => in_zone(format!("{name}-1T12"), "%G-W%V-%uT%H")?,
            Every::Month => in_zone(format!("{name}-01T12"), "%Y-%m-%dT%H")?,
            Every::Year => in_zone(format!("{name}-01-01T12"), "%Y-%m-%dT%H")?,
        };
        let mut buckets = instants.into_iter().map(|instant| self.bucket(instant));
        buckets.find_map(|(found, bounds)| (found == name).then_some(bounds))
    }

    fn counted_bucket(&self, instant: Micros) -> NamedBounds {
        let span = self.every.span();
        let index = instant.div_euclid(span);
        let (start, end) = (index * span, (index + 1) * span);
        (
            compact_str::format_compact!("i{index}"),
            Bounds { start, end },
        )
    }

    fn clock_bucket(&self, instant: Micros, format: &str) -> Result<NamedBounds, jiff::Error> {
        let timestamp = Timestamp::from_microsecond(instant)?;
        let offset = self.zone.to_offset(timestamp);
        let span = self.every.span();
        let into_bucket = (instant + i64::from(offset.seconds()) * SECOND).rem_euclid(span);
        let mut start = instant - into_bucket;
        let mut end = start + span;

        // A zone that shifts by half an hour cuts an hour short.
        let just_after = Timestamp::from_microsecond(instant + 1)?;
        if let Some(shift) = self.zone.preceding(just_after).next() {
            start = start.max(shift.timestamp().as_microsecond());
        }
        if let Some(shift) = self.zone.following(timestamp).next() {
            end = end.min(shift.timestamp().as_microsecond());
        }

        let local = self.zone.to_datetime(timestamp);
        let mut name = local.strftime(format).to_string();
        if let AmbiguousOffset::Fold { after, .. } =
            self.zone.to_ambiguous_timestamp(local).offset()
            && after == offset
        {
            let minutes = offset.seconds().abs() / 60;
            let sign = if offset.seconds() < 0 { '-' } else { '+' };
            name += &format!("{sign}{:02}{:02}", minutes / 60, minutes % 60);
        }
        Ok((name.into(), Bounds { start, end }))
    }

    fn date_bucket(&self, instant: Micros) -> Result<NamedBounds, jiff::Error> {
        let timestamp = Timestamp::from_microsecond(instant)?;
        let today = self.zone.to_datetime(timestamp).date();
        let (mut first, length, format): (Date, Span, _) = match self.every {
            Every::Week => {
                let since_monday = today.weekday().to_monday_zero_offset();
                (today.checked_sub(since_monday.days())?, 1.week(), "%G-W%V")
            }
            Every::Month => (today.first_of_month(), 1.month(), "%Y-%m"),
            Every::Year => (today.first_of_year(), 1.year(), "%Y"),
            _ => (today, 1.day(), "%Y-%m-%d"),
        };
        // A clock put back across midnight shows yesterday again, but today has begun.
        if self.midnight(first.checked_add(length)?)? <= instant {
            first = first.checked_add(length)?;
        }
        let bounds = Bounds {
            start: self.midnight(first)?,
            end: self.midnight(first.checked_add(length)?)?,
        };
        Ok((first.strftime(format).to_string().into(), bounds))
    }

    fn midnight(&self, date: Date) -> Result<Micros, jiff::Error> {
        Ok(self.zone.to_timestamp(date.into())?.as_microsecond())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket(every: Every, zone: &str, instant: &str) -> NamedBounds {
        let instant = instant.parse::<Timestamp>().unwrap().as_microsecond();
        Calendar::new(every, Some(zone)).unwrap().bucket(instant)
    }

    #[test]
    fn buckets_have_their_documented_names() {
        let ninety_seconds = Every::Duration(Duration::from_secs(90));
        for (every, name) in [
            (Every::Second, "i1778855445"),
            (Every::Minute, "2026-05-15T14-30"),
            (Every::Hour, "2026-05-15T14"),
            (Every::Day, "2026-05-15"),
            (Every::Week, "2026-W20"),
            (Every::Month, "2026-05"),
            (Every::Year, "2026"),
            (ninety_seconds, "i19765060"),
        ] {
            assert_eq!(bucket(every, "UTC", "2026-05-15T14:30:45Z").0, name);
            assert_eq!(Every::from_code(every.code()), every);
        }
    }

    #[test]
    fn a_bucket_is_found_by_its_name_through_changes_of_the_clocks() {
        let periods = [
            Every::Second,
            Every::Minute,
            Every::Hour,
            Every::Day,
            Every::Week,
            Every::Month,
            Every::Year,
        ];
        for (zone, instant) in [
            ("UTC", "2027-01-01T00:00:00Z"),
            ("Europe/Paris", "2026-03-29T01:00:00Z"),
            ("Europe/Paris", "2026-10-25T00:30:00Z"),
            ("Europe/Paris", "2026-10-25T01:30:00Z"),
            ("Asia/Kathmandu", "2026-05-15T18:20:00Z"),
        ] {
            for every in periods {
                let (name, bounds) = bucket(every, zone, instant);
                let calendar = Calendar::new(every, Some(zone)).unwrap();
                assert_eq!(calendar.bounds_of(&name), Some(bounds), "{name} in {zone}");
                for other in ["", "i", "2026-13", "é", "i9223372036854775807"] {
                    assert_eq!(calendar.bounds_of(other), None);
                }
                let in_utc = bucket(every, "UTC", instant).0;
                assert_eq!(Calendar::naming(&in_utc).unwrap().every, every);
            }
        }
    }

    #[test]
    fn a_week_is_named_by_its_iso_year() {
        let week = |instant| bucket(Every::Week, "UTC", instant).0;
        assert_eq!(week("2027-01-01T00:00:00Z"), "2026-W53");
        assert_eq!(week("2025-12-29T00:00:00Z"), "2026-W01");
    }

    #[test]
    fn a_short_or_long_day_is_one_bucket() {
        for (instant, hours) in [("2026-03-29T12:00:00Z", 23), ("2026-10-25T12:00:00Z", 25)] {
            let (_, day) = bucket(Every::Day, "Europe/Paris", instant);
            assert_eq!(day.end - day.start, hours * HOUR);
        }
    }

    #[test]
    fn the_second_pass_of_a_repeated_time_adds_its_offset() {
        let name = |every, instant| bucket(every, "Europe/Paris", instant).0;
        assert_eq!(name(Every::Hour, "2026-10-25T00:30:00Z"), "2026-10-25T02");
        assert_eq!(
            name(Every::Hour, "2026-10-25T01:30:00Z"),
            "2026-10-25T02+0100"
        );
        assert_eq!(
            name(Every::Minute, "2026-10-25T01:30:00Z"),
            "2026-10-25T02-30+0100"
        );
    }

    #[test]
    fn buckets_tile_time_with_distinct_names_in_awkward_zones() {
        let zones = [
            ("Australia/Lord_Howe", "2026-01-01T00:00:00Z"),
            ("America/Santiago", "2026-01-01T00:00:00Z"),
            ("America/Havana", "2026-01-01T00:00:00Z"),
            ("Asia/Kathmandu", "2026-01-01T00:00:00Z"),
            ("Pacific/Apia", "2011-06-01T00:00:00Z"),
        ];
        for (zone, from) in zones {
            for every in [Every::Hour, Every::Day, Every::Week, Every::Month] {
                let calendar = Calendar::new(every, Some(zone)).unwrap();
                let mut current = bucket(every, zone, from);
                let stop = current.1.start + 366 * DAY;
                let mut names = std::collections::HashSet::new();
                while current.1.end < stop {
                    assert!(names.insert(current.0.clone()), "{zone} {current:?}");
                    assert_eq!(calendar.bucket(current.1.end - 1), current, "{zone}");
                    let next = calendar.bucket(current.1.end);
                    assert_eq!(next.1.start, current.1.end, "{zone} {next:?}");
                    current = next;
                }
            }
        }
    }
}
