//! Why an operator's command may have found nothing to act on.

use std::collections::BTreeSet;

use tollgate::Policy;

use crate::output;

/// For a command that takes a key and has found nothing under it.
pub fn for_missing_key(policy: &Policy, key: &str) {
    if_guard(policy, key);
    if_unconfigured(policy);
}

/// Whether nothing has named a store or a policy, as when a fleet's `--store` is left out.
pub fn is_unconfigured(policy: &Policy) -> bool {
    policy.file().is_none() && policy.has_default_store()
}

pub fn if_unconfigured(policy: &Policy) {
    if is_unconfigured(policy) {
        output::say("it looked in this user's own store; give --store for another");
    }
}

fn if_guard(policy: &Policy, key: &str) {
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
pub fn if_key(policy: &Policy, name: &str) {
    let rules = policy.outline();
    let user = rules.iter().find(|rule| rule.key.as_deref() == Some(name));
    if let Some(rule) = user.filter(|_| policy.guard(name).is_err()) {
        let guard = &rule.guard;
        output::say(&format!(
            "{name:?} is a key; give its guard's name, {guard:?}"
        ));
    }
}
