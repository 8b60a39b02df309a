//! What follows an admission: renewal, and the end.

use super::open::{Opened, close_all, open_all};
use super::pause;
use super::receipt::{self, CallStage};
use super::state::Txn;
use crate::protocol::{Answer, Ending, FinishStep, KeyedRule, Tenure};

/// The id under which a call ends if its own now names a later grant, which it must leave alone.
const NO_CALL: &str = "-";

pub(super) fn renew(txn: &mut Txn, call: &str, rules: &[KeyedRule], tenure: Tenure) -> Answer {
    let mut opened = open_all(txn, rules);
    let is_held = holds_all(txn, call, rules, &mut opened, Some(tenure));
    let answer = match is_held && opened.iter_mut().any(|rule| rule.stop_if_superseded(txn)) {
        true => Answer::Superseded,
        false => Answer::Found(is_held),
    };
    let is_renewed = answer == Answer::Found(true);
    for (rule, open) in rules.iter().zip(&mut opened) {
        if let Some(lease) = rule.lease().filter(|lease| is_renewed && lease.auto_extend) {
            open.renew(txn, call, lease);
        }
    }
    close_all(txn, &mut opened);
    answer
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
    let (mut opened, mut call) = (open_all(txn, &finish.rules), &*finish.call);
    let is_held = holds_all(txn, call, &finish.rules, &mut opened, finish.tenure)
        && !(finish.tenure.is_some() && opened.iter().any(|rule| rule.was_stopped()));
    for (rule, open) in finish.rules.iter().zip(&mut opened) {
        if let Some(tenure) = finish.tenure.filter(|_| !is_held && rule.lease().is_some())
            && open.taken_at(txn, call) > Some(tenure.taken_by)
        {
            call = NO_CALL;
        }
    }

    // Work that succeeded has happened whether or not it was covered. Any other ending may have
    // been caused by the loss, and somebody else may be running by now.
    let ending = if is_held || finish.ending == Ending::Success {
        &finish.ending
    } else {
        &Ending::Retry
    };
    for open in &mut opened {
        open.end(txn, call, ending);
        open.line().leave(txn, call);
    }
    close_all(txn, &mut opened);

    if let Ending::Pause { id, max } = ending {
        pause::begin(txn, id, *max);
    }
    if finish.leaves_receipt && call != NO_CALL {
        let was_held = is_held;
        receipt::set_stage(txn, call, CallStage::Ended { how, was_held });
    }
    Answer::Found(is_held)
}

/// Whether the call has all of its leases. With a `tenure`, it must also be free to keep them.
pub(super) fn holds_all(
    txn: &mut Txn,
    call: &str,
    rules: &[KeyedRule],
    opened: &mut Opened,
    tenure: Option<Tenure>,
) -> bool {
    let mut leased = rules.iter().zip(opened).filter(|it| it.0.lease().is_some());
    leased.all(|(_, open)| match (open.taken_at(txn, call), tenure) {
        (Some(at), Some(Tenure { max_hold, taken_by })) => {
            let is_revoked = open
                .holders()
                .is_some_and(|(all, name)| all.is_revoked(txn, name, call));
            at <= taken_by && txn.now - at < max_hold && !is_revoked
        }
        (taken_at, _) => taken_at.is_some(),
    })
}
