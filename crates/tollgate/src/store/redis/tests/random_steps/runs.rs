//! Steps like the one before, as many callers of one guard send them.

use std::sync::Arc;

use compact_str::format_compact;

use super::{Call, RandomSteps, Theme};
use crate::protocol::{AdmitStep, Ending, FinishStep, KeyedRule, Request, Step};

pub(super) fn leased(rules: &[KeyedRule]) -> Arc<[KeyedRule]> {
    let leased = rules.iter().filter(|rule| rule.lease().is_some());
    leased.cloned().collect()
}

impl RandomSteps {
    pub(super) fn continue_run(&mut self) -> Option<Request> {
        let goes_on = match self.theme {
            Theme::Quiet => !self.odds(6),
            Theme::Mixed => self.odds(20),
            _ => self.odds(6),
        };
        let last = self.sent.last().filter(|_| goes_on)?.clone();
        let step = match &last.step {
            Step::Admit(admit) => {
                let admit = self.another_call(admit);
                self.calls.push(Call {
                    gate: last.gate.clone(),
                    admit: admit.clone(),
                    charged_at: self.now,
                });
                Step::Admit(admit)
            }
            Step::Finish(finish) if !matches!(finish.ending, Ending::Pause { .. }) => {
                let mut calls = self.calls.iter().map(|call| &call.admit);
                let index = calls.rposition(|admit| admit.call == finish.call)?;
                let earlier = &self.calls[index.checked_sub(1)?].admit;
                Step::Finish(FinishStep {
                    call: earlier.call.clone(),
                    rules: leased(&earlier.rules),
                    ..finish.clone()
                })
            }
            _ => return None,
        };
        Some(Request { step, ..last })
    }

    /// The keys `k` and `l` stay shared. The others are mostly fresh, and now and then in use.
    fn another_call(&mut self, like: &AdmitStep) -> AdmitStep {
        let call = self.id();
        let mut rules = like.rules.to_vec();
        for (index, rule) in rules.iter_mut().enumerate() {
            let key = match rule {
                KeyedRule::Period(rule) => &mut rule.key,
                KeyedRule::Once(rule) => &mut rule.key,
                KeyedRule::Rate(rule) => &mut rule.key,
                KeyedRule::Lock(rule) => &mut rule.key,
                KeyedRule::Semaphore(rule) => &mut rule.key,
                KeyedRule::Resume(_) | KeyedRule::Ticket(_) => continue,
            };
            if key.len() > 1 {
                *key = match self.odds(8) {
                    true => self.key(),
                    false => format_compact!("own{index}:{}", self.rng.u8(..)),
                };
            }
        }
        rules.sort_by(|a, b| a.order().cmp(&b.order()));
        rules.dedup_by(|a, b| a.order() == b.order());
        AdmitStep {
            owner: call.clone(),
            call,
            rules: rules.into(),
            arrival: None,
            ..like.clone()
        }
    }
}
