//! Working a guard out for one input.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::rule::Checked;
use super::{Conduct, Declared, Guard, RateLimit, Settings};
use crate::limits::{self, Micros, Text};
use crate::protocol::{LeaseTerms, RateRule, Rule, TicketRule};
use crate::{InvalidInput, RuleKind, Ticket};

/// Everything that one call asks for.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub guard: Text,
    /// In the order of judging, and one to a kind and key.
    pub rules: Arc<[Rule]>,
    /// One for each rule.
    pub waits: Vec<Micros>,
    /// The key of the lock that was declared first.
    pub first_lock: Option<Text>,
    pub conduct: Conduct,
}

/// The rate limits registered on a gate, each with its wait.
#[derive(Default)]
pub(crate) struct NamedLimits(RwLock<BTreeMap<Text, (RateRule, Micros)>>);

impl NamedLimits {
    pub fn register(&self, name: &str, limit: &RateLimit) -> Result<(), InvalidInput> {
        limits::check_key("a rate limit's name", name)?;
        let entry = (limit.check()?, limits::micros(limit.get_wait()));
        self.0.write().insert(name.into(), entry);
        Ok(())
    }

    fn look_up(&self, name: &str) -> Result<(RateRule, Micros), InvalidInput> {
        let registered = self.0.read();
        registered.get(name).cloned().ok_or_else(|| {
            let known: Vec<_> = registered.keys().take(10).collect();
            InvalidInput::new(format!(
                "no rate limit is registered as {name:?}; the gate has {known:?}"
            ))
        })
    }
}

impl<I: ?Sized> Declared<I> {
    fn plan(&self, input: &I, named: &NamedLimits) -> Result<(Rule, Micros), InvalidInput> {
        let (checked, key) = match &self.settings {
            Settings::Fixed(checked) => (checked.clone()?, self.key_for(&self.rule, input)?),
            Settings::Computed(compute) => {
                let rule = compute(input)?;
                (rule.check()?, self.key_for(&rule, input)?)
            }
        };
        limits::check_key("a key", &key)?;
        let (mut rule, wait) = match checked {
            Checked::Keyless { rule, wait } => (rule, wait),
            Checked::Named { cost, wait } => {
                let (mut rate, registered_wait) = named.look_up(&key)?;
                for window in &mut rate.windows {
                    window.cost = cost.unwrap_or(window.cost);
                }
                (Rule::Rate(rate), wait.unwrap_or(registered_wait))
            }
        };
        *rule.key_mut() = key;
        Ok((rule, wait))
    }

    fn plan_in(
        &self,
        guard: &Guard<I>,
        input: &I,
        named: &NamedLimits,
    ) -> Result<(Rule, Micros), InvalidInput> {
        self.plan(input, named).map_err(|error| {
            let kind = self.rule.kind();
            InvalidInput::new(format!("the {kind} of guard {:?}: {error}", guard.name))
        })
    }
}

impl<I: ?Sized> Guard<I> {
    pub(crate) fn plan(&self, input: &I, named: &NamedLimits) -> Result<Plan, InvalidInput> {
        let mut planned = Vec::with_capacity(self.rules.len());
        for declared in self.rules.iter() {
            planned.push(declared.plan_in(self, input, named)?);
        }
        let first_lock = planned
            .iter()
            .find(|(rule, _)| rule.kind() == RuleKind::Lock)
            .map(|(rule, _)| rule.key().clone());
        planned.sort_by(|(a, _), (b, _)| a.order().cmp(&b.order()));

        let mut rules: Vec<Rule> = Vec::with_capacity(planned.len());
        let mut waits: Vec<Micros> = Vec::with_capacity(planned.len());
        for (rule, wait) in planned {
            match rules.last_mut().zip(waits.last_mut()) {
                Some((last, last_wait)) if last.order() == rule.order() => {
                    *last_wait = wait.max(*last_wait);
                    merge(last, rule).map_err(|error| {
                        InvalidInput::new(format!("guard {:?}: {error}", self.name))
                    })?;
                }
                _ => {
                    rules.push(rule);
                    waits.push(wait);
                }
            }
        }
        Ok(Plan {
            guard: self.name.clone(),
            rules: rules.into(),
            waits,
            first_lock,
            conduct: self.conduct,
        })
    }

    /// The ordered lock alone, since whoever issues a ticket may not know the other rules' inputs.
    pub(crate) fn plan_ticket(&self, input: &I) -> Result<TicketRule, InvalidInput> {
        for declared in self.rules.iter() {
            if declared.rule.kind() == RuleKind::OrderedLock
                && let (Rule::Ticket(rule), _) =
                    declared.plan_in(self, input, &NamedLimits::default())?
            {
                return Ok(rule);
            }
        }
        Err(InvalidInput::new(format!(
            "guard {:?} has no ordered lock, so it has no tickets",
            self.name
        )))
    }
}

/// Makes two rules of one kind and key count once, at the stricter of their settings.
fn merge(kept: &mut Rule, other: Rule) -> Result<(), InvalidInput> {
    let longer = |a: LeaseTerms, b: LeaseTerms| LeaseTerms {
        ttl: a.ttl.max(b.ttl),
        auto_extend: a.auto_extend || b.auto_extend,
    };
    match (kept, other) {
        (Rule::Lock(kept), Rule::Lock(other)) => {
            kept.shared &= other.shared;
            kept.lease = longer(kept.lease, other.lease);
        }
        (Rule::Semaphore(kept), Rule::Semaphore(other)) => {
            kept.limit = kept.limit.min(other.limit);
            kept.weight = kept.weight.max(other.weight);
            kept.lease = longer(kept.lease, other.lease);
        }
        (Rule::Rate(kept), Rule::Rate(other)) => {
            for window in other.windows {
                kept.add(window)?;
            }
        }
        _ => {}
    }
    Ok(())
}

impl Plan {
    /// Gives the ordered lock its ticket, and insists that the two belong together.
    pub fn present(&mut self, ticket: Option<Ticket>) -> Result<(), InvalidInput> {
        let fail =
            |cause: String| Err(InvalidInput::new(format!("guard {:?} {cause}", self.guard)));
        match (self.rules.first(), ticket) {
            (Some(Rule::Ticket(rule)), Some(ticket)) if rule.ticket.key == ticket.key() => {
                let lease = rule.lease;
                Arc::make_mut(&mut self.rules)[0] = Rule::Ticket(TicketRule {
                    ticket: ticket.0,
                    lease,
                });
                Ok(())
            }
            (Some(Rule::Ticket(rule)), Some(ticket)) => fail(format!(
                "orders the key {:?}, but the ticket is for {:?}",
                rule.ticket.key,
                ticket.key()
            )),
            (Some(Rule::Ticket(_)), None) => {
                fail("has an ordered lock, so the call needs a ticket".into())
            }
            (Some(Rule::Resume(_)), Some(_)) => {
                fail("is being resumed, and a paused run carries its own ticket".into())
            }
            (_, Some(_)) => fail("has no ordered lock, but the call has a ticket".into()),
            (_, None) => Ok(()),
        }
    }
}
