//! An operator's actions, as the command and the service both take them.

use serde::Deserialize;
use tollgate::operating::Entry;
use tollgate::{Error, Gate, Override, RuleKind, Suspension};

use crate::control_flags::{Subject, Terms};
use crate::report::Failure;

pub fn suspension(subject: &Subject, terms: Terms) -> Suspension {
    let suspension = match subject {
        Subject::Key(key) => Suspension::key(key),
        Subject::Guard(name) => Suspension::guard(name),
    };
    let suspension = suspension.why(terms.why.unwrap_or_default());
    match terms.length {
        Some(length) => suspension.lasting(length),
        None => suspension,
    }
}

pub fn override_with(limit: Override, raise: bool, terms: Terms) -> Override {
    let limit = limit.raise(raise).why(terms.why.unwrap_or_default());
    match terms.length {
        Some(length) => limit.lasting(length),
        None => limit,
    }
}

#[derive(Debug, Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum LeasedRule {
    Lock,
    Semaphore,
}

/// Without a `rule` it is of both, and without a `holder_id` of all. Gives the number of leases.
pub async fn release(
    gate: &Gate,
    key: &str,
    rule: Option<LeasedRule>,
    holder_id: Option<&str>,
    force: bool,
) -> Result<u64, Error> {
    let rule = rule.map(|rule| match rule {
        LeasedRule::Lock => RuleKind::Lock,
        LeasedRule::Semaphore => RuleKind::Semaphore,
    });
    gate.release_exactly(rule, key, holder_id.map(str::trim), force)
        .await
}

/// What to reset. The service has status's names for the rules, and takes the command's too.
#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ResetRule {
    /// Its holders lose it at once
    Lock,
    /// Its holders lose their slots at once
    Semaphore,
    /// Its usage returns to zero
    #[value(name = "rate", alias = "rate_limit", alias = "rate-limit")]
    #[serde(alias = "rate")]
    RateLimit,
    /// Every bucket is open again, past ones too, and a run in progress loses its lease
    Period,
    /// Every ticket in line expires
    #[value(name = "ordered", alias = "ordered_lock", alias = "ordered-lock")]
    #[serde(alias = "ordered")]
    OrderedLock,
    /// It is open again, and its result is forgotten
    Once,
    /// Every request expires, and a run in progress loses its lease
    Latest,
}

impl From<ResetRule> for RuleKind {
    fn from(rule: ResetRule) -> RuleKind {
        match rule {
            ResetRule::Lock => RuleKind::Lock,
            ResetRule::Semaphore => RuleKind::Semaphore,
            ResetRule::RateLimit => RuleKind::RateLimit,
            ResetRule::Period => RuleKind::Period,
            ResetRule::OrderedLock => RuleKind::OrderedLock,
            ResetRule::Once => RuleKind::Once,
            ResetRule::Latest => RuleKind::Latest,
        }
    }
}

pub struct ResetOrder<'a> {
    rule: RuleKind,
    key: &'a str,
    /// `None` is all that the key has under the rule.
    entries: Option<Vec<Entry>>,
    version: Option<&'a str>,
}

impl<'a> ResetOrder<'a> {
    pub fn new(
        rule: RuleKind,
        key: &'a str,
        bucket: Option<&str>,
        version: Option<&'a str>,
    ) -> Result<ResetOrder<'a>, Failure> {
        let entries = match (rule, bucket, version) {
            (RuleKind::Period, Some(bucket), _) => Some(Entry::of_bucket(key, bucket.trim())?),
            (_, Some(_), _) => return Err(Failure::usage("only a period has buckets")),
            (RuleKind::Period, None, Some(_)) => {
                return Err(Failure::usage(
                    "a period's version is of one bucket, so name that too",
                ));
            }
            (.., Some(_)) => Some(vec![Entry::of_rule(rule, key)?]),
            (.., None) => None,
        };
        let version = version.map(str::trim);
        Ok(ResetOrder {
            rule,
            key,
            entries,
            version,
        })
    }

    /// Says whether it found its target.
    pub async fn run(&self, gate: &Gate) -> Result<bool, Error> {
        match &self.entries {
            Some(entries) => gate.reset_exactly(entries, self.version).await,
            None => gate.reset(self.rule, self.key).await,
        }
    }
}
