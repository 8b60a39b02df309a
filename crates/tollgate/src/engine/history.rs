//! Working out a run's entry in its history.

use super::Scope;
use crate::base::{DAY, FOREVER, MILLISECOND, MINUTE, Micros, Text};
use crate::protocol::*;

const SHORTEST_LIFE: Micros = 30 * DAY;

/// A run with no lease counts as lost if it is not heard of for this long.
const LIFE_WITHOUT_LEASE: Micros = MINUTE;

/// An entry leaves out the keys past this, so that one step can read a whole history.
const MOST_KEY_BYTES: usize = 4_096;

pub(super) fn outcome(ending: &Ending, is_lost: bool) -> RunOutcome {
    match ending {
        Ending::Success => RunOutcome::Success,
        _ if is_lost => RunOutcome::Lost,
        Ending::Failure => RunOutcome::Failure,
        Ending::Retry => RunOutcome::Retry,
        Ending::Pause { .. } => RunOutcome::Paused,
    }
}

fn keys_of(plan: &Plan) -> Vec<Text> {
    let (mut keys, mut bytes) = (Vec::new(), 0);
    for rule in plan.rules.iter() {
        if !matches!(rule, KeyedRule::Resume(_)) && !keys.contains(rule.key()) {
            bytes += rule.key().len();
            keys.extend((bytes <= MOST_KEY_BYTES).then(|| rule.key().clone()));
        }
    }
    keys
}

fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("strings and numbers always serialize")
}

/// The history's name, and for how long from the store's time `now` it is to last.
fn name_and_life(plan: &Plan, terms: HistoryTerms, now: Micros) -> (Text, Micros) {
    match plan.period() {
        Some(period) if terms.follows_period => {
            let rest_of_bucket = (period.bounds.end - now).max(0);
            (period.key.clone(), rest_of_bucket + period.retain)
        }
        Some(PeriodRule { bounds, .. }) => (
            plan.guard.clone(),
            SHORTEST_LIFE.max(2 * (bounds.end - bounds.start)),
        ),
        None => (plan.guard.clone(), SHORTEST_LIFE),
    }
}

impl Scope {
    /// `None` if the guard keeps no history. A run that has no `outcome` is still running.
    pub(super) fn run_step(
        &self,
        granted: &Granted,
        label: Option<&Text>,
        outcome: Option<RunOutcome>,
    ) -> Option<Step> {
        let (plan, now) = (&granted.plan, self.store_time());
        let terms = plan.conduct.history?;
        let (name, life) = name_and_life(plan, terms, now);
        let start = RunStart {
            holder: caller(&plan.guard, &self.process, None),
            label: label.cloned(),
            keys: keys_of(plan),
            bucket: plan.period().map(|period| period.bucket.clone()),
        };
        let end = outcome.map(|outcome| RunEnd {
            outcome,
            remarks: granted.remarks.lock().clone(),
        });
        Some(Step::NoteRun(Box::new(RunStep {
            name,
            id: granted.id_of("run"),
            started_at: granted.admitted_at?,
            start: encode(&start),
            end: end.as_ref().map(encode).unwrap_or_default(),
            is_success: outcome == Some(RunOutcome::Success),
            alive_for: granted.time_left(now).unwrap_or(LIFE_WITHOUT_LEASE).max(0),
            keep: terms.keep,
            is_default: terms.is_default,
            life,
        })))
    }

    /// How often a run must be heard of, so that neither it nor its history expires.
    pub(super) fn run_interval(&self, granted: &Granted) -> Micros {
        let Some(terms) = granted.plan.conduct.history else {
            return FOREVER;
        };
        let (_, shortest_life) = name_and_life(&granted.plan, terms, FOREVER);
        let ttl = granted.plan.leases().map(|lease| lease.ttl).min();
        (ttl.unwrap_or(LIFE_WITHOUT_LEASE).min(shortest_life) / 3).max(MILLISECOND)
    }
}
