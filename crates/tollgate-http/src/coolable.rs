//! Giving every request a rate key, since only those can cool down for a `Retry-After`.

use std::time::Duration;

use tollgate::{Call, Every, Gate, Guard, InvalidInput, RateLimit, Rule, RuleKind};

const LONGEST_KEY: usize = 1_024;
const MOST_RULES: usize = 32;

type KeyedRules = Vec<(String, Rule)>;

/// Also says whether the guard has an enforced rate limit of its own for this input.
pub(crate) fn coolable_call<I>(gate: &Gate, guard: &Guard<I>, input: &I) -> (Call, bool) {
    let coolable = guard.rules_for(input).and_then(|mut rules| {
        let is_enforced = |(key, rule): &&(String, Rule)| !is_observed(gate, key, rule);
        let enforced = Vec::from_iter(rules.iter().filter(is_enforced));
        let has_own_rate = enforced
            .iter()
            .any(|(_, rule)| rule.kind() == RuleKind::RateLimit);
        if !has_own_rate {
            let room = MOST_RULES.saturating_sub(rules.len());
            let free_rates = free_rates(gate, guard.name(), &enforced);
            rules.extend(free_rates.into_iter().take(room));
        }
        Ok((gate.call(&with_only(guard, rules)?, input), has_own_rate))
    });
    // The guard's own call gives the error in its usual words.
    coolable.unwrap_or_else(|_| (gate.call(guard, input), true))
}

/// An observed rule neither cools down, nor says which requests share a server.
fn is_observed(gate: &Gate, key: &str, rule: &Rule) -> bool {
    let as_registered = || {
        let registered = gate.registered(rule.kind(), key);
        registered.is_some_and(|rule| is_observed(gate, key, &rule))
    };
    match rule {
        Rule::RateLimit(rate) => rate.get_observe(),
        Rule::Semaphore(semaphore) => semaphore.get_observe(),
        Rule::NamedRateLimit(named) => named.get_observe().unwrap_or_else(as_registered),
        Rule::NamedSemaphore(named) => named.get_observe().unwrap_or_else(as_registered),
        _ => false,
    }
}

fn wait_of(gate: &Gate, key: &str, rule: &Rule) -> Option<Duration> {
    let as_registered = || wait_of(gate, key, &gate.registered(rule.kind(), key)?);
    match rule {
        Rule::Lock(lock) => Some(lock.get_wait()),
        Rule::Semaphore(semaphore) => Some(semaphore.get_wait()),
        Rule::NamedSemaphore(named) => named.get_wait().or_else(as_registered),
        _ => None,
    }
}

/// Rate limits that cost nothing, and so refuse only while they cool down.
fn free_rates(gate: &Gate, guard: &str, enforced: &[&(String, Rule)]) -> KeyedRules {
    let waits = enforced
        .iter()
        .filter_map(|(key, rule)| wait_of(gate, key, rule));
    let free = RateLimit::new(1, Every::Second).cost(0);
    let free = Rule::from(free.wait(waits.max().unwrap_or_default()));
    let free_on = |key: &str| {
        let mut key = format!("retry-after:{key}");
        key.truncate(key.floor_char_boundary(LONGEST_KEY));
        (key, free.clone())
    };
    let mut keys = Vec::from_iter(enforced.iter().map(|(key, _)| key.as_str()));
    if keys.is_empty() {
        keys.push(guard);
    }
    Vec::from_iter(keys.into_iter().map(free_on))
}

/// The guard's own functions are not called again, since they may count or take turns.
fn with_only<I>(guard: &Guard<I>, rules: KeyedRules) -> Result<Guard<I>, InvalidInput> {
    let mut builder = Guard::builder(guard.name()).extends(guard);
    for rule in guard.rules() {
        builder = builder.without(rule.kind());
    }
    for (key, rule) in rules {
        builder = builder.with_rule(rule, move |_| key.clone());
    }
    builder.build()
}
