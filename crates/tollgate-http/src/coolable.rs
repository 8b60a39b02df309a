//! Giving every request a rate key, since only those can cool down for a `Retry-After`.

use std::time::Duration;

use tollgate::{Call, Every, Gate, Guard, InvalidInput, RateLimit, Rule, RuleKind};

const LONGEST_KEY: usize = 1_024;
const MOST_RULES: usize = 32;

type KeyedRules = Vec<(String, Rule)>;

/// Also says whether the guard has a rate limit of its own for this input.
pub(crate) fn coolable_call<I>(gate: &Gate, guard: &Guard<I>, input: &I) -> (Call, bool) {
    let coolable = guard.rules_for(input).and_then(|mut rules| {
        let mut kinds = rules.iter().map(|(_, rule)| rule.kind());
        let has_own_rate = kinds.any(|kind| kind == RuleKind::RateLimit);
        if !has_own_rate {
            rules.extend(free_rates(guard.name(), &rules));
        }
        Ok((gate.call(&with_only(guard, rules)?, input), has_own_rate))
    });
    // The guard's own call gives the error in its usual words.
    coolable.unwrap_or_else(|_| (gate.call(guard, input), true))
}

/// Rate limits that cost nothing, and so refuse only while they cool down.
fn free_rates(guard: &str, rules: &KeyedRules) -> KeyedRules {
    let waits = rules.iter().map(|(_, rule)| match rule {
        Rule::Lock(lock) => lock.get_wait(),
        Rule::Semaphore(semaphore) => semaphore.get_wait(),
        _ => Duration::ZERO,
    });
    let free = RateLimit::new(1, Every::Second).cost(0);
    let free = Rule::from(free.wait(waits.max().unwrap_or_default()));
    let free_on = |key: &str| {
        let mut key = format!("retry-after:{key}");
        key.truncate(key.floor_char_boundary(LONGEST_KEY));
        (key, free.clone())
    };
    if rules.is_empty() {
        return vec![free_on(guard)];
    }
    let room = MOST_RULES.saturating_sub(rules.len());
    Vec::from_iter(rules.iter().take(room).map(|(key, _)| free_on(key)))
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
