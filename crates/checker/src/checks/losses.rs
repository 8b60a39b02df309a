//! A lease that must end does end, and its holder is told.
//!
//! That a failure after a loss fails no chain is judged with the tickets, and that the key is
//! free afterwards with the causes of refusals.

use crate::call::{Call, Request};
use crate::calls::Calls;
use crate::{Answer, Ask, Guarantee, Report, Time};

pub(super) fn check(calls: &Calls, report: &mut Report) {
    for call in calls.iter() {
        if let Some(renewable_until) = call.renewable_until() {
            for request in &call.requests {
                is_not_prolonged(call, request, renewable_until, report);
            }
        }
        if let Some(must_end_by) = call.must_end_by {
            has_ended(call, must_end_by, report);
        }
        loss_is_reported(call, report);
    }
}

fn is_not_prolonged(call: &Call, request: &Request, renewable_until: Time, report: &mut Report) {
    let is_late = request.sent_at > renewable_until;
    if is_late && matches!(request.ask, Ask::Renewal | Ask::Admission) {
        report.count("late renewals checked");
    }
    let Some((at, Answer::Held { time_left, .. })) = request.answer else {
        return;
    };
    let promised_until = request.sent_at + time_left.unwrap_or(0);
    let promises_too_much = call.hold_ends_at().is_some_and(|end| promised_until > end);
    if call.is_first_grant(request) && (is_late || promises_too_much) {
        let (id, ask) = (call.id, request.ask);
        report.violated_unless_lost(
            Guarantee::LeaseEnds,
            call.called_at..=at,
            format!("call {id} had to end, but its {ask:?} at {at} held until {promised_until}"),
        );
    }
}

/// While the store has a lease that is lost, a repeat of its admission says so. Then it is new.
fn has_ended(call: &Call, must_end_by: Time, report: &mut Report) {
    let still_finds_it = |request: &Request| {
        request.ask == Ask::Admission
            && request.sent_at > must_end_by
            && matches!(request.answer, Some((_, Answer::Lost)))
    };
    if call.promised_until > Some(must_end_by) || call.requests.iter().any(still_finds_it) {
        let detail = format!("call {} still had its lease after {must_end_by}", call.id);
        report.violated(Guarantee::LeaseEnds, detail);
    }
}

fn loss_is_reported(call: &Call, report: &mut Report) {
    let (true, Some(was_reported)) = (call.ended_after_a_loss(), call.was_lost) else {
        return;
    };
    report.count("reports of a loss checked");
    if !was_reported {
        report.violated_unless_lost(
            Guarantee::LossIsReported,
            call.called_at..=call.recorded_at.unwrap_or(Time::MAX),
            format!("call {} ended cleanly after {:?}", call.id, call.losses),
        );
    }
}
