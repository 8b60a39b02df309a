//! A run that has let go of its locks and slots, but keeps its bucket and its turn.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::guard::{Conduct, Plan};
use crate::limits::{self, FOREVER, MAX_COUNT, MAX_LENGTH, MAX_RULES, MILLISECOND, Micros, Text};
use crate::protocol::{LeaseTerms, ResumeRule, Rule};
use crate::token::{Token, serde_as_text};
use crate::{InvalidInput, Ticket};

const TOKEN: Token = Token {
    noun: "paused run",
    prefix: "tgp",
};

/// A paused run, from [`Permit::pause`](crate::Permit::pause).
///
/// It prints and serializes as one string, with which any process can
/// [`resume`](crate::Gate::resume) it in the same store and namespace.
#[derive(Debug, Clone)]
#[must_use = "without this value the run cannot be resumed or cancelled"]
pub struct Paused(Box<Payload>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Payload {
    guard: Text,
    /// The resume rule, then the run's own but for its rates, each with its wait.
    rules: Vec<(Rule, Micros)>,
    first_lock: Option<Text>,
    conduct: Conduct,
}

impl Paused {
    pub(crate) fn new(id: Text, plan: &Plan) -> Paused {
        let is_kept = |rule: &Rule| !matches!(rule, Rule::Rate(_) | Rule::Resume(_));
        let rules = plan.rules.iter().cloned().zip(plan.waits.iter().copied());
        let mut rules: Vec<_> = rules.filter(|(rule, _)| is_kept(rule)).collect();
        for (rule, _) in &mut rules {
            if let Rule::Period(period) = rule {
                period.pinned = true;
                period.calendar = None;
            }
        }
        // A crashed resume should free the pause when it frees its other holds.
        let ttls = rules.iter().filter_map(|(rule, _)| rule.lease());
        let ttl = ttls.map(|lease| lease.ttl).min();
        let lease = LeaseTerms {
            ttl: ttl.unwrap_or(limits::MINUTE),
            auto_extend: true,
        };
        rules.insert(0, (Rule::Resume(ResumeRule { pause: id, lease }), 0));
        Paused(Box::new(Payload {
            guard: plan.guard.clone(),
            rules,
            first_lock: plan.first_lock.clone(),
            conduct: Conduct {
                allow_on_store_error: false,
                ..plan.conduct
            },
        }))
    }

    /// The name of the run's guard.
    pub fn guard(&self) -> &str {
        &self.0.guard
    }

    /// The ticket whose turn the run keeps, if its guard has an ordered lock.
    pub fn ticket(&self) -> Option<Ticket> {
        self.0.rules.iter().find_map(|(rule, _)| match rule {
            Rule::Ticket(rule) => Some(Ticket(rule.ticket.clone())),
            _ => None,
        })
    }

    /// The plan of a resume, with those of the run's rules that `keep` accepts.
    pub(crate) fn plan(&self, keep: impl Fn(&Rule) -> bool) -> Plan {
        let rules = self.0.rules.iter().filter(|(rule, _)| keep(rule));
        let (rules, waits): (Vec<_>, _) = rules.cloned().unzip();
        Plan {
            guard: self.0.guard.clone(),
            rules: rules.into(),
            waits,
            first_lock: self.0.first_lock.clone(),
            conduct: self.0.conduct,
        }
    }
}

impl Payload {
    fn is_within_limits(&self) -> bool {
        let is_sane =
            |(rule, wait): &(Rule, Micros)| is_within_limits(rule) && (0..=FOREVER).contains(wait);
        limits::check_key("guard", &self.guard).is_ok()
            && self.rules.len() <= MAX_RULES + 1
            && matches!(self.rules.first(), Some((Rule::Resume(_), _)))
            && self.rules.is_sorted_by(|a, b| a.0.order() < b.0.order())
            && self.rules.iter().all(is_sane)
            && self.conduct.max_hold.is_none_or(is_length)
            && !self.conduct.allow_on_store_error
    }
}

pub(crate) fn is_length(ticks: Micros) -> bool {
    (MILLISECOND..=MAX_LENGTH).contains(&ticks)
}

pub(crate) fn is_within_limits(rule: &Rule) -> bool {
    let has_sane_terms = match rule {
        Rule::Resume(_) | Rule::Lock(_) => true,
        Rule::Rate(_) => false,
        Rule::Ticket(rule) => rule.ticket.is_within_limits(),
        Rule::Period(rule) => {
            rule.pinned
                && limits::check_key("bucket", &rule.bucket).is_ok()
                && (0..=2 * MAX_LENGTH).contains(&rule.retain)
                && (-FOREVER..FOREVER - 2 * MAX_LENGTH).contains(&rule.bounds.end)
        }
        Rule::Semaphore(rule) => {
            (0..=MAX_COUNT).contains(&rule.limit) && (1..=MAX_COUNT).contains(&rule.weight)
        }
    };
    has_sane_terms
        && limits::check_key("key", rule.key()).is_ok()
        && rule.lease().is_some_and(|lease| is_length(lease.ttl))
}

impl fmt::Display for Paused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&TOKEN.print(&self.0))
    }
}

impl FromStr for Paused {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Paused, InvalidInput> {
        let payload: Box<Payload> = TOKEN.parse(text)?;
        TOKEN.require(payload.is_within_limits())?;
        Ok(Paused(payload))
    }
}

serde_as_text!(Paused);
