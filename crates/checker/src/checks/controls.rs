//! No step that starts after a control was confirmed admits against it.

use std::ops::Range;

use super::rates;
use crate::call::Call;
use crate::calls::Calls;
use crate::{Guarantee, Rate, Report, Rule, Target, Terms, Time};

/// A call that was admitted by a step within this time.
type Judged<'a> = (&'a Call<'a>, Range<Time>);

pub(super) fn check<'a>(calls: &'a Calls<'a>, terms: Terms, report: &mut Report) {
    let judged = |call: &'a Call| Some((call, judged_within(call, calls, terms)?));
    let admitted: Vec<Judged> = calls.iter().filter_map(judged).collect();
    for (order, control, in_force) in calls.controls.certain() {
        report.count("controls checked");
        let is_under = |(call, span): &&Judged| {
            in_force.start < span.start && span.end < in_force.end && order.target.concerns(call)
        };
        let under: Vec<&Judged> = admitted.iter().filter(is_under).collect();
        let mut found = Vec::new();
        match order.target {
            Target::Limit(key) => {
                for (call, _) in &under {
                    report.count(match call.called_at < order.asked_at {
                        true => "waiters admitted under a ceiling",
                        false => "calls admitted under a ceiling",
                    });
                }
                found.extend(past_slots(key, control.ceiling, &under, calls));
                found.extend(past_rate(key, control.ceiling, &under));
            }
            target => {
                // Re-entry is running work.
                let is_new = |call: &&Call| target.suspends(call) && call.parent.is_none();
                let new_calls = under.iter().map(|(call, _)| *call).filter(is_new);
                found.extend(new_calls.map(|call| format!("call {} was admitted", call.id)));
            }
        }
        for finding in found {
            // A refund of a charge that was lost is taken from other calls' charges.
            report.violated_unless_lost(
                Guarantee::ControlHolds,
                order.asked_at - terms.linger..=in_force.end,
                format!("{finding} under {control:?} on {:?}", order.target),
            );
        }
    }
    suspensions_have_a_cause(calls, report);
}

/// An undisturbed waiter is admitted by an attempt after its last report, and hears of it soon.
fn judged_within(call: &Call, calls: &Calls, terms: Terms) -> Option<Range<Time>> {
    let admitted_at = call.admitted_at?;
    let disturbances = &calls.disturbances(call).all;
    if call.store_error_at.is_some() || disturbances.touch(call.called_at, admitted_at) {
        return Some(call.called_at..admitted_at);
    }
    let reports = call
        .places
        .iter()
        .map(|place| place.at)
        .filter(|at| *at <= admitted_at);
    let earliest = call.called_at.max(admitted_at - 2 * terms.store_timeout);
    Some(reports.fold(earliest, Time::max)..admitted_at)
}

fn past_slots(key: &str, ceiling: u64, under: &[&Judged], calls: &Calls) -> Vec<String> {
    let weight_of = |call: &Call| {
        call.rules.iter().find_map(|rule| match rule {
            Rule::Semaphore {
                key: of, weight, ..
            } if of == key => Some(*weight),
            _ => None,
        })
    };
    let is_past = |(call, span): &&Judged| {
        let covers = |valid: Range<Time>| valid.start < span.start && span.end < valid.end;
        let holders = calls.iter().filter(|it| it.valid().is_some_and(covers));
        let total = weight_of(call)? + holders.filter_map(weight_of).sum::<u64>();
        (total > ceiling).then(|| format!("call {} made {total}", call.id))
    };
    under.iter().filter_map(is_past).collect()
}

fn past_rate(key: &str, ceiling: u64, under: &[&Judged]) -> Vec<String> {
    let lowered = |rule: &Rule| match rule {
        Rule::Rate(rate) if rate.key == key => Some(Rate {
            limit: rate.limit.min(ceiling),
            ..rate.clone()
        }),
        _ => None,
    };
    let with_rate = |(call, _): &&Judged| call.rules.iter().find_map(lowered);
    let rates: Vec<_> = under.iter().map(with_rate).collect();
    let group = under.iter().zip(&rates);
    let group: Vec<_> = group
        .filter_map(|((call, _), rate)| Some((*call, rate.as_ref()?)))
        .collect();
    rates::excesses(&group)
        .into_iter()
        .map(|(_, finding)| finding)
        .collect()
}

fn suspensions_have_a_cause(calls: &Calls, report: &mut Report) {
    for call in calls.iter() {
        let Some(denied_at) = call.denied_at("suspended") else {
            continue;
        };
        let mut targets = calls.controls.possible(call.called_at, denied_at);
        if !targets.any(|target| target.suspends(call)) {
            let detail = format!("call {} was suspended by nothing", call.id);
            report.violated(Guarantee::RefusalHasCause, detail);
        }
    }
}
