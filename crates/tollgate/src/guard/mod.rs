//! Guards: the rules that a kind of work runs under.

mod buckets;
mod builder;
mod combinations;
mod concurrency;
mod control;
mod data;
mod inheritance;
mod latest;
mod lone_rate;
mod misleading;
mod named;
mod once;
mod plan;
mod rate;
mod reading;
mod rule;
mod schedule;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use buckets::BucketSpan;
pub use builder::GuardBuilder;
#[cfg(feature = "policy")]
pub(crate) use combinations::check_prefetched;
pub use concurrency::{Lock, Semaphore};
pub(crate) use control::{CheckedControl, control_id};
pub use control::{Override, Suspension};
pub(crate) use inheritance::{GuardSettings, is_inherited};
pub use latest::Latest;
pub(crate) use lone_rate::{KeptRates, LoneRate, RateRef};
pub(crate) use named::NamedLimits;
pub use named::{NamedRateLimit, NamedSemaphore};
pub use once::Once;
pub use rate::RateLimit;
pub use rule::Rule;
pub use schedule::{OrderedLock, Period};

use crate::base::{InvalidInput, OnLost, Text, debug_fields, invalid, limits};
use crate::protocol::Conduct;
use rule::Checked;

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

/// Gives any number of rules, each with its key.
type RulesFor<I> = Box<dyn Fn(&I) -> Result<Vec<(String, Rule)>, InvalidInput> + Send + Sync>;

/// Writes a key into an empty string. Returning one would cost the short cut a third of its time.
type WriteKey<I> = Box<dyn Fn(&I, &mut Text) -> Result<(), InvalidInput> + Send + Sync>;

/// A rule, with what it takes from the input.
struct Declared<I: ?Sized> {
    rule: Rule,
    source: RuleSource<I>,
    /// It is only observed, whatever the input.
    is_observed: bool,
    has_warned: AtomicBool,
}

enum RuleSource<I: ?Sized> {
    Fixed(Result<Checked, InvalidInput>, WriteKey<I>),
    Computed(RulesFor<I>),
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
    /// As they were given, for a guard that extends this one.
    settings: GuardSettings,
    pub(crate) lone_rate: Option<Arc<LoneRate>>,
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
    ///
    /// A rule that the input leaves out is missing, as is an observed one that the input does not
    /// suit. One with a list of keys is there for each.
    pub fn rules_for(&self, input: &I) -> Result<Vec<(String, Rule)>, InvalidInput> {
        let mut rules = Vec::with_capacity(self.rules.len());
        for declared in self.rules.iter() {
            rules.extend(declared.excuse(&self.name, declared.rules_for(input))?);
        }
        Ok(rules)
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

    /// Its calls' head start among waiters.
    pub fn priority(&self) -> Duration {
        limits::duration(self.conduct.head_start)
    }

    /// How many units of its rates a gate may charge ahead, or 0.
    pub fn prefetch(&self) -> u64 {
        self.conduct.prefetch as u64
    }

    /// How many runs it keeps in its history, if that has been set.
    pub fn history(&self) -> Option<u64> {
        self.settings.history
    }
}

impl<I: ?Sized> Declared<I> {
    /// An input that an observed rule cannot use must not cost the call its run.
    fn excuse<T: Default>(
        &self,
        guard: &str,
        result: Result<T, InvalidInput>,
    ) -> Result<T, InvalidInput> {
        match result {
            Err(error) if self.is_observed => {
                if !self.has_warned.swap(true, Relaxed) {
                    let kind = self.rule.kind();
                    tracing::warn!(
                        about = guard,
                        "guard {guard:?}: its observed {kind} is left out of calls such as this: {error}"
                    );
                }
                Ok(T::default())
            }
            result => result,
        }
    }

    fn rules_for(&self, input: &I) -> Result<Vec<(String, Rule)>, InvalidInput> {
        let mut rules = match &self.source {
            RuleSource::Fixed(_, write_key) => {
                let mut key = Text::default();
                write_key(input, &mut key)?;
                vec![(key.into(), self.rule.clone())]
            }
            RuleSource::Computed(compute) => compute(input)?,
        };
        for (key, rule) in &mut rules {
            if rule.kind() != self.rule.kind() {
                let (given, declared) = (rule.kind(), self.rule.kind());
                return Err(invalid!("a {given} was given for a {declared}"));
            } else if let Some(name) = rule.registered_name() {
                name.clone_into(key);
            }
            if self.is_observed {
                limits::check_key("a key", key)?;
                rule.check()?;
            }
        }
        Ok(rules)
    }
}

impl<I: ?Sized> Clone for Guard<I> {
    fn clone(&self) -> Self {
        Guard {
            name: self.name.clone(),
            rules: self.rules.clone(),
            conduct: self.conduct,
            settings: self.settings,
            lone_rate: self.lone_rate.clone(),
        }
    }
}

debug_fields! { Guard<I>, |it| name = it.name, rules = Vec::from_iter(it.rules()) }
