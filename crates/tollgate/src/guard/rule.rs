//! A guard's rules, as they are read back.

use std::time::Duration;

use super::named::{NamedLimits, NamedUse};
use super::{
    Latest, Lock, NamedRateLimit, NamedSemaphore, Once, OrderedLock, Period, RateLimit, Semaphore,
};
use crate::base::{InvalidInput, Micros, RuleKind, Text, invalid, limits};
use crate::protocol::{KeyedRule, LeaseTerms};

/// One rule of a guard, without its key.
///
/// It deserializes from a table under the name of its kind, such as `{"lock": {"ttl": "30s"}}`, with
/// the names of its setters as fields. A rate limit may be just its text, as in `{"rate_limit": "3/s"}`.
/// A named rule does not deserialize, so make it from its name.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// A lock.
    Lock(Lock),
    /// A semaphore.
    Semaphore(Semaphore),
    /// A rate limit with windows of its own.
    RateLimit(RateLimit),
    /// A rate limit that is registered on the gate.
    #[serde(skip)]
    NamedRateLimit(NamedRateLimit),
    /// A period.
    Period(Period),
    /// An ordered lock.
    OrderedLock(OrderedLock),
    /// A rule whose settings depend on the input. See [`Guard::rules_for`](crate::Guard::rules_for).
    #[serde(skip)]
    Computed(RuleKind),
    /// A semaphore that is registered on the gate.
    #[serde(skip)]
    NamedSemaphore(NamedSemaphore),
    /// A once.
    Once(Once),
    /// A latest.
    Latest(Latest),
}

/// A rule whose settings are within the limits.
#[derive(Debug, Clone)]
pub(crate) enum Checked {
    /// With its wait. Its key is still empty.
    Keyless(KeyedRule, Micros),
    Named(NamedUse),
}

impl Checked {
    /// Gives the rule, and its wait.
    pub fn on(self, key: Text, named: &NamedLimits) -> Result<(KeyedRule, Micros), InvalidInput> {
        limits::check_key("a key", &key)?;
        match self {
            Checked::Keyless(mut rule, wait) => {
                *rule.key_mut() = key;
                Ok((rule, wait))
            }
            Checked::Named(named_use) => named.rule_for(&key, &named_use),
        }
    }
}

impl Rule {
    /// Which kind of rule it is.
    pub fn kind(&self) -> RuleKind {
        match self {
            Rule::Lock(_) => RuleKind::Lock,
            Rule::Semaphore(_) | Rule::NamedSemaphore(_) => RuleKind::Semaphore,
            Rule::RateLimit(_) | Rule::NamedRateLimit(_) => RuleKind::RateLimit,
            Rule::Period(_) => RuleKind::Period,
            Rule::OrderedLock(_) => RuleKind::OrderedLock,
            Rule::Once(_) => RuleKind::Once,
            Rule::Latest(_) => RuleKind::Latest,
            Rule::Computed(kind) => *kind,
        }
    }

    /// The name of a rule that is registered on the gate, which is also its key.
    pub(crate) fn registered_name(&self) -> Option<&str> {
        match self {
            Rule::NamedRateLimit(named) => Some(named.name()),
            Rule::NamedSemaphore(named) => Some(named.name()),
            _ => None,
        }
    }

    pub(crate) fn is_observed(&self) -> bool {
        match self {
            Rule::RateLimit(limit) => limit.get_observe(),
            Rule::Semaphore(semaphore) => semaphore.get_observe(),
            Rule::NamedRateLimit(named) => named.get_observe() == Some(true),
            Rule::NamedSemaphore(named) => named.get_observe() == Some(true),
            _ => false,
        }
    }

    pub(crate) fn check(&self) -> Result<Checked, InvalidInput> {
        let (mut rule, wait) = match self {
            Rule::Lock(lock) => (lock.check()?, lock.get_wait()),
            Rule::Semaphore(semaphore) => (semaphore.check()?, semaphore.get_wait()),
            Rule::RateLimit(limit) => (KeyedRule::Rate(limit.check()?), limit.get_wait()),
            Rule::Period(period) => (period.check()?, period.get_wait()),
            Rule::OrderedLock(ordered) => (ordered.check()?, ordered.get_wait()),
            Rule::Once(once) => (once.check()?, once.get_wait()),
            Rule::Latest(latest) => (latest.check()?, latest.get_wait().unwrap_or_default()),
            Rule::NamedRateLimit(named) => return named.check(),
            Rule::NamedSemaphore(named) => return named.check(),
            Rule::Computed(kind) => return Err(invalid!("a {kind} has no settings")),
        };
        rule.set_observed(self.is_observed());
        Ok(Checked::Keyless(rule, limits::micros(wait)))
    }
}

pub(super) const DEFAULT_TTL: Duration = Duration::from_secs(60);

pub(super) fn check_lease(ttl: Duration, auto_extend: bool) -> Result<LeaseTerms, InvalidInput> {
    let ttl = limits::check_length("a lease's ttl", ttl)?;
    Ok(LeaseTerms { ttl, auto_extend })
}

/// Defines a chainable setter and its getter for each field. `Option:` is for those that may be unset.
macro_rules! settings {
    (Option: $($(#[$doc:meta])* $field:ident / $getter:ident: $type:ty;)*) => {
        $(settings!(@one $(#[$doc])* $field / $getter: $type => Option<$type>);)*
    };
    ($($(#[$doc:meta])* $field:ident / $getter:ident: $type:ty;)*) => {
        $(settings!(@one $(#[$doc])* $field / $getter: $type => $type);)*
    };
    (@one $(#[$doc:meta])* $field:ident / $getter:ident: $type:ty => $stored:ty) => {
        $(#[$doc])*
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field.into();
            self
        }

        #[doc = concat!("The value of [`Self::", stringify!($field), "`].")]
        pub fn $getter(&self) -> $stored {
            self.$field
        }
    };
}
pub(super) use settings;
