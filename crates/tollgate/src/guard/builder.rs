//! Declaring a guard.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::combinations::check_rules;
use super::{
    Declared, Guard, GuardSettings, Latest, Lock, NamedRateLimit, NamedSemaphore, OnStoreError,
    Once, OrderedLock, Period, RateLimit, Rule, RuleSource, Semaphore, is_inherited,
};
use crate::base::{InvalidInput, MAX_HISTORY, OnLost, RuleKind, debug_fields, invalid, limits};
use crate::protocol::{Conduct, HistoryTerms};

/// Builds a [`Guard`]. Each rule comes with a function from the work's input to the rule's key.
///
/// The methods that end in `_from` work out the rule's settings from the input too, at each call.
#[must_use]
pub struct GuardBuilder<I: ?Sized> {
    name: String,
    inherited: Vec<Arc<Declared<I>>>,
    own: Vec<Arc<Declared<I>>>,
    dropped: Vec<RuleKind>,
    settings: GuardSettings,
    parent_settings: GuardSettings,
    default_history: u64,
    is_undeclared: bool,
}

impl<I: ?Sized> GuardBuilder<I> {
    pub(super) fn new(name: String) -> Self {
        GuardBuilder {
            name,
            inherited: Vec::new(),
            own: Vec::new(),
            dropped: Vec::new(),
            settings: GuardSettings::default(),
            parent_settings: GuardSettings::default(),
            default_history: 0,
            is_undeclared: false,
        }
    }

    /// Inherits a guard's rules and settings. A period, once, latest or ordered lock here replaces
    /// the parent's.
    pub fn extends(mut self, parent: &Guard<I>) -> Self {
        self.inherited.extend(parent.rules.iter().cloned());
        self.parent_settings = parent.settings;
        self
    }

    /// Drops the inherited rules of one kind.
    pub fn without(mut self, kind: RuleKind) -> Self {
        self.dropped.push(kind);
        self
    }

