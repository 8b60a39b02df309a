//! A policy's rules, as an operator reads them.

use std::time::Duration;

use super::rules::{Setting, Written};
use super::template::Template;
use super::{NamedRules, Policy};
use crate::base::{Algorithm, RuleKind, limits};
use crate::guard::{Period, RateLimit, Rule, Semaphore};

/// One rule of one guard.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct RuleOutline {
    pub guard: String,
    pub rule: RuleKind,
    /// Its key as it was written, such as `order:{order_id}`.
    pub pattern: String,
    /// Its key, if that takes no input.
    pub key: Option<String>,
    /// Its main settings, in words.
    pub terms: String,
    pub is_observed: bool,
    pub period: Option<Period>,
    template: Template,
}

impl RuleOutline {
    /// Whether some call of its guard could have this rule on this key.
    pub fn covers(&self, rule: RuleKind, key: &str) -> bool {
        self.rule == rule && self.template.could_give(key)
    }
}

impl Policy {
    /// The rules of every guard, by the guard's name.
    #[doc(hidden)]
    pub fn outline(&self) -> Vec<RuleOutline> {
        let mut outlines = Vec::new();
        for (guard, defined) in &self.guards {
            outlines.extend(defined.rules().map(|it| it.outline(guard, &self.named)));
        }
        outlines
    }
}

fn length(length: Duration) -> String {
    format!(
        "{:#}",
        jiff::SignedDuration::from_micros(limits::micros(length))
    )
}

impl Written {
    fn outline(&self, guard: &str, named: &NamedRules) -> RuleOutline {
        let by_name = || Template::fixed(self.rule.registered_name().unwrap_or_default());
        let template = self.key.clone().unwrap_or_else(by_name);
        let is_fixed = template.inputs().next().is_none();
        RuleOutline {
            guard: guard.to_owned(),
            rule: self.rule.kind(),
            pattern: template.shown(),
            key: template.render(|_| Ok("")).ok().filter(|_| is_fixed),
            terms: Vec::from_iter(self.terms(named).into_iter().flatten()).join(", "),
            is_observed: self.is_observed,
            period: match &self.rule {
                Rule::Period(period) => Some(period.clone()),
                _ => None,
            },
            template,
        }
    }

    fn terms(&self, named: &NamedRules) -> Vec<Option<String>> {
        let word = |applies: bool, word: &str| applies.then(|| word.to_owned());
        match &self.rule {
            Rule::Lock(it) => vec![
                word(it.is_shared(), "shared"),
                Some(format!("ttl {}", length(it.get_ttl()))),
            ],
            Rule::Semaphore(it) => self.slot_terms(it, it.get_weight()),
            Rule::NamedSemaphore(it) => {
                self.slot_terms(&named.semaphores[it.name()], it.get_weight().unwrap_or(1))
            }
            Rule::RateLimit(it) => self.rate_terms(it, it.get_cost()),
            Rule::NamedRateLimit(it) => {
                self.rate_terms(&named.rate_limits[it.name()], it.get_cost().unwrap_or(1))
            }
            Rule::Period(it) => vec![
                Some(format!("every {} in {}", it.every(), it.get_zone())),
                it.get_due().map(|due| format!("due after {}", length(due))),
            ],
            Rule::OrderedLock(it) => vec![Some(match (it.get_halt(), it.get_strict()) {
                (true, _) => "a failure halts the line".to_owned(),
                (false, true) => "a failure skips the rest".to_owned(),
                (false, false) => "it goes on after a failure".to_owned(),
            })],
            Rule::Once(it) => vec![Some(format!("remembered for {}", length(it.get_retain())))],
            Rule::Latest(it) => vec![
                Some(format!("debounce {}", length(it.get_debounce()))),
                it.get_max_delay()
                    .map(|it| format!("max delay {}", length(it))),
                word(it.get_stop_older(), "it stops an older run"),
            ],
            Rule::Computed(_) => Vec::new(),
        }
    }

    fn slot_terms(&self, semaphore: &Semaphore, weight: u64) -> Vec<Option<String>> {
        let limit = self.amount(Setting::Slots, semaphore.limit());
        let weight = self.amount(Setting::Weight, weight);
        vec![
            Some(format!("limit {limit}")),
            (weight != "1").then(|| format!("weight {weight}")),
        ]
    }

    fn rate_terms(&self, rate: &RateLimit, cost: u64) -> Vec<Option<String>> {
        let mut terms = Vec::new();
        for (index, (limit, every)) in rate.windows().iter().enumerate() {
            let limit = self.amount(Setting::WindowLimit(index), *limit);
            terms.push(Some(format!("{limit} per {every}")));
        }
        let (algorithm, cost) = (rate.get_algorithm(), self.amount(Setting::Cost, cost));
        terms.push((algorithm != Algorithm::Fixed).then(|| algorithm.to_string()));
        terms.push((cost != "1").then(|| format!("cost {cost}")));
        terms
    }

    /// The input that a setting comes from, or else its value.
    fn amount(&self, setting: Setting, value: u64) -> String {
        let variable = self.variables.iter().find(|(it, _)| *it == setting);
        variable.map_or(value.to_string(), |(_, template)| template.shown())
    }
}
