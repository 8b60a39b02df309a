//! Whether anything uses what an operator has named. If not, it is often a typing mistake.

use std::collections::BTreeSet;

use tollgate::{Error, Gate, Policy};

use crate::output;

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
pub fn warn_unless(is_in_use: Result<bool, Error>, key: &str) {
    match is_in_use {
        Ok(true) => {}
        Ok(false) => tracing::warn!("nothing is using the key {key:?}; check its spelling"),
        Err(error) => tracing::warn!("cannot tell whether anything uses the key {key:?}: {error}"),
    }
}

/// For a command that takes a key and has found nothing under it.
pub fn hint_if_guard(policy: &Policy, key: &str) {
    let mut rules = policy.outline();
    rules.retain(|rule| rule.guard == key);
    if !rules.is_empty() && !policy.names_key(key) {
        let keys = BTreeSet::from_iter(rules.iter().map(|rule| &rule.pattern));
        let keys = Vec::from_iter(keys);
        output::say(&format!(
            "{key:?} is a guard; give one of its keys, {keys:?}"
        ));
    }
}

/// For a command that takes a guard's name and has found nothing under it.
pub fn hint_if_key(policy: &Policy, name: &str) {
    let rules = policy.outline();
    let user = rules.iter().find(|rule| rule.key.as_deref() == Some(name));
    if let Some(rule) = user.filter(|_| policy.guard(name).is_err()) {
        let guard = &rule.guard;
        output::say(&format!(
            "{name:?} is a key; give its guard's name, {guard:?}"
        ));
    }
}