    /// Adds a lock.
    pub fn with_lock<K: Display + 'static>(
        self,
        lock: Lock,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(lock, key)
    }

    /// Adds a semaphore.
    pub fn with_semaphore<K: Display + 'static>(
        self,
        semaphore: Semaphore,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(semaphore, key)
    }

    /// Adds a semaphore whose limit or weight depends on the input.
    pub fn with_semaphore_from<K: Display + 'static>(
        self,
        semaphore: impl Fn(&I) -> Semaphore + Send + Sync + 'static,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_one_from(RuleKind::Semaphore, semaphore, key)
    }

    /// Adds a semaphore that is [registered](crate::Gate::register_semaphore) on the gate.
    pub fn with_named_semaphore(self, semaphore: impl Into<NamedSemaphore>) -> Self {
        self.with_rule(semaphore.into(), |_| "")
    }

    /// Adds a registered semaphore whose name or weight depends on the input.
    pub fn with_named_semaphore_from(
        self,
        semaphore: impl Fn(&I) -> NamedSemaphore + Send + Sync + 'static,
    ) -> Self {
        self.with_one_from(RuleKind::Semaphore, semaphore, |_| "")
    }

    /// Adds a rate limit.
    pub fn with_rate_limit<K: Display + 'static>(
        self,
        limit: RateLimit,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(limit, key)
    }

    /// Adds a rate limit whose windows or cost depend on the input.
    pub fn with_rate_limit_from<K: Display + 'static>(
        self,
        limit: impl Fn(&I) -> RateLimit + Send + Sync + 'static,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_one_from(RuleKind::RateLimit, limit, key)
    }

    /// Adds a rate limit that is [registered](crate::Gate::register_rate_limit) on the gate.
    pub fn with_named_rate_limit(self, limit: impl Into<NamedRateLimit>) -> Self {
        self.with_rule(limit.into(), |_| "")
    }

    /// Adds a registered rate limit whose name or cost depends on the input.
    pub fn with_named_rate_limit_from(
        self,
        limit: impl Fn(&I) -> NamedRateLimit + Send + Sync + 'static,
    ) -> Self {
        self.with_one_from(RuleKind::RateLimit, limit, |_| "")
    }

    /// Sets the period.
    pub fn with_period<K: Display + 'static>(
        self,
        period: Period,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(period, key)
    }

    /// Sets a period whose [`at`](Period::at) or zone depends on the input.
    pub fn with_period_from<K: Display + 'static>(
        self,
        period: impl Fn(&I) -> Period + Send + Sync + 'static,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_one_from(RuleKind::Period, period, key)
    }

    /// Sets the ordered lock. Each call then needs a [ticket](crate::Call::ticket).
    pub fn with_ordered_lock<K: Display + 'static>(
        self,
        ordered_lock: OrderedLock,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(ordered_lock, key)
    }

    /// Sets the once.
    pub fn with_once<K: Display + 'static>(
        self,
        once: Once,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(once, key)
    }

    /// Sets the latest. A guard with one can have neither an ordered lock nor a once.
    pub fn with_latest<K: Display + 'static>(
        self,
        latest: Latest,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(latest, key)
    }

    /// What happens to work whose lease is lost.
    pub fn on_lost(mut self, on_lost: OnLost) -> Self {
        self.settings.on_lost = Some(on_lost);
        self
    }

    /// What happens when the store gives no verdict.
    pub fn on_store_error(mut self, on_store_error: OnStoreError) -> Self {
        self.settings.on_store_error = Some(on_store_error);
        self
    }

    /// Ends renewal this long after admission, when the lease counts as lost. For work that hangs.
    pub fn max_hold(mut self, max_hold: Duration) -> Self {
        self.settings.max_hold = Some(max_hold);
        self
    }

    /// Has its calls served as if they had come this much earlier, by up to a day.
    ///
    /// It decides among calls that wait. It evicts no holder, and reorders no tickets.
    pub fn priority(mut self, head_start: Duration) -> Self {
        self.settings.priority = Some(head_start);
        self
    }

    /// Lets a gate charge this many `units` in one step, and hand them out from memory for up to a
    /// second. It remembers a refusal for as long. The default, 0, is off.
    ///
    /// The guard's only rules must be fixed-window rates. The fleet never passes a limit, but may
    /// fall short of it by `units` for each gate. Another gate's control, cool-down or reset takes
    /// up to a second to reach this one. Units that a gate has fetched can still be used after such
    /// a reset, or after the store has lost its data.
    pub fn prefetch(mut self, units: u64) -> Self {
        self.settings.prefetch = Some(units);
        self
    }

    /// Keeps the last `runs`, at most 1,000, for [`Gate::history`](crate::Gate::history).
    ///
    /// It costs a run a step at its start, at its end and at each renewal. The default is 0.
    pub fn history(mut self, runs: u64) -> Self {
        self.settings.history = Some(runs);
        self
    }

    /// The history to keep unless one is set. It never trims a longer one.
    #[doc(hidden)]
    pub fn default_history(mut self, runs: u64) -> Self {
        self.default_history = runs;
        self
    }

    /// Says that the name is only a program's. No guard's suspension applies, and with a period
    /// the history is under that one's key, for as long as its marker.
    #[doc(hidden)]
    pub fn undeclared(mut self) -> Self {
        self.is_undeclared = true;
        self
    }

    fn with_one_from<R: Into<Rule>, K: Display>(
        self,
        kind: RuleKind,
        rule: impl Fn(&I) -> R + Send + Sync + 'static,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_rules_from(kind, move |input| {
            Ok::<_, Infallible>([(key(input), rule(input))])
        })
    }

    pub(super) fn declare(mut self, rule: Rule, source: RuleSource<I>) -> Self {
        self.own.push(Arc::new(Declared {
            is_observed: rule.is_observed(),
            has_warned: false.into(),
            rule,
            source,
        }));
        self
    }

    #[cfg(feature = "policy")]
    pub(crate) fn with_settings(mut self, settings: GuardSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Says that the rule last added is observed, where the builder cannot see that.
    #[cfg(feature = "policy")]
    pub(crate) fn last_is_observed(mut self) -> Self {
        if let Some(last) = self.own.last_mut().and_then(Arc::get_mut) {
            last.is_observed = true;
        }
        self
    }

    /// Checks everything that does not depend on the input.
    pub fn build(self) -> Result<Guard<I>, InvalidInput> {
        limits::check_key("a guard's name", &self.name)?;
        let in_guard = |error| invalid!("guard {:?}: {error}", self.name);
        let settings = self.settings.or(self.parent_settings);
        let mut conduct = self.conduct(settings).map_err(in_guard)?;

        let own_kinds = Vec::from_iter(self.own.iter().map(|own| own.rule.kind()));
        let inherited = self.inherited.iter();
        let inherited =
            inherited.filter(|it| is_inherited(it.rule.kind(), &own_kinds, &self.dropped));
        let rules: Arc<[_]> = inherited.chain(&self.own).cloned().collect();
        check_rules(&rules, conduct).map_err(in_guard)?;
        let has_no_wait = |rule: &Rule| matches!(rule, Rule::Latest(it) if it.get_wait().is_none());
        conduct.waits_as_request = rules.iter().any(|declared| has_no_wait(&declared.rule));
        for declared in rules.iter() {
            declared.rule.warn_if_misleading(&self.name);
        }
        let mut guard = Guard {
            name: self.name.into(),
            rules,
            conduct,
            settings,
            lone_rate: None,
        };
        guard.lone_rate = guard.plan_lone_rate().map(Arc::new);
        Ok(guard)
    }

    fn conduct(&self, settings: GuardSettings) -> Result<Conduct, InvalidInput> {
        let mut conduct = Conduct {
            on_lost: settings.on_lost.unwrap_or_default(),
            allow_on_store_error: settings.on_store_error == Some(OnStoreError::Allow),
            is_undeclared: self.is_undeclared,
            ..Conduct::default()
        };
        if let Some(max_hold) = settings.max_hold {
            conduct.max_hold = Some(limits::check_length("max_hold", max_hold)?);
        }
        if let Some(head_start) = settings.priority {
            conduct.head_start = limits::check_priority(head_start)?;
        }
        if let Some(units) = settings.prefetch {
            conduct.prefetch = limits::check_count("its prefetch", units)?;
        }
        let keep = settings.history.unwrap_or(self.default_history);
        if keep > MAX_HISTORY {
            return Err(invalid!(
                "its history is {keep} runs; it may be 1,000 at most"
            ));
        }
        conduct.history = (keep > 0).then_some(HistoryTerms {
            keep: keep as i64,
            is_default: settings.history.is_none(),
            follows_period: self.is_undeclared,
        });
        Ok(conduct)
    }
}

debug_fields! { GuardBuilder<I>, |it| name = it.name }
