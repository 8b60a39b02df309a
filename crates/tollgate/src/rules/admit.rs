//! Admission: judge every rule, then take all of them or none.

use super::finish::holds_all;
use super::open::{Opened, close_all, open_all};
use super::places::{self, leave_lines};
use super::receipt::{self, CallStage};
use super::state::Txn;
use super::{controls, suspension};
use crate::base::{FOREVER, Micros, Reason};
use crate::protocol::*;

pub(super) fn admit(txn: &mut Txn, admit: &AdmitStep) -> Answer {
    let remembered = match receipt::stage(txn, &admit.call) {
        Some(CallStage::Ended { .. }) => return Answer::Late,
        Some(CallStage::Granted { at }) => Some(at),
        None => None,
    };
    if !admit.rules.iter().all(|rule| rule.is_current(txn.now)) {
        return Answer::WrongBucket;
    }
    if let Some(current) = controls::unless_assumed(txn, admit) {
        return Answer::Controls(current);
    }
    let mut opened = open_all(txn, &admit.rules);
    let answer = decide(txn, admit, &mut opened, remembered);
    close_all(txn, &mut opened);
    answer
}

fn decide(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    remembered: Option<Micros>,
) -> Answer {
    if let Some(at) = remembered.or_else(|| earlier_grant(txn, admit, opened)) {
        // A repeat renews the leases, so it must not where a renewal would be turned down.
        let (max_hold, taken_by) = (admit.max_hold, FOREVER);
        let tenure = Some(Tenure { max_hold, taken_by });
        if !holds_all(txn, &admit.call, &admit.rules, opened, tenure) {
            return Answer::Lost(at);
        } else if opened.iter_mut().any(|rule| rule.stop_if_superseded(txn)) {
            return Answer::Superseded;
        }
        return grant(txn, admit, opened, at, |rule| rule.lease().is_some());
    }
    if let Some(answer) = suspension::hold_back(txn, admit, opened) {
        return answer;
    }
    let upgrade = opened
        .iter_mut()
        .position(|rule| rule.is_upgrade(txn, admit));
    if let Some(index) = upgrade {
        leave_lines(txn, admit, opened, &[]);
        return Answer::Upgrade(index);
    }
    match first_obstacle(txn, admit, opened) {
        None => {
            let holds_nothing = || admit.rules.iter().all(|rule| rule.lease().is_none());
            if admit.remember && !admit.check && holds_nothing() {
                receipt::set_stage(txn, &admit.call, CallStage::Granted { at: txn.now });
            }
            grant(txn, admit, opened, txn.now, |_| !admit.check)
        }
        Some((index, obstacle)) => deny(txn, admit, opened, index, obstacle),
    }
}

/// Recognises the resend of an admission whose reply was lost.
fn earlier_grant(txn: &mut Txn, admit: &AdmitStep, opened: &mut Opened) -> Option<Micros> {
    let mut granted_at = None;
    let mut has_every_lease = true;
    for (rule, open) in admit.rules.iter().zip(opened.iter_mut()) {
        match open.taken_at(txn, &admit.call) {
            Some(at) => granted_at = Some(at),
            None => has_every_lease &= rule.lease().is_none(),
        }
    }
    if granted_at.is_some() && !has_every_lease {
        // Part of that grant has run out. The rest must not stand in the call's own way.
        for open in opened {
            open.end(txn, &admit.call, &Ending::Retry);
        }
        return None;
    }
    granted_at
}

fn first_obstacle(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
) -> Option<(usize, Obstacle)> {
    let mut first = opened
        .iter_mut()
        .enumerate()
        .find_map(|(index, rule)| Some((index, rule.judge(txn, admit).err()?)));
    let reason = &mut first.as_mut()?.1.reason;
    let is_out_of_reach = admit.steering.as_ref().is_some_and(|it| it.is_out_of_reach);
    if is_out_of_reach && *reason == Reason::CostOverLimit {
        *reason = Reason::RateLimited;
    }
    if is_out_of_reach || !reason.is_refusal() {
        return first;
    }
    // A call that can never fit must not be told to come back later.
    opened
        .iter()
        .enumerate()
        .find_map(|(index, rule)| Some((index, rule.oversize()?)))
        .or(first)
}

fn grant(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    at: Micros,
    takes: impl Fn(&KeyedRule) -> bool,
) -> Answer {
    let mut grant = Grant {
        at,
        ..Grant::default()
    };
    for (rule, open) in admit.rules.iter().zip(opened.iter_mut()) {
        if takes(rule) {
            open.take(txn, admit, &mut grant);
        }
    }
    leave_lines(txn, admit, opened, &[]);
    grant.readings = readings(txn, opened);
    Answer::Granted(grant)
}

fn deny(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    mut index: usize,
    mut obstacle: Obstacle,
) -> Answer {
    let mut standing = None;
    if obstacle.reason.is_refusal() {
        let choice = match admit.patience.waits_on(index) {
            true => places::choose(txn, admit, opened, index, &obstacle),
            false => None,
        };
        if txn.dead_rows_remain {
            return Answer::Again;
        }
        if let Some(choice) = choice {
            standing = Some(places::stand(txn, admit, opened, &choice));
            (index, obstacle) = (choice.blocker, choice.obstacle);
        }
    } else if !admit.check {
        for rule in opened.iter_mut() {
            rule.conclude(txn, &admit.call, obstacle.reason);
        }
    }
    let lines = standing.as_ref().map_or(&[][..], |places| &places.lines);
    leave_lines(txn, admit, opened, lines);

    if obstacle.reason == Reason::RateLimited {
        for rule in opened.iter() {
            let both = obstacle.retry_at.zip(rule.room_at(txn.now));
            obstacle.retry_at = both.map(|(a, b)| a.max(b));
        }
    }
    Answer::Denied(Denial {
        rule: index,
        obstacle,
        readings: readings(txn, opened),
        standing,
    })
}

pub(super) fn readings(txn: &Txn, opened: &Opened) -> Vec<Reading> {
    let mut readings = Vec::new();
    for rule in opened {
        rule.read_windows(txn.now, &mut readings);
    }
    readings
}
