//! A call passes only if there is room for it after everyone who waits ahead of it.
//!
//! A waiter is told its place after each of its attempts, and only an attempt moves it. So between
//! two reports of one key it stood in that key's line. A call whose last attempt fell in between
//! was granted while the waiter was there, and must leave it room if the waiter ranks ahead.

use std::ops::RangeInclusive;

use crate::call::{Call, Place};
use crate::calls::Calls;
use crate::disturbances::Disturbances;
use crate::{Entry, Guarantee, Report, Terms, Time};

/// A lock is a semaphore of this limit. An exclusive caller needs all of it, and a shared one 1.
const WHOLE_LOCK: u64 = 1 << 32;

/// A call with its weight and its limit.
type Caller<'a> = (&'a Call<'a>, (u64, u64));

/// A stretch of time for which a caller is known to have stood in a line.
struct Stay<'a> {
    caller: Caller<'a>,
    span: RangeInclusive<Time>,
}

struct Evidence<'a> {
    calls: &'a Calls<'a>,
    of_anyone: Disturbances,
    terms: Terms,
}

pub(super) fn check<'a>(
    history: &[Entry],
    calls: &'a Calls<'a>,
    terms: Terms,
    report: &mut Report,
) {
    let evidence = Evidence {
        calls,
        of_anyone: Disturbances::of_anyone(history, terms),
        terms,
    };
    for (key, group) in calls.by_lock() {
        let weighed =
            |(call, is_shared)| (call, (if is_shared { 1 } else { WHOLE_LOCK }, WHOLE_LOCK));
        let group: Vec<_> = group.into_iter().map(weighed).collect();
        let stays = evidence.stays(("lock_held", key), &group);
        nobody_overtakes(key, &group, &stays, report);
    }
    for (key, group) in calls.by_semaphore() {
        let stays = evidence.stays(("semaphore_full", key), &group);
        nobody_overtakes(key, &group, &stays, report);
    }
}

impl<'a> Evidence<'a> {
    /// `line` is a refusal's reason and key.
    fn stays(&self, line: (&str, &str), group: &[Caller<'a>]) -> Vec<Stay<'a>> {
        let mut stays = Vec::new();
        // A call with a period may leave every line for a moment, when its bucket changes.
        for &caller in group.iter().filter(|(call, _)| !call.has_period()) {
            let (call, _) = caller;
            let is_here = |place: &Place| (place.reason, place.key) == line;
            let stood = |a: &Place, b: &Place| is_here(a) && is_here(b) && self.stayed(call, a, b);
            for reports in call.places.chunk_by(stood) {
                if let [first, .., last] = reports {
                    let span = first.at..=last.at;
                    stays.push(Stay { caller, span });
                }
            }
        }
        stays
    }

    /// Whether the store cannot have dropped the waiter between two reports.
    fn stayed(&self, call: &Call, before: &Place, after: &Place) -> bool {
        let own = &self.calls.disturbances(call).all;
        let was_heard =
            after.at - before.at < self.terms.store_timeout && !own.touch(call.called_at, after.at);
        // A control may take it out of its line, and a ceiling does so under the line's own reason.
        let mut targets = self
            .calls
            .controls
            .possible(before.at - self.terms.store_timeout, after.at);
        if targets.any(|target| target.concerns(call)) {
            return false;
        }
        // Anyone's fault can leave a forgotten waiter at the front, with whom the whole line goes.
        // It lingers for twice as long if an urgent call passes it.
        let since = call.called_at - 2 * self.terms.linger;
        was_heard && (before.is_first || !self.of_anyone.all.touch(since, after.at))
    }
}

/// A call arrives after it is made, and before it is first told of its place.
fn ranks_ahead(waiter: &Call, call: &Call) -> bool {
    waiter.places[0].at - waiter.head_start < call.called_at - call.head_start
}

fn nobody_overtakes(key: &str, group: &[Caller], stays: &[Stay], report: &mut Report) {
    // Re-entry skips the line.
    for &(call, (weight, limit)) in group.iter().filter(|(call, _)| call.parent.is_none()) {
        let Some(answered_at) = call.answered_at() else {
            continue;
        };
        let asked_from = call.places.last().map_or(call.called_at, |last| last.at);
        let covers = |from: Time, to: Time| from < asked_from && answered_at < to;
        let ahead = stays.iter().filter(|stay| {
            covers(*stay.span.start(), *stay.span.end()) && ranks_ahead(stay.caller.0, call)
        });
        let ahead: Vec<_> = ahead.map(|stay| stay.caller).collect();
        let Some((waiter, _)) = ahead.first() else {
            continue;
        };
        report.count("calls behind a waiter checked");
        if waiter.head_start != call.head_start {
            report.count("calls of another priority checked");
        }
        if call.admitted_at.is_none() {
            continue;
        }

        let (mut needed, mut limit, mut since) = (weight, limit, call.called_at);
        for (_, (its_weight, its_limit)) in &ahead {
            needed += its_weight;
            limit = limit.min(*its_limit);
        }
        for (holder, (its_weight, _)) in group {
            if holder
                .valid()
                .is_some_and(|valid| covers(valid.start, valid.end))
            {
                needed += its_weight;
                since = since.min(holder.called_at);
            }
        }
        if needed > limit {
            report.violated_unless_lost(
                Guarantee::WaiterOrder,
                since..=answered_at,
                format!("call {} got {key:?} ahead of call {}", call.id, waiter.id),
            );
        }
    }
}
