//! What a flood of calls may cost: its own calls and others of that time, and nothing else.

use std::ops::RangeInclusive;

use crate::call::Call;
use crate::calls::Calls;
use crate::disturbances::Spans;
use crate::{Entry, Event, Guarantee, Loss, Report, Terms, Time};

pub(super) fn check(history: &[Entry], calls: &Calls, terms: Terms, report: &mut Report) {
    for entry in history {
        let Event::Flood { until } = entry.event else {
            continue;
        };
        let flood = entry.at..=until + terms.recovery;
        for call in calls.iter() {
            let faults = &calls.disturbances(call).faults;
            if call.store_error_at.is_some_and(|at| flood.contains(&at)) {
                report.count("store errors in a flood");
            }
            keeps_its_lease(call, &flood, faults, terms, report);
            is_served_afterwards(call, &flood, faults, terms, report);
        }
    }
}

fn keeps_its_lease(
    call: &Call,
    flood: &RangeInclusive<Time>,
    faults: &Spans,
    terms: Terms,
    report: &mut Report,
) {
    // A renewal has half of the ttl, and a busy store may take up to its timeout.
    let can_outlast_a_slow_answer = call.lease.ttl / 2 >= terms.store_timeout;
    if !can_outlast_a_slow_answer || !call.lease.is_renewable || call.lease.max_hold.is_some() {
        return;
    }
    let is_flood_alone = |at| flood.contains(&at) && !faults.touch(call.called_at, at);
    let ran_out = |(at, cause): &&(Time, Loss)| {
        matches!(cause, Loss::Expired | Loss::Unrenewed) && is_flood_alone(*at)
    };
    if let Some((at, _)) = call.losses.iter().find(ran_out) {
        let detail = format!("call {} lost its lease at {at}", call.id);
        report.violated(Guarantee::FloodSparesHolders, detail);
    } else if let Some(valid) = call.valid() {
        let needed_a_renewal_by = valid.start.max(*flood.start()) + call.lease.ttl;
        if valid.end > needed_a_renewal_by && is_flood_alone(needed_a_renewal_by) {
            report.count("leases kept through a flood");
        }
    }
}

fn is_served_afterwards(
    call: &Call,
    flood: &RangeInclusive<Time>,
    faults: &Spans,
    terms: Terms,
    report: &mut Report,
) {
    let Some(at) = call.store_error_at.or(call.answered_at()) else {
        return;
    };
    // Much later, a store error is no longer this flood's doing.
    let is_soon_after = call.called_at >= *flood.end() && at <= flood.end() + terms.linger;
    if !is_soon_after || faults.touch(*flood.start(), at) {
        return;
    }
    report.count("calls after a flood checked");
    if call.store_error_at.is_some() {
        let detail = format!("call {} still got a store error at {at}", call.id);
        report.violated(Guarantee::FloodPasses, detail);
    }
}
