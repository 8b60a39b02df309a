//! Whether anything uses what an operator has named. If not, it is often a typing mistake.

use tollgate::operating::Entry;
use tollgate::{Error, Gate, Policy, RuleKind};

use crate::hints;

/// It may scan the store, so ask after setting a control. Ask before setting a cool-down, which
/// counts as a use itself.
pub async fn key(gate: &Gate, policy: &Policy, key: &str) -> Result<bool, Error> {
    Ok(policy.names_key(key) || gate.is_in_use(key).await?)
}

/// `None` if there is no policy file, since programs declare guards of their own.
pub fn guard(policy: &Policy, name: &str) -> Option<bool> {
    policy.file().map(|_| policy.guard(name).is_ok())
}

/// For the command. What the operator ordered has been done, so nothing here is an error.
pub fn warn_unless(is_in_use: Result<bool, Error>, policy: &Policy, key: &str) {
    match is_in_use {
        Ok(true) => {}
        Ok(false) => {
            tracing::warn!("nothing is using the key {key:?}; check its spelling");
            hints::for_missing_key(policy, key);
        }
        Err(error) => tracing::warn!("cannot tell whether anything uses the key {key:?}: {error}"),
    }
}

/// A key has an override for its semaphore and one for its rate, and neither binds the other.
pub async fn warn_if_other_kind(gate: &Gate, policy: &Policy, key: &str, rule: RuleKind) {
    let (other, example) = match rule {
        RuleKind::Semaphore => (RuleKind::RateLimit, "KEY=50/min"),
        _ => (RuleKind::Semaphore, "KEY=5"),
    };
    let has = async |rule| has_rule(gate, policy, key, rule).await.ok();
    if has(rule).await == Some(false) && has(other).await == Some(true) {
        // The store forgets an idle rule, so the order may be right.
        tracing::warn!(
            "no {rule} is using {key:?} right now; if you meant its {other}, write it as {example}"
        );
    }
}

async fn has_rule(gate: &Gate, policy: &Policy, key: &str, rule: RuleKind) -> Result<bool, Error> {
    let is_named = match rule {
        RuleKind::Semaphore => policy.semaphore(key).is_ok(),
        _ => policy.rate_limit(key).is_ok(),
    };
    if is_named || policy.outline().iter().any(|it| it.covers(rule, key)) {
        return Ok(true);
    }
    let entry = [Entry::of_rule(rule, key)?];
    let states = gate.read_entries(&entry, Entry::USUAL_ROWS).await?;
    Ok(!states.is_empty())
}
