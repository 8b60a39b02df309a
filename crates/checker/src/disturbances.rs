//! The times at which faults struck one client.

use crate::{Entry, Event, Time};

pub(crate) struct Disturbances {
    /// Sorted and apart.
    spans: Vec<(Time, Time)>,
    /// The faults in which the store may have lost writes.
    lossy: Vec<(Time, Time)>,
}

impl Disturbances {
    pub fn of(client: u32, history: &[Entry]) -> Disturbances {
        let (mut spans, mut lossy) = (Vec::new(), Vec::new());
        for entry in history {
            if let Event::Fault {
                client: victim,
                until,
                may_lose_writes,
                ..
            } = entry.event
                && victim.is_none_or(|victim| victim == client)
            {
                spans.push((entry.at, until));
                if may_lose_writes {
                    lossy.push((entry.at, until));
                }
            }
        }
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let is_joined = next.0 <= kept.1;
            if is_joined {
                kept.1 = kept.1.max(next.1);
            }
            is_joined
        });
        Disturbances { spans, lossy }
    }

    fn not_over_by(&self, instant: Time) -> &[(Time, Time)] {
        &self.spans[self.spans.partition_point(|(_, until)| *until < instant)..]
    }

    pub fn touch(&self, from: Time, to: Time) -> bool {
        let next = self.not_over_by(from).first();
        next.is_some_and(|(start, _)| *start <= to)
    }

    pub fn may_lose_writes(&self, from: Time, to: Time) -> bool {
        let mut faults = self.lossy.iter();
        faults.any(|(start, until)| *start <= to && from <= *until)
    }

    /// When work from `from` to `to` has first been followed by a calm of `length`.
    pub fn end_of_calm(&self, from: Time, to: Time, length: Time) -> Time {
        let mut end = to + length;
        for (start, until) in self.not_over_by(from) {
            if *start > end {
                break;
            }
            end = end.max(until + length);
        }
        end
    }
}
