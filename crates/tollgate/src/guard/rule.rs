//! A guard's rules, as they are read back.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Lock, NamedRateLimit, OrderedLock, Period, RateLimit, Semaphore};
use crate::limits::{self, Micros};
use crate::{InvalidInput, protocol};

/// A kind of rule. They are judged in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RuleKind {
    /// The paused run that a resume takes up. No guard declares one.
    Pause,
    /// An [`OrderedLock`].
    OrderedLock,
    /// A [`Period`].
    Period,
    /// A [`RateLimit`] or a [`NamedRateLimit`].
    RateLimit,
    /// A [`Lock`].
    Lock,
    /// A [`Semaphore`].
    Semaphore,
}

impl fmt::Display for RuleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            RuleKind::Pause => "pause",
            RuleKind::OrderedLock => "ordered lock",
            RuleKind::Period => "period",
            RuleKind::RateLimit => "rate limit",
            RuleKind::Lock => "lock",
            RuleKind::Semaphore => "semaphore",
        })
    }
}

/// One rule of a guard, without its key.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// A lock.
    Lock(Lock),
    /// A semaphore.
    Semaphore(Semaphore),
    /// A rate limit with windows of its own.
    RateLimit(RateLimit),
    /// A rate limit that is registered on the gate.
    NamedRateLimit(NamedRateLimit),
    /// A period.
    Period(Period),
    /// An ordered lock.
    OrderedLock(OrderedLock),
    /// A rule whose settings depend on the input. See [`Guard::rules_for`](crate::Guard::rules_for).
    Computed(RuleKind),
}

/// A rule whose settings are within the limits.
#[derive(Debug, Clone)]
pub(crate) enum Checked {
    /// Its key is still empty.
    Keyless { rule: protocol::Rule, wait: Micros },
    Named {
        cost: Option<i64>,
        wait: Option<Micros>,
    },
}

impl Rule {
    /// Which kind of rule it is.
    pub fn kind(&self) -> RuleKind {
        match self {
            Rule::Lock(_) => RuleKind::Lock,
            Rule::Semaphore(_) => RuleKind::Semaphore,
            Rule::RateLimit(_) | Rule::NamedRateLimit(_) => RuleKind::RateLimit,
            Rule::Period(_) => RuleKind::Period,
            Rule::OrderedLock(_) => RuleKind::OrderedLock,
            Rule::Computed(kind) => *kind,
        }
    }

    pub(crate) fn check(&self) -> Result<Checked, InvalidInput> {
        let (rule, wait) = match self {
            Rule::Lock(lock) => (lock.check()?, lock.get_wait()),
            Rule::Semaphore(semaphore) => (semaphore.check()?, semaphore.get_wait()),
            Rule::RateLimit(limit) => (protocol::Rule::Rate(limit.check()?), limit.get_wait()),
            Rule::Period(period) => (period.check()?, period.get_wait()),
            Rule::OrderedLock(ordered) => (ordered.check()?, ordered.get_wait()),
            Rule::NamedRateLimit(named) => return named.check(),
            Rule::Computed(kind) => {
                return Err(InvalidInput::new(format!("a {kind} has no settings")));
            }
        };
        let wait = limits::micros(wait);
        Ok(Checked::Keyless { rule, wait })
    }
}

pub(super) const DEFAULT_TTL: Duration = Duration::from_secs(60);

pub(super) fn check_lease(
    ttl: Duration,
    auto_extend: bool,
) -> Result<protocol::LeaseTerms, InvalidInput> {
    let ttl = limits::check_length("a lease's ttl", ttl)?;
    Ok(protocol::LeaseTerms { ttl, auto_extend })
}

/// Defines a chainable setter and its getter for each field.
macro_rules! settings {
    ($($(#[$doc:meta])* $field:ident / $getter:ident: $type:ty;)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field;
            self
        }

        #[doc = concat!("The value of [`Self::", stringify!($field), "`].")]
        pub fn $getter(&self) -> $type {
            self.$field
        }
    )*};
}
pub(super) use settings;
