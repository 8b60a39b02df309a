//! Trying observed rules out on a call that has been admitted.
//!
//! They are judged together by an ordinary admission, on records of their own. So they count
//! exactly what they would have let through, and nothing for a call that one would have refused.

use std::sync::Arc;

use super::Scope;
use crate::admission::Admitted;
use crate::base::{Algorithm, Calendar, Every, FOREVER, MAX_COUNT, Micros, Text};
use crate::protocol::*;
use crate::telemetry;
use crate::verdict::Objection;

/// One for the gate's guess of the time, and one for a boundary in passing.
const MOST_WRONG_BUCKETS: usize = 2;

/// With `remember`, a repeat of the call's request is not counted again.
fn admission(call: Text, label: Text, rules: &[KeyedRule], remember: bool) -> Step {
    Step::Admit(AdmitStep {
        owner: call.clone(),
        call,
        label,
        rules: rules.into(),
        patience: Default::default(),
        arrival: None,
        head_start: 0,
        has_moved: false,
        count_place: false,
        is_poll: false,
        check: false,
        remember,
        max_hold: FOREVER,
        steering: None,
    })
}

/// A rate that nobody can exhaust, whose usage is the rule's refusals in the last 24 hours.
fn refusal_counter(rule: &KeyedRule) -> Option<KeyedRule> {
    let [_, record] = rule.name().kind.observed_pair()?;
    let day = Calendar::in_utc(Every::Day);
    Some(KeyedRule::Rate(RateRule {
        record,
        key: rule.key().clone(),
        windows: vec![WindowRule::new(
            Algorithm::Sliding,
            Every::Day,
            day,
            MAX_COUNT,
            1,
        )],
    }))
}

impl Scope {
    /// If the store has not answered by `deadline`, the call goes unobserved.
    pub(super) async fn observe(&self, admitted: &mut Admitted, deadline: Micros) {
        let granted = Arc::get_mut(&mut admitted.granted).expect("no permit shares it yet");
        if granted.plan.observed.is_empty() {
            return;
        }
        let label = caller(
            &granted.plan.guard,
            &self.process,
            admitted.label.as_deref(),
        );
        let judged = self.judge_observed(granted, &label);
        match self.executor.before(deadline, judged).await.flatten() {
            Some((Answer::Granted(grant), _)) => granted.observed_at = Some(grant.at),
            Some((Answer::Denied(denial), now)) if denial.rule < granted.plan.observed.len() => {
                let rules = &granted.plan.observed;
                let objection = Objection::new(rules, &denial, now);
                telemetry::would_refuse(&granted.plan.guard, &objection);
                admitted.would_refuse = Some(objection);
                let count = refusal_counter(&rules[denial.rule]).map(|counter| {
                    admission(
                        granted.id_of("refused"),
                        label,
                        &[counter],
                        granted.may_recur,
                    )
                });
                self.executor
                    .before(deadline, self.start_aside(count))
                    .await;
            }
            Some(_) => {}
            None => self.give_back_observed(granted),
        }
    }

    /// Gives the answer and the store's time.
    async fn judge_observed(
        &self,
        granted: &mut Granted,
        label: &Text,
    ) -> Option<(Answer, Micros)> {
        for _ in 0..=MOST_WRONG_BUCKETS {
            let (call, store_time) = (granted.observation().call, self.store_time());
            let rules = &mut granted.plan.observed;
            rules.iter_mut().for_each(|rule| rule.move_to(store_time));
            let step = admission(call, label.clone(), rules, granted.may_recur);
            let reply = self.send_aside(step).await.ok()?;
            if reply.answer != Answer::WrongBucket {
                return Some((reply.answer, reply.now));
            }
        }
        None
    }

    /// Frees the slots that an unanswered step may have taken.
    fn give_back_observed(&self, granted: &Granted) {
        let mut observation = granted.observation();
        (observation.admitted_at, observation.may_recur) = (granted.admitted_at, true);
        let release = observation.finish(Ending::Retry, true);
        if let Some(step) = release.filter(|_| observation.has_lease()) {
            drop(self.start_aside([Step::Finish(step)]));
        }
    }
}
