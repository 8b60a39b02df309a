//! What a rate limit admits, and what it charges.

use std::ops::RangeInclusive;

use crate::call::Call;
use crate::calls::Calls;
use crate::{Algorithm, Guarantee, Rate, Report, Rule, Time};

/// Stretches of up to this many spans are summed.
const LONGEST_STRETCH: Time = 4;

/// A paced waiter that comes late is charged as of up to 5 ms, and a fiftieth of a span, earlier.
const MOST_BACKDATED: Time = 5_000;

pub(super) fn check<'a>(calls: &'a Calls<'a>, report: &mut Report) {
    let rates = calls.group(|_, rule| match rule {
        Rule::Rate(rate) => Some((&rate.key, rate)),
        _ => None,
    });
    for group in rates.values() {
        for _ in group.iter().filter(|(call, _)| call.admitted_at.is_some()) {
            report.count("charges checked");
        }
        for (span, finding) in excesses(group) {
            report.violated_unless_lost(Guarantee::RateLimit, span, finding);
        }
        charges_are_kept(group, report);
        if group[0].1.algorithm == Algorithm::Fixed {
            refusals_are_free(group, report);
        }
    }
}

/// The least and the most that one admission may cost, since a settlement may be lost.
fn costs(call: &Call, rate: &Rate) -> (u64, u64) {
    let settled = call.settled.filter(|(key, _)| *key == rate.key);
    let actual = settled.map_or(rate.cost, |(_, actual)| actual);
    (actual.min(rate.cost), actual.max(rate.cost))
}

/// The most that may be admitted from `from` to `to`, both included.
fn capacity(rate: &Rate, from: Time, to: Time) -> u64 {
    let Rate { limit, span, .. } = *rate;
    match rate.algorithm {
        Algorithm::Fixed => limit * (to / span - from / span + 1) as u64,
        Algorithm::Sliding => limit * ((to - from) / span + 1) as u64,
        Algorithm::Paced { burst } => {
            let backdated = MOST_BACKDATED.min(span / 50);
            burst + limit * (to - from + backdated) as u64 / span as u64
        }
    }
}

/// The stretches in which too much was admitted, each with the time whose writes that rests on.
///
/// A call that was made and admitted within a stretch of time was charged within it.
pub(super) fn excesses(group: &[(&Call, &Rate)]) -> Vec<(RangeInclusive<Time>, String)> {
    let mut found = Vec::new();
    let mut admitted: Vec<_> = group
        .iter()
        .filter_map(|(call, rate)| Some((call.admitted_at?, *call, *rate)))
        .collect();
    admitted.sort_by_key(|(at, ..)| *at);
    for (_, first, rate) in &admitted {
        let from = first.called_at;
        let later = &admitted[admitted.partition_point(|(at, ..)| *at < from)..];
        let stretch = later
            .iter()
            .take_while(|(at, ..)| *at <= from + LONGEST_STRETCH * rate.span)
            .filter(|(_, call, _)| call.called_at >= from);
        let mut total = 0;
        for (to, call, rate) in stretch {
            total += costs(call, rate).0;
            if total > capacity(rate, from, *to) {
                // A refund of a charge that was lost is taken from other calls' charges.
                let finding = format!("{rate:?} admitted {total} from {from} to {to}");
                found.push((from - rate.span..=*to, finding));
                break;
            }
        }
    }
    found
}

/// A permit shows how much of its window is used, which must cover the calls admitted before it.
///
/// A resend may add to a charge but never take from it, so this holds for calls in doubt too.
fn charges_are_kept(group: &[(&Call, &Rate)], report: &mut Report) {
    for (reader, rate) in group {
        let (Some(to), Some(remaining)) = (reader.admitted_at, reader.remaining(&rate.key)) else {
            continue;
        };
        // A charge from this instant on still counted when the window was read.
        let from = match rate.algorithm {
            Algorithm::Fixed => to - to % rate.span,
            Algorithm::Sliding => to - rate.span + 1,
            Algorithm::Paced { .. } => return,
        };
        if reader.called_at < from {
            continue;
        }
        let earlier: u64 = group[group.partition_point(|(call, _)| call.called_at < from)..]
            .iter()
            .take_while(|(call, _)| call.called_at < reader.called_at)
            .filter(|(call, _)| call.admitted_at.is_some_and(|at| at < reader.called_at))
            .map(|(call, rate)| costs(call, rate).0)
            .sum();
        // No more than the limit is ever shown as used.
        let (used, owed) = (rate.limit - remaining, rate.limit.min(earlier + rate.cost));
        if used < owed {
            let (id, key) = (reader.id, &rate.key);
            report.violated_unless_lost(
                Guarantee::NoUndercharge,
                from - rate.span..=to,
                format!("call {id} saw {used} of {key:?} used, but {owed} admitted"),
            );
        }
    }
}

/// A permit shows how much of its window is used, which admitted calls must account for.
///
/// A call in doubt may be over-charged, so a window that one could have reached proves nothing.
fn refusals_are_free(group: &[(&Call, &Rate)], report: &mut Report) {
    let longest_reach = group
        .iter()
        .map(|(call, _)| call.silent_from - call.called_at);
    let longest_reach = longest_reach.max().unwrap_or(0);
    for (reader, rate) in group {
        let (Some(to), Some(remaining)) = (reader.admitted_at, reader.remaining(&rate.key)) else {
            continue;
        };
        let from = reader.called_at - reader.called_at % rate.span;
        let before = |instant| group.partition_point(|(call, _)| call.called_at <= instant);
        let explained: Option<u64> = group[before(from - longest_reach - 1)..before(to)]
            .iter()
            .filter(|(call, _)| call.silent_from >= from)
            .map(|(call, rate)| match call.admitted_at {
                _ if call.is_in_doubt => None,
                Some(_) => Some(costs(call, rate).1),
                None => Some(0),
            })
            .sum();
        let Some(explained) = explained else {
            continue;
        };
        report.count("windows accounted for");
        let used = rate.limit - remaining;
        if used > explained {
            let (id, key) = (reader.id, &rate.key);
            let detail = format!("call {id} saw {used} of {key:?} used, but {explained} admitted");
            report.violated(Guarantee::FreeRefusal, detail);
        }
    }
}
