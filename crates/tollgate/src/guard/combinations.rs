//! Which rules and settings a guard may have together.

use std::sync::Arc;

use super::{Declared, Rule, RuleSource};
use crate::base::{Algorithm, InvalidInput, MAX_RULES, RuleKind, invalid};
use crate::protocol::Conduct;

pub(super) fn check_rules<I: ?Sized>(
    rules: &[Arc<Declared<I>>],
    conduct: Conduct,
) -> Result<(), InvalidInput> {
    let count = rules.len();
    if count > MAX_RULES {
        return Err(invalid!("it has {count} rules; it may have {MAX_RULES}"));
    }
    for (index, declared) in rules.iter().enumerate() {
        let kind = declared.rule.kind();
        match (&declared.source, &declared.rule) {
            (RuleSource::Computed(_), _) if kind.has_tickets() => {
                return Err(invalid!("its {kind} must be the same for every input"));
            }
            (RuleSource::Computed(_), Rule::Computed(_)) => {}
            (_, rule) => drop(rule.check()?),
        }
        if conduct.allow_on_store_error
            && !matches!(kind, RuleKind::RateLimit | RuleKind::Semaphore)
        {
            return Err(invalid!(
                "its {kind} cannot be allowed on a store error; only rate limits and semaphores can"
            ));
        }
        if conduct.prefetch > 0 {
            check_prefetched(kind, declared.rule.algorithm())?;
        }
        for earlier in &rules[..index] {
            check_pair(&earlier.rule, &declared.rule)?;
        }
    }
    Ok(())
}

/// Only a rate limit has an `algorithm`, and that may not be known yet.
pub(crate) fn check_prefetched(
    kind: RuleKind,
    algorithm: Option<Algorithm>,
) -> Result<(), InvalidInput> {
    let what = match algorithm {
        _ if kind != RuleKind::RateLimit => kind.to_string(),
        None | Some(Algorithm::Fixed) => return Ok(()),
        Some(algorithm) => format!("{algorithm} rate limit"),
    };
    Err(invalid!(
        "its {what} rules out prefetch, which is only for rate limits with fixed windows"
    ))
}

impl Rule {
    pub(crate) fn algorithm(&self) -> Option<Algorithm> {
        match self {
            Rule::RateLimit(limit) => Some(limit.algorithm),
            _ => None,
        }
    }
}

fn check_pair(one: &Rule, other: &Rule) -> Result<(), InvalidInput> {
    let kinds = [one.kind(), other.kind()];
    let with_latest = |kind| kinds.contains(&RuleKind::Latest) && kinds.contains(&kind);
    if one.kind() == other.kind() && one.kind().is_single() {
        return Err(invalid!("it has more than one {}", one.kind()));
    } else if with_latest(RuleKind::OrderedLock) {
        return Err(invalid!(
            "it cannot have both a latest, which skips older tickets, and an ordered lock, which \
             runs them all"
        ));
    } else if with_latest(RuleKind::Once) {
        return Err(invalid!(
            "it cannot have both a once and a latest, since the once would skip the newest request"
        ));
    }
    match (one, other) {
        (Rule::NamedRateLimit(first), Rule::NamedRateLimit(second))
            if first.name() == second.name() && one.is_observed() == other.is_observed() =>
        {
            Err(invalid!("it names the rate limit {:?} twice", first.name()))
        }
        _ => Ok(()),
    }
}
