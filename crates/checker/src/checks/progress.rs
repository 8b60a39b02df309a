//! How things stand once the faults have stopped.

use crate::calls::Calls;
use crate::{Entry, Event, Guarantee, Report};

pub(super) fn check(history: &[Entry], calls: &Calls, report: &mut Report) {
    for call in calls.iter().filter(|call| !call.has_crashed) {
        let id = call.id;
        if call.admitted_at.is_none() && call.denial.is_none() && !call.gave_up {
            report.violated(Guarantee::Progress, format!("call {id} never returned"));
        } else if call.must_pass && call.admitted_at.is_none() {
            let detail = format!("call {id} was not served: {:?}", call.rules);
            report.violated(Guarantee::Progress, detail);
        }
    }
    if !calls.iter().any(|call| call.must_pass) {
        let detail = "no call was made after the last fault".to_owned();
        report.violated(Guarantee::Progress, detail);
    }

    let audit = history.iter().find_map(|entry| match &entry.event {
        Event::Audited { left } => Some(left),
        _ => None,
    });
    let unaudited = vec!["the store was not looked at".to_owned()];
    for thing in audit.unwrap_or(&unaudited) {
        report.violated(Guarantee::NothingLeft, thing.clone());
    }
}
