//! What follows an admission: renewal, and the end.

use super::open::{Opened, close_all, open_all};
use super::pause;
use super::receipt::{self, CallStage};
use super::state::Txn;
use crate::base::Micros;
use crate::protocol::{Answer, Ending, FinishStep, KeyedRule};

pub(super) fn renew(txn: &mut Txn, call: &str, rules: &[KeyedRule], max_hold: Micros) -> Answer {
    let mut opened = open_all(txn, rules);
    let is_held = holds_all(txn, call, rules, &mut opened, Some(max_hold));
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

pub(super) fn finish(txn: &mut Txn, finish: &FinishStep) -> Answer {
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
    if finish.leaves_receipt
        && let Some(CallStage::Ended {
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
    let is_held = holds_all(
        txn,
        &finish.call,
        &finish.rules,
        &mut opened,
        finish.max_hold,
    );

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
    if finish.leaves_receipt {
        let was_held = is_held;
        receipt::set_stage(txn, &finish.call, CallStage::Ended { how, was_held });
    }
    Answer::Found(is_held)
}

/// Whether the call has all of its leases. With a `max_hold`, it must also be free to keep them:
/// they are younger than that, and no operator has released them.
pub(super) fn holds_all(
    txn: &mut Txn,
    call: &str,
    rules: &[KeyedRule],
    opened: &mut Opened,
    max_hold: Option<Micros>,
) -> bool {
    let mut leased = rules.iter().zip(opened).filter(|it| it.0.lease().is_some());
    leased.all(|(_, open)| match (open.taken_at(txn, call), max_hold) {
        (Some(at), Some(max)) => txn.now - at < max && !open.is_revoked(txn, call),
        (taken_at, _) => taken_at.is_some(),
    })
}
