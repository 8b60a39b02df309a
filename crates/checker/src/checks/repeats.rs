//! What the repeat of a detached permit's admission or ending is told.

use crate::call::{Call, Request};
use crate::calls::Calls;
use crate::{Answer, Ask, Guarantee, PermitKind, Report};

pub(super) fn check(calls: &Calls, report: &mut Report) {
    for call in calls.iter() {
        if call.kind != PermitKind::InProcess && call.admitted_at.is_some() {
            report.count("detached permits");
        }
        let mut first_ending = None;
        for request in &call.requests {
            let Some((at, answer)) = request.answer else {
                continue;
            };
            let is_right = match (request.ask, first_ending) {
                (Ask::Renewal, _) => continue,
                (Ask::Admission, None) => {
                    report.count("repeated admissions checked");
                    keeps_its_grant(call, request, answer)
                }
                (Ask::Ending | Ask::OtherEnding, None) => {
                    first_ending = Some(answer);
                    *answer != Answer::AlreadyEnded
                }
                (_, Some(_)) if call.may_be_superseded() => continue,
                (Ask::Ending, Some(first)) => {
                    report.count("repeated endings checked");
                    answer == first
                }
                (Ask::Admission | Ask::OtherEnding, Some(_)) => *answer == Answer::AlreadyEnded,
            };
            if !is_right {
                let (id, ask) = (call.id, request.ask);
                report.violated_unless_lost(
                    Guarantee::SameAnswer,
                    call.called_at..=at,
                    format!("call {id} got {answer:?} for its {ask:?} at {at}"),
                );
            }
        }
    }
}

/// Once its leases may have expired, a repeat is a new call and may get any verdict.
fn keeps_its_grant(call: &Call, repeat: &Request, answer: &Answer) -> bool {
    match answer {
        Answer::Held { fences, .. } => !repeat.is_within_lease || fences == call.fences,
        Answer::Denied => !repeat.is_within_lease,
        Answer::Lost => true,
        Answer::Ended { .. } | Answer::AlreadyEnded => false,
    }
}
