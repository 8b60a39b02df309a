//! Working a guard out for one input.

use super::{Declared, Guard, NamedLimits, RuleSource};
use crate::base::{InvalidInput, MAX_RULES, Micros, RuleKind, Text, invalid};
use crate::protocol::{KeyedRule, LeaseTerms, PeriodRule, Plan, TicketRule};

type RulesWithWaits = Vec<(KeyedRule, Micros)>;

impl<I: ?Sized> Declared<I> {
    fn plan(
        &self,
        input: &I,
        named: &NamedLimits,
        to: &mut RulesWithWaits,
    ) -> Result<(), InvalidInput> {
        if let RuleSource::Fixed(checked, write_key) = &self.source {
            let mut key = Text::default();
            write_key(input, &mut key)?;
            to.push(checked.clone()?.on(key, named)?);
            return Ok(());
        }
        let rules = self.rules_for(input)?;
        if rules.len() > 1 && self.rule.kind().is_single() {
            return Err(invalid!("a call may have only one"));
        }
        for (key, rule) in rules.into_iter().take(MAX_RULES + 1) {
            to.push(rule.check()?.on(key.into(), named)?);
        }
        Ok(())
    }
}

impl<I: ?Sized> Guard<I> {
    pub(crate) fn plan(&self, input: &I, named: &NamedLimits) -> Result<Plan, InvalidInput> {
        self.plan_of(self.plan_kinds(input, named, |_| true)?)
    }

    fn plan_kinds(
        &self,
        input: &I,
        named: &NamedLimits,
        is_wanted: fn(RuleKind) -> bool,
    ) -> Result<RulesWithWaits, InvalidInput> {
        let mut planned = Vec::with_capacity(self.rules.len());
        for declared in self.rules.iter().filter(|it| is_wanted(it.rule.kind())) {
            let result = declared.plan(input, named, &mut planned);
            declared.excuse(&self.name, result).map_err(|error| {
                let kind = declared.rule.kind();
                invalid!("the {kind} of guard {:?}: {error}", self.name)
            })?;
        }
        if planned.len() > MAX_RULES {
            let name = &self.name;
            let message =
                format!("guard {name:?}: this input gives it more than {MAX_RULES} rules");
            return Err(InvalidInput::new(message));
        }
        Ok(planned)
    }

    pub(super) fn plan_of(&self, mut planned: RulesWithWaits) -> Result<Plan, InvalidInput> {
        let first_lock = planned
            .iter()
            .find(|(rule, _)| rule.kind() == RuleKind::Lock)
            .map(|(rule, _)| rule.key().clone());
        let mut observed = Vec::new();
        if planned.iter().any(|(rule, _)| rule.is_observed()) {
            let extracted = planned.extract_if(.., |(rule, _)| rule.is_observed());
            observed = self.sorted_and_merged(extracted.collect())?.0;
        }
        let (rules, waits) = self.sorted_and_merged(planned)?;
        Ok(Plan {
            guard: self.name.clone(),
            rules: rules.into(),
            waits,
            observed,
            first_lock,
            conduct: self.conduct,
        })
    }

    /// Gives the rules, and their waits.
    fn sorted_and_merged(
        &self,
        mut planned: RulesWithWaits,
    ) -> Result<(Vec<KeyedRule>, Vec<Micros>), InvalidInput> {
        planned.sort_by(|(a, _), (b, _)| a.order().cmp(&b.order()));
        let mut rules: Vec<KeyedRule> = Vec::with_capacity(planned.len());
        let mut waits: Vec<Micros> = Vec::with_capacity(planned.len());
        for (rule, wait) in planned {
            match rules.last_mut().zip(waits.last_mut()) {
                Some((last, last_wait)) if last.order() == rule.order() => {
                    *last_wait = wait.max(*last_wait);
                    merge(last, rule)
                        .map_err(|error| invalid!("guard {:?}: {error}", self.name))?;
                }
                _ => {
                    rules.push(rule);
                    waits.push(wait);
                }
            }
        }
        Ok((rules, waits))
    }

    /// The period alone, since whoever watches it may not know the other rules' inputs.
    pub(crate) fn plan_period(&self, input: &I) -> Result<Option<PeriodRule>, InvalidInput> {
        let is_period = |kind| kind == RuleKind::Period;
        let mut planned = self.plan_kinds(input, &NamedLimits::default(), is_period)?;
        Ok(match planned.pop() {
            Some((KeyedRule::Period(rule), _)) => Some(rule),
            _ => None,
        })
    }

    /// The ordered lock or latest alone, since whoever issues a ticket may not know other inputs.
    pub(crate) fn plan_ticket(&self, input: &I) -> Result<TicketRule, InvalidInput> {
        let mut planned = self.plan_kinds(input, &NamedLimits::default(), RuleKind::has_tickets)?;
        if let Some((KeyedRule::Ticket(rule), _)) = planned.pop() {
            return Ok(rule);
        }
        Err(invalid!(
            "guard {:?} has no ordered lock or latest, so it has no tickets",
            self.name
        ))
    }
}

/// Makes two rules of one kind and key count once, at the stricter of their settings.
fn merge(kept: &mut KeyedRule, other: KeyedRule) -> Result<(), InvalidInput> {
    let longer = |a: LeaseTerms, b: LeaseTerms| LeaseTerms {
        ttl: a.ttl.max(b.ttl),
        auto_extend: a.auto_extend || b.auto_extend,
    };
    match (kept, other) {
        (KeyedRule::Lock(kept), KeyedRule::Lock(other)) => {
            kept.shared &= other.shared;
            kept.lease = longer(kept.lease, other.lease);
        }
        (KeyedRule::Semaphore(kept), KeyedRule::Semaphore(other)) => {
            kept.limit = kept.limit.min(other.limit);
            kept.weight = kept.weight.max(other.weight);
            kept.lease = longer(kept.lease, other.lease);
        }
        (KeyedRule::Rate(kept), KeyedRule::Rate(other)) => {
            for window in other.windows {
                kept.add(window)?;
            }
        }
        _ => {}
    }
    Ok(())
}
