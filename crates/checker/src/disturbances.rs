//! The times at which faults and floods struck.

use crate::{Entry, Event, Terms, Time};

/// Stretches of time, sorted and apart.
pub(crate) struct Spans(Vec<(Time, Time)>);

/// What struck one client.
pub(crate) struct Disturbances {
    pub faults: Spans,
    /// The faults in which the store may have lost writes.
    pub lossy: Spans,
    /// The faults, and the floods with the time that it takes to recover from each.
    pub all: Spans,
}

impl Disturbances {
    pub fn of(client: u32, history: &[Entry], terms: Terms) -> Disturbances {
        Disturbances::of_victims(|victim| victim == client, history, terms)
    }

    pub fn of_anyone(history: &[Entry], terms: Terms) -> Disturbances {
        Disturbances::of_victims(|_| true, history, terms)
    }

    fn of_victims(counts: impl Fn(u32) -> bool, history: &[Entry], terms: Terms) -> Disturbances {
        let (mut faults, mut lossy, mut all) = (Vec::new(), Vec::new(), Vec::new());
        for entry in history {
            match entry.event {
                Event::Fault {
                    client,
                    until,
                    may_lose_writes,
                    ..
                } if client.is_none_or(&counts) => {
                    faults.push((entry.at, until));
                    if may_lose_writes {
                        lossy.push((entry.at, until));
                    }
                }
                Event::Flood { until } => all.push((entry.at, until + terms.recovery)),
                _ => {}
            }
        }
        all.extend(&faults);
        Disturbances {
            faults: Spans::new(faults),
            lossy: Spans::new(lossy),
            all: Spans::new(all),
        }
    }
}

impl Spans {
    fn new(mut spans: Vec<(Time, Time)>) -> Spans {
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let is_joined = next.0 <= kept.1;
            if is_joined {
                kept.1 = kept.1.max(next.1);
            }
            is_joined
        });
        Spans(spans)
    }

    fn not_over_by(&self, instant: Time) -> &[(Time, Time)] {
        &self.0[self.0.partition_point(|(_, until)| *until < instant)..]
    }

    pub fn touch(&self, from: Time, to: Time) -> bool {
        let next = self.not_over_by(from).first();
        next.is_some_and(|(start, _)| *start <= to)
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
