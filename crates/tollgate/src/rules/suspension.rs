//! A suspended call: it is not judged, takes nothing and holds no place.
//!
//! Gates hear of a lifting at different moments, and the first to hear would get every free slot.
//! So a waiter that has been let go first *regroups*: it stands in its lines at its old rank, and
//! asks to be judged only when the others have had time to do the same.

use super::admit::readings;
use super::open::Opened;
use super::places::{self, leave_lines};
use super::state::Txn;
use crate::base::Reason;
use crate::protocol::{AdmitStep, Answer, Denial, KeyedRule, Standing, Steering};

/// The answer for a call that a control holds back.
pub(super) fn hold_back(txn: &mut Txn, admit: &AdmitStep, opened: &mut Opened) -> Option<Answer> {
    let steering = admit.steering.as_ref()?;
    let suspended = first_suspended(txn, admit, steering, opened);
    if suspended.is_none() && !steering.regroups {
        return None;
    }
    if !admit.check {
        opened.iter_mut().for_each(|rule| rule.note_life(txn));
    }
    let standing = suspended.is_none().then(|| regroup(txn, admit, opened));
    let lines = standing.as_ref().map_or(&[][..], |places| &places.lines);
    leave_lines(txn, admit, opened, lines);
    Some(Answer::Denied(Denial {
        rule: suspended.unwrap_or(0),
        obstacle: Reason::Suspended.into(),
        readings: readings(txn, opened),
        standing,
    }))
}

/// A call that enters its owner's lock again is part of running work. That frees it from the
/// suspension of its guard and of that lock's key, but any other key would be new work.
fn first_suspended(
    txn: &mut Txn,
    admit: &AdmitStep,
    steering: &Steering,
    opened: &mut Opened,
) -> Option<usize> {
    if !steering.is_suspended() {
        return None;
    }
    let mut entered_keys = Vec::new();
    for (rule, open) in admit.rules.iter().zip(opened) {
        if open.is_re_entered(txn, admit) {
            entered_keys.push(rule.key());
        }
    }
    if steering.suspends_guard && entered_keys.is_empty() {
        return Some(0);
    }
    let mut suspended = steering.suspended.iter().copied();
    suspended.find(|index| !entered_keys.contains(&admit.rules[*index].key()))
}

fn regroup(txn: &mut Txn, admit: &AdmitStep, opened: &mut Opened) -> Standing {
    let mut places = Vec::new();
    for (index, rule) in admit.rules.iter().enumerate() {
        let goes_by_arrival = !matches!(rule, KeyedRule::Ticket(_)) && !rule.is_closed();
        if goes_by_arrival
            && admit.patience.waits_on(index)
            && let Some(demand) = opened[index].demand(txn, admit)
        {
            places.push((index, demand));
        }
    }
    let arrival = admit.arrival.unwrap_or(txn.now);
    Standing {
        arrival,
        lines: places::take(txn, admit, opened, &places, arrival, None),
        place: None,
    }
}
