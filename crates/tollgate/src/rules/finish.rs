//! What follows an admission: renewal, and the end.

use super::open::{Open, close_all, open_all};
use super::pause;
use super::receipt::{self, Stage};
use super::state::Txn;
use crate::protocol::{Answer, Ending, Finish, Rule};

pub(super) fn renew(txn: &mut Txn, call: &str, rules: &[Rule]) -> Answer {
    let mut opened = open_all(txn, rules);
    let is_held = holds_all(txn, call, rules, &mut opened)
        && !opened.iter_mut().any(|open| open.is_revoked(txn, call));
    if is_held {
        for (rule, open) in rules.iter().zip(&mut opened) {
            if rule.lease().is_some_and(|lease| lease.auto_extend) {
                open.renew(txn, call);
            }
        }
    }
    close_all(txn, &mut opened);
    Answer::Found(is_held)
}

pub(super) fn finish(txn: &mut Txn, finish: &Finish) -> Answer {
    if let Ending::Pause { id, .. } = &finish.ending
        && pause::exists(txn, id)
    {
        return Answer::Found(true);
    }
    let how = match finish.ending {
        Ending::Success => 1,
        Ending::Failure => 2,
        Ending::Retry => 3,
        Ending::Pause { .. } => 4,
    };
    if finish.bar_late_copies
        && let Some(Stage::Ended {
            how: first,
            was_held,
        }) = receipt::stage(txn, &finish.call)
    {
        return if first == how {
            Answer::Found(was_held)
        } else {
            Answer::Late
        };
    }
    let mut opened = open_all(txn, &finish.rules);
    let is_held = holds_all(txn, &finish.call, &finish.rules, &mut opened);

    // Work that succeeded has happened whether or not it was covered. Any other ending may have
    // been caused by the loss, and somebody else may be running by now.
    let ending = if is_held || finish.ending == Ending::Success {
        &finish.ending
    } else {
        &Ending::Retry
    };
    for open in &mut opened {
        open.end(txn, &finish.call, ending);
        open.line().leave(txn, &finish.call);
    }
    close_all(txn, &mut opened);

    if let Ending::Pause { id, max } = ending {
        pause::begin(txn, id, *max);
    }
    if finish.bar_late_copies {
        receipt::set_stage(
            txn,
            &finish.call,
            Stage::Ended {
                how,
                was_held: is_held,
            },
        );
    }
    Answer::Found(is_held)
}

fn holds_all(txn: &mut Txn, call: &str, rules: &[Rule], opened: &mut [Box<dyn Open + '_>]) -> bool {
    rules
        .iter()
        .zip(opened)
        .all(|(rule, open)| rule.lease().is_none() || open.taken_at(txn, call).is_some())
}
