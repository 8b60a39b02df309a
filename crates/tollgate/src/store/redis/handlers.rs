//! Which part of the script carries a step out.

use super::keys::Keys;
use crate::protocol::{AdmitStep, Ending, KeyedRule, Kind, Step};

/// How the script goes about a step. `lua/batch.lua` and `lua/fast/init.lua` have the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    FullRules = 0,
    /// Its record is a hash, which it reads and writes in place.
    InPlace = 1,
    Fast = 2,
    FastWithFixedWindows = 3,
}

pub(super) fn way_of(step: &Step) -> Way {
    let has_only_fixed_windows = |rule: &KeyedRule| match rule {
        KeyedRule::Rate(rate) => rate.is_fixed(),
        _ => true,
    };
    match handler_of(step).0 {
        "controls" | "history" => Way::InPlace,
        _ if !has_fast_path(step) => Way::FullRules,
        _ if step.rules().iter().all(has_only_fixed_windows) => Way::FastWithFixedWindows,
        _ => Way::Fast,
    }
}

/// The keys that a step touches beside those that hold strings and the hash of the controls.
pub(super) fn other_keys(step: &Step, names: &Keys) -> Vec<String> {
    let history = |name| {
        vec![
            names.key(Kind::History, name).concat(),
            names.run_order(name),
        ]
    };
    match step {
        Step::SetControl { .. } | Step::LiftControl { .. } => {
            vec![names.control_ids(), names.control_expiries()]
        }
        Step::NoteRun(run) => history(&run.name),
        Step::ReadHistory { name, .. } => history(name),
        _ => Vec::new(),
    }
}

/// Only a guess, which saves the script fetching a record that is not there.
pub(super) fn is_likely_stored(step: &Step, kind: Kind) -> bool {
    match kind {
        Kind::Receipt | Kind::Marker => false,
        Kind::Lock | Kind::Claim | Kind::Once => match step {
            Step::Admit(admit) => has_waited(admit),
            _ => true,
        },
        _ => true,
    }
}

/// It then has a row in some line, which the fast path would only decline.
fn has_waited(admit: &AdmitStep) -> bool {
    admit.arrival.is_some()
}

/// Whether the files in `lua/fast/` know the step and all of its rules.
fn has_fast_path(step: &Step) -> bool {
    let is_known = |rule: &KeyedRule| match rule {
        KeyedRule::Resume(_) | KeyedRule::Ticket(_) => false,
        KeyedRule::Once(_) | KeyedRule::Period(_) => true,
        KeyedRule::Lock(lock) => !lock.shared,
        _ if rule.is_closed() || rule.is_oversize() => false,
        KeyedRule::Semaphore(_) => true,
        // A charge of nothing leaves usage that the next step would have to tidy away.
        KeyedRule::Rate(rate) => rate.windows.iter().map(|window| window.cost).min() > Some(0),
    };
    let is_leased = |rule: &KeyedRule| rule.lease().is_some();
    match step {
        Step::Admit(admit) => {
            let needs_receipt = admit.remember && !admit.rules.iter().any(is_leased);
            let mut steering = admit.steering.iter();
            let is_held_back = steering.any(|it| it.is_suspended() || it.regroups);
            let is_plain = !admit.check && !needs_receipt && !is_held_back && !has_waited(admit);
            is_plain && admit.rules.iter().all(is_known)
        }
        Step::Finish(finish) => {
            let is_pause = matches!(finish.ending, Ending::Pause { .. });
            let is_plain = !is_pause && !finish.leaves_receipt && finish.tenure.is_none();
            let mut rules = finish.rules.iter();
            is_plain && !finish.is_contended && rules.all(|it| is_known(it) && is_leased(it))
        }
        _ => false,
    }
}

/// The Lua file and function that carry a step out.
pub(super) fn handler_of(step: &Step) -> (&'static str, &'static str) {
    match step {
        Step::Admit(_) => ("admit", "admit"),
        Step::Renew { .. } => ("finish", "renew"),
        Step::Finish(_) => ("finish", "finish"),
        Step::Watch { .. } => ("operate", "watch"),
        Step::WatchControls => ("operate", "watch_controls"),
        Step::Settle { .. } => ("rate", "settle"),
        Step::EndCoolDown { .. } => ("rate", "end_cool_down"),
        Step::CoolDown { .. } => ("rate", "cool_down"),
        Step::Issue { blank, .. } => (file_of(blank.line().kind), "issue"),
        Step::Recall { .. } => ("latest", "recall"),
        Step::Snooze { ticket, .. } => (file_of(ticket.line().kind), "snooze"),
        Step::Cancel { ticket, .. } => (file_of(ticket.line().kind), "cancel"),
        Step::Release { .. } => ("operate", "release"),
        Step::Reset { .. } => ("operate", "reset"),
        Step::Inspect { .. } => ("operate", "inspect"),
        Step::SetControl { .. } => ("controls", "set"),
        Step::LiftControl { .. } => ("controls", "lift"),
        Step::ReadControls { .. } => ("controls", "read"),
        Step::NoteRun(_) => ("history", "note"),
        Step::ReadHistory { .. } => ("history", "read"),
        Step::Ping => ("operate", "ping"),
    }
}

/// The Lua file of the rule whose state a record holds.
pub(super) fn file_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Lock => "lock",
        Kind::Semaphore | Kind::ObservedSemaphore => "semaphore",
        Kind::Rate | Kind::ObservedRate | Kind::RateRefusals | Kind::SemaphoreRefusals => "rate",
        Kind::Claim => "period",
        Kind::Ordered => "ordered",
        Kind::Once => "once",
        Kind::Latest => "latest",
        Kind::Pause => "pause",
        Kind::Marker | Kind::Ending | Kind::Receipt | Kind::Presence => "",
        Kind::Controls | Kind::History => "",
    }
}
