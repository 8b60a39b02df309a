//! Rate limits and semaphores that guards share by name.

use std::collections::BTreeMap;
use std::time::Duration;

use super::rule::{Checked, settings};
use super::{Rule, Semaphore};
use crate::base::{InvalidInput, Micros, Mutex, RuleKind, Text, fork, invalid, limits};
use crate::protocol::KeyedRule;

/// A use of the rate limit that is [registered](crate::Gate::register_rate_limit) under a name.
///
/// The name is its key, and it is looked up at each call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct NamedRateLimit {
    name: String,
    pub(crate) cost: Option<u64>,
    wait: Option<Duration>,
    observe: Option<bool>,
}

impl NamedRateLimit {
    /// A use with the registered limit's own cost and wait.
    pub fn new(name: impl Into<String>) -> NamedRateLimit {
        NamedRateLimit {
            name: name.into(),
            cost: None,
            wait: None,
            observe: None,
        }
    }

    /// The name under which the limit is registered.
    pub fn name(&self) -> &str {
        &self.name
    }

    settings! { Option:
        /// What a call is charged.
        cost / get_cost: u64;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
        /// Whether this use is only [observed](crate::RateLimit::observe).
        observe / get_observe: bool;
    }

    pub(super) fn check(&self) -> Result<Checked, InvalidInput> {
        limits::check_key("a rate limit's name", &self.name)?;
        let cost = self.cost.map(|cost| limits::check_count("a cost", cost));
        Ok(Checked::Named(NamedUse {
            kind: RuleKind::RateLimit,
            amount: cost.transpose()?,
            wait: self.wait.map(limits::micros),
            observe: self.observe,
        }))
    }
}

/// A use of the semaphore that is [registered](crate::Gate::register_semaphore) under a name.
///
/// The name is its key, and it is looked up at each call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct NamedSemaphore {
    name: String,
    pub(crate) weight: Option<u64>,
    wait: Option<Duration>,
    observe: Option<bool>,
}

impl NamedSemaphore {
    /// A use with the registered semaphore's own weight and wait.
    pub fn new(name: impl Into<String>) -> NamedSemaphore {
        NamedSemaphore {
            name: name.into(),
            weight: None,
            wait: None,
            observe: None,
        }
    }

    /// The name under which the semaphore is registered.
    pub fn name(&self) -> &str {
        &self.name
    }

    settings! { Option:
        /// How many slots a call takes.
        weight / get_weight: u64;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
        /// Whether this use is only [observed](crate::Semaphore::observe).
        observe / get_observe: bool;
    }

    /// The `registered` semaphore, as this use of it has it.
    #[doc(hidden)]
    pub fn applied_to(&self, registered: &Semaphore) -> Semaphore {
        registered
            .clone()
            .weight(self.weight.unwrap_or(registered.get_weight()))
            .wait(self.wait.unwrap_or(registered.get_wait()))
            .observe(self.observe.unwrap_or(registered.get_observe()))
    }

    pub(super) fn check(&self) -> Result<Checked, InvalidInput> {
        limits::check_key("a semaphore's name", &self.name)?;
        let check_weight = |weight| limits::check_positive("a semaphore's weight", weight);
        Ok(Checked::Named(NamedUse {
            kind: RuleKind::Semaphore,
            amount: self.weight.map(check_weight).transpose()?,
            wait: self.wait.map(limits::micros),
            observe: self.observe,
        }))
    }
}

macro_rules! from_name {
    ($($type:ident),*) => {$(
        impl From<&str> for $type {
            fn from(name: &str) -> $type {
                $type::new(name)
            }
        }

        impl From<String> for $type {
            fn from(name: String) -> $type {
                $type::new(name)
            }
        }
    )*};
}

from_name!(NamedRateLimit, NamedSemaphore);

/// What a use changes in the registered rule.
#[derive(Debug, Clone)]
pub(crate) struct NamedUse {
    kind: RuleKind,
    /// The cost or the weight.
    amount: Option<i64>,
    wait: Option<Micros>,
    observe: Option<bool>,
}

/// The rules that are registered on a gate. A forked child goes on using them.
#[derive(Default)]
pub(crate) struct NamedLimits(Mutex<BTreeMap<KindAndName, Registered>>);

type KindAndName = (u8, Text);

struct Registered {
    rule: Rule,
    /// With its wait.
    planned: (KeyedRule, Micros),
}

impl NamedLimits {
    pub fn register(&self, name: &str, rule: Rule) -> Result<(), InvalidInput> {
        let kind = rule.kind();
        limits::check_key(&format!("a {kind}'s name"), name)?;
        let planned = rule.check()?.on(name.into(), self)?;
        if let Rule::RateLimit(limit) = &rule {
            limit.warn_if_misleading("rate limit", name);
        }
        let _no_fork = fork::hold_off();
        self.0
            .lock()
            .insert((kind as u8, name.into()), Registered { rule, planned });
        Ok(())
    }

    pub fn get(&self, kind: RuleKind, name: &str) -> Option<Rule> {
        let (_no_fork, registered) = (fork::hold_off(), self.0.lock());
        Some(registered.get(&(kind as u8, name.into()))?.rule.clone())
    }

    /// Gives the rule, and its wait.
    pub fn rule_for(&self, name: &str, it: &NamedUse) -> Result<(KeyedRule, Micros), InvalidInput> {
        let (mut rule, wait) = self.look_up(it.kind, name)?;
        match (&mut rule, it.amount) {
            (KeyedRule::Rate(rate), Some(cost)) => {
                rate.windows
                    .iter_mut()
                    .for_each(|window| window.cost = cost);
            }
            (KeyedRule::Semaphore(semaphore), Some(weight)) => semaphore.weight = weight,
            _ => {}
        }
        if let Some(is_observed) = it.observe {
            rule.set_observed(is_observed);
        }
        Ok((rule, it.wait.unwrap_or(wait)))
    }

    fn look_up(&self, kind: RuleKind, name: &str) -> Result<(KeyedRule, Micros), InvalidInput> {
        let (_no_fork, registered) = (fork::hold_off(), self.0.lock());
        let found = registered.get(&(kind as u8, name.into()));
        found.map(|it| it.planned.clone()).ok_or_else(|| {
            let of_kind = registered.keys().filter(|(of, _)| *of == kind as u8);
            let known: Vec<_> = of_kind.map(|(_, name)| name).take(10).collect();
            invalid!("no {kind} is registered as {name:?}; the gate has {known:?}")
        })
    }
}
