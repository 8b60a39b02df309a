//! Guards: the rules that a kind of work runs under.

mod builder;
mod concurrency;
mod lone_rate;
mod plan;
mod rate;
mod rule;
mod schedule;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use builder::GuardBuilder;
pub use concurrency::{Lock, Semaphore};
pub(crate) use lone_rate::{KeptRates, LoneRate, RateRef};
pub(crate) use plan::{NamedLimits, Plan};
pub use rate::{Algorithm, NamedRateLimit, RateLimit};
pub use rule::{Rule, RuleKind};
pub use schedule::{OrderedLock, Period};

use crate::InvalidInput;
use crate::limits::{self, Micros, Text};
use rule::Checked;

/// What [`Call::run`](crate::Call::run) does with work whose lease is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnLost {
    /// Drop the work, and return [`Error::LeaseLost`](crate::Error::LeaseLost).
    #[default]
    Stop,
    /// Let the work finish, and report the loss with its result.
    Continue,
}

/// What a call does when the store gives no verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnStoreError {
    /// Return [`Error::Store`](crate::Error::Store).
    #[default]
    Deny,
    /// Give a degraded permit. Only for guards of rate limits and semaphores alone.
    Allow,
}

/// A guard's settings that are not rules.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Conduct {
    pub on_lost: OnLost,
    pub max_hold: Option<Micros>,
    pub allow_on_store_error: bool,
}

type FromInput<I, T> = Arc<dyn Fn(&I) -> Result<T, InvalidInput> + Send + Sync>;

/// Writes a key into an empty string. Returning one would cost the short cut a third of its time.
type WriteKey<I> = Arc<dyn Fn(&I, &mut Text) -> Result<(), InvalidInput> + Send + Sync>;

/// A rule, with what it takes from the input.
struct Declared<I: ?Sized> {
    rule: Rule,
    key: WriteKey<I>,
    settings: Settings<I>,
}

enum Settings<I: ?Sized> {
    Fixed(Result<Checked, InvalidInput>),
    Computed(FromInput<I, Rule>),
}

/// A named set of rules for work whose input is an `I`. Cloning is cheap.
///
/// ```
/// use tollgate::{Every, Guard, Lock, RateLimit};
///
/// let refund = Guard::builder("refund")
///     .with_lock(Lock::new(), |order: &u64| format!("order:{order}"))
///     .with_rate_limit(RateLimit::new(3, Every::Second), |_| "stripe")
///     .build()?;
/// assert_eq!(refund.rules().count(), 2);
/// # Ok::<(), tollgate::InvalidInput>(())
/// ```
pub struct Guard<I: ?Sized = ()> {
    name: Text,
    rules: Arc<[Arc<Declared<I>>]>,
    conduct: Conduct,
    lone_rate: Option<Arc<LoneRate>>,
}

impl<I: ?Sized> Guard<I> {
    /// Starts a guard. Its name appears in verdicts, `status`, events and metrics.
    pub fn builder(name: impl Into<String>) -> GuardBuilder<I> {
        GuardBuilder::new(name.into())
    }

    /// The guard's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The rules as they were declared, inherited ones first.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|declared| &declared.rule)
    }

    /// Each rule's key and settings for one input, in the order of [`Guard::rules`].
    pub fn rules_for(&self, input: &I) -> Result<Vec<(String, Rule)>, InvalidInput> {
        let resolve = |declared: &Arc<Declared<I>>| {
            let rule = match &declared.settings {
                Settings::Fixed(_) => declared.rule.clone(),
                Settings::Computed(compute) => compute(input)?,
            };
            Ok((declared.key_for(&rule, input)?.into(), rule))
        };
        self.rules.iter().map(resolve).collect()
    }

    /// What happens to work whose lease is lost.
    pub fn on_lost(&self) -> OnLost {
        self.conduct.on_lost
    }

    /// What happens when the store gives no verdict.
    pub fn on_store_error(&self) -> OnStoreError {
        if self.conduct.allow_on_store_error {
            return OnStoreError::Allow;
        }
        OnStoreError::Deny
    }

    /// For how long a permit's leases are renewed, if not for ever.
    pub fn max_hold(&self) -> Option<Duration> {
        self.conduct.max_hold.map(limits::duration)
    }
}

impl<I: ?Sized> Declared<I> {
    fn key_for(&self, rule: &Rule, input: &I) -> Result<Text, InvalidInput> {
        let mut key = Text::default();
        match rule {
            Rule::NamedRateLimit(named) => key.push_str(named.name()),
            _ => (self.key)(input, &mut key)?,
        }
        Ok(key)
    }
}

impl<I: ?Sized> Clone for Guard<I> {
    fn clone(&self) -> Self {
        Guard {
            name: self.name.clone(),
            rules: self.rules.clone(),
            conduct: self.conduct,
            lone_rate: self.lone_rate.clone(),
        }
    }
}

impl<I: ?Sized> fmt::Debug for Guard<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("name", &self.name)
            .field("rules", &self.rules().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
