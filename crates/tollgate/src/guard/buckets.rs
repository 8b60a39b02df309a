//! Going back through a period's buckets, to tell which have had no success.

use std::time::SystemTime;

use super::Period;
use crate::base::{Calendar, Micros, limits, system_time};

#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct BucketSpan {
    pub name: String,
    pub start: SystemTime,
    pub end: SystemTime,
    calendar: Calendar,
}

impl BucketSpan {
    fn containing(calendar: Calendar, instant: Micros) -> BucketSpan {
        let (name, bounds) = calendar.bucket(instant);
        BucketSpan {
            name: name.into(),
            start: system_time(bounds.start),
            end: system_time(bounds.end),
            calendar,
        }
    }

    /// The period's bucket at an instant.
    pub fn at(period: &Period, instant: SystemTime) -> Option<BucketSpan> {
        let calendar = Calendar::new(period.every(), Some(period.get_zone())).ok()?;
        Some(BucketSpan::containing(
            calendar,
            limits::unix_micros(instant),
        ))
    }

    /// The bucket of that name in the same period as this one.
    pub fn sibling(&self, name: &str) -> Option<BucketSpan> {
        let start = self.calendar.bounds_of(name)?.start;
        Some(BucketSpan::containing(self.calendar.clone(), start))
    }

    /// A bucket of an unknown period. Its neighbours have the right names, but its times may be off.
    pub fn named(name: &str) -> Option<BucketSpan> {
        let calendar = Calendar::naming(name)?;
        let start = calendar.bounds_of(name)?.start;
        Some(BucketSpan::containing(calendar, start))
    }

    pub fn previous(&self) -> BucketSpan {
        BucketSpan::containing(self.calendar.clone(), limits::unix_micros(self.start) - 1)
    }
}
