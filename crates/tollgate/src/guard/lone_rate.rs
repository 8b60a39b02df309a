//! A guard whose only rule is one rate limit, planned ahead for the gate's short cut.

use super::{Guard, Rule, RuleSource};
use crate::base::{Text, limits};
use crate::protocol::{KeyedRule, Plan};
use crate::rules::Readings;
use crate::telemetry::Verdicts;

pub(crate) struct LoneRate {
    /// Its key is still empty.
    pub plan: Plan,
    pub verdicts: Verdicts,
}

impl<I: ?Sized> Guard<I> {
    pub(super) fn plan_lone_rate(&self) -> Option<LoneRate> {
        let [only] = &*self.rules else { return None };
        let Rule::RateLimit(limit) = &only.rule else {
            return None;
        };
        let has_side_steps = limit.get_observe() || self.conduct.history.is_some();
        if has_side_steps || limit.windows().len() > Readings::default().len() {
            return None;
        }
        let rule = KeyedRule::Rate(limit.check().ok()?);
        let wait = limits::micros(limit.get_wait());
        let plan = self.plan_of(vec![(rule, wait)]).ok()?;
        let verdicts = Verdicts::new(&self.name);
        Some(LoneRate { plan, verdicts })
    }

    /// Writes the lone rate's key, and says whether it is a valid one.
    #[inline]
    pub(crate) fn write_lone_key(&self, input: &I, key: &mut Text) -> bool {
        let RuleSource::Fixed(_, write) = &self.rules[0].source else {
            return false;
        };
        write(input, key).is_ok() && limits::is_key(key)
    }
}
