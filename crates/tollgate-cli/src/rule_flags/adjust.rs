//! The flags that change rules rather than add them.

use std::time::Duration;

use tollgate::{
    Latest, Lock, NamedRateLimit, Once, OrderedLock, Period, RateLimit, Rule, Semaphore, parse,
};

use super::values::Keyed;
use super::{RuleFlags, lease_ttl};
use crate::report::Failure;

impl RuleFlags {
    pub(super) fn adjust(&self, rules: &mut [Keyed]) -> Result<(), Failure> {
        self.check_targets(rules)?;
        self.latest.adjust(rules.iter_mut().map(|(_, rule)| rule))?;
        for (_, rule) in rules {
            *rule = self.adjusted(rule.clone())?;
        }
        Ok(())
    }

    /// A flag with no rule to apply to, or with a choice of them, is a mistake.
    fn check_targets(&self, rules: &[Keyed]) -> Result<(), Failure> {
        let count = |is: fn(&Rule) -> bool| rules.iter().filter(|(_, rule)| is(rule)).count();
        let locks = count(|rule| matches!(rule, Rule::Lock(_)));
        let semaphores = count(|rule| matches!(rule, Rule::Semaphore(_)));
        let rates = count(|rule| matches!(rule, Rule::RateLimit(_)));
        let named = count(|rule| matches!(rule, Rule::NamedRateLimit(_)));
        let periods = count(|rule| matches!(rule, Rule::Period(_)));
        let leases = count(|rule| lease_ttl(rule).is_some());

        let need_one = [
            (self.weight.is_some(), "--weight", "--semaphore", semaphores),
            (self.cost.is_some(), "--cost", "--rate", rates + named),
            (
                self.algorithm.is_some(),
                "--algorithm",
                "--rate KEY=RATE",
                rates,
            ),
            (self.burst.is_some(), "--burst", "--rate KEY=RATE", rates),
            (self.period_at.is_some(), "--period-at", "--period", periods),
        ];
        for (is_given, flag, target, found) in need_one {
            if is_given && found != 1 {
                return Err(Failure::usage(format!(
                    "{flag} needs exactly one {target} to apply to, and there are {found}"
                )));
            }
        }
        let need_any = [
            (
                self.zone.is_some(),
                "--zone",
                "--period or --rate KEY=RATE",
                periods + rates,
            ),
            (
                self.no_auto_extend,
                "--no-auto-extend",
                "lock or semaphore",
                locks + semaphores,
            ),
            (
                self.max_hold.is_some(),
                "--max-hold",
                "lock, semaphore, period, once, latest or ticket",
                leases,
            ),
        ];
        for (is_given, flag, target, found) in need_any {
            if is_given && found == 0 {
                return Err(Failure::usage(format!(
                    "{flag} needs a {target} to apply to"
                )));
            }
        }
        Ok(())
    }

    /// These are no mistake to refuse, since scripts pass them whatever the rules are.
    pub(super) fn warn_of_idle_lease_settings(&self, rules: &[Keyed], max_hold: Option<Duration>) {
        if rules.iter().any(|(_, rule)| lease_ttl(rule).is_some()) {
            return;
        }
        let settings = [
            (self.ttl.is_some(), "--ttl"),
            (self.on_lost.is_some(), "--on-lost"),
            (max_hold.is_some(), "the guard's max_hold"),
        ];
        for (is_given, setting) in settings {
            if is_given {
                tracing::warn!("{setting} is ignored, since a rate limit holds no lease");
            }
        }
    }

    fn adjusted(&self, rule: Rule) -> Result<Rule, Failure> {
        let auto_extend = self.no_auto_extend.then_some(false);
        Ok(match rule {
            Rule::Lock(lock) => {
                let lock = set(lock, self.ttl, Lock::ttl);
                Rule::Lock(set(lock, auto_extend, Lock::auto_extend))
            }
            Rule::Semaphore(semaphore) => {
                let semaphore = set(semaphore, self.weight, Semaphore::weight);
                let semaphore = set(semaphore, self.ttl, Semaphore::ttl);
                Rule::Semaphore(set(semaphore, auto_extend, Semaphore::auto_extend))
            }
            Rule::RateLimit(rate) => {
                let rate = set(rate, self.cost, RateLimit::cost);
                let rate = set(rate, self.algorithm, RateLimit::algorithm);
                let rate = set(rate, self.burst, RateLimit::burst);
                Rule::RateLimit(set(rate, self.zone(), RateLimit::zone))
            }
            Rule::NamedRateLimit(rate) => {
                Rule::NamedRateLimit(set(rate, self.cost, NamedRateLimit::cost))
            }
            Rule::Period(period) => Rule::Period(self.adjusted_period(period)?),
            Rule::OrderedLock(ordered) => {
                Rule::OrderedLock(set(ordered, self.ttl, OrderedLock::lease_ttl))
            }
            Rule::Once(once) => Rule::Once(set(once, self.ttl, Once::lease_ttl)),
            Rule::Latest(latest) => Rule::Latest(set(latest, self.ttl, Latest::lease_ttl)),
            other => other,
        })
    }

    fn adjusted_period(&self, period: Period) -> Result<Period, Failure> {
        if self.zone.is_some() && self.period_at.is_none() && period.get_at().is_some() {
            return Err(Failure::usage(
                "the guard's `at` is read in the guard's own zone, so --zone needs --period-at",
            ));
        }
        let period = set(period, self.ttl, Period::lease_ttl);
        let period = set(period, self.zone(), Period::zone);
        let at = self.period_at.as_deref();
        let at = at.map(|at| parse::instant(at, period.get_zone()));
        Ok(set(period, at.transpose()?, Period::at))
    }

    fn zone(&self) -> Option<&str> {
        self.zone.as_deref().map(str::trim)
    }
}

/// Calls a rule's setter if there is a value.
pub(super) fn set<R, V>(rule: R, value: Option<V>, setter: impl FnOnce(R, V) -> R) -> R {
    match value {
        Some(value) => setter(rule, value),
        None => rule,
    }
}
