//! Anyone can compute a checksum, so what a token carries is held to the input limits too.

use crate::base::Every;
use crate::base::limits::*;
use crate::protocol::{Granted, KeyedRule, Plan, TicketRef, WindowRule};

/// Leaves room to add any length to an instant.
const LATEST: Micros = FOREVER - 12 * MAX_LENGTH;

fn is_length(ticks: Micros) -> bool {
    (MILLISECOND..=MAX_LENGTH).contains(&ticks)
}

pub(super) fn is_valid_ticket(ticket: &TicketRef) -> bool {
    is_key(&ticket.key)
        && (1..FOREVER).contains(&ticket.id)
        && (1..FOREVER).contains(&ticket.number)
        && is_length(ticket.terms.poison_pill_timeout)
        && is_length(ticket.terms.ttl)
        && ticket.latest.is_none_or(|terms| {
            (0..=MAX_LENGTH).contains(&terms.debounce) && terms.max_delay.is_none_or(is_length)
        })
}

pub(super) fn is_valid_plan(plan: &Plan) -> bool {
    let are_valid = |rules: &[KeyedRule]| {
        rules.len() <= MAX_RULES + 1
            && rules.is_sorted_by(|a, b| a.order() < b.order())
            && rules.iter().all(is_valid_rule)
    };
    let mut history = plan.conduct.history.iter();
    is_key(&plan.guard)
        && are_valid(&plan.rules)
        && are_valid(&plan.observed)
        && plan.observed.iter().all(KeyedRule::is_observed)
        && history.all(|terms| (1..=MAX_HISTORY as i64).contains(&terms.keep))
        && plan.waits.len() == plan.rules.len()
        && plan.waits.iter().all(|wait| (0..=FOREVER).contains(wait))
        && (0..=MAX_HEAD_START).contains(&plan.conduct.head_start)
        && plan.conduct.max_hold.is_none_or(is_length)
}

pub(super) fn is_resume(plan: &Plan) -> bool {
    matches!(plan.rules.first(), Some(KeyedRule::Resume(_)))
        && plan.rules.iter().all(|rule| rule.lease().is_some())
        && !plan.conduct.allow_on_store_error
}

pub(super) fn is_valid_grant(granted: &Granted) -> bool {
    let is_instant = |at| (0..LATEST).contains(&at);
    let mut instants = granted.admitted_at.into_iter().chain(granted.observed_at);
    // Leaves room for the rest of a pause's id, which is a key.
    is_key(&granted.call) && granted.call.len() <= 64 && instants.all(is_instant)
}

fn is_valid_rule(rule: &KeyedRule) -> bool {
    let has_valid_terms = match rule {
        KeyedRule::Resume(_) | KeyedRule::Ticket(_) | KeyedRule::Lock(_) => true,
        KeyedRule::Once(rule) => {
            is_length(rule.retain) && (rule.fingerprint.is_empty() || is_key(&rule.fingerprint))
        }
        KeyedRule::Rate(rule) => {
            // An override may have added as many as the caller has.
            rule.windows.len() <= 2 * MAX_WINDOWS && rule.windows.iter().all(is_valid_window)
        }
        KeyedRule::Period(rule) => {
            rule.pinned
                && is_key(&rule.bucket)
                && (0..=2 * MAX_LENGTH).contains(&rule.retain)
                && (-FOREVER..FOREVER - 2 * MAX_LENGTH).contains(&rule.bounds.end)
        }
        KeyedRule::Semaphore(rule) => {
            (0..=MAX_COUNT).contains(&rule.limit) && (1..=MAX_COUNT).contains(&rule.weight)
        }
    };
    has_valid_terms && is_key(rule.key()) && rule.lease().is_none_or(|it| is_length(it.ttl))
}

fn is_valid_window(window: &WindowRule) -> bool {
    let shape = window.shape;
    let is_count = |count| (0..=MAX_COUNT).contains(&count);
    let counts = [shape.limit, shape.burst, window.cost];
    is_length(shape.span)
        && Every::from_code(shape.period).span() == shape.span
        && counts.into_iter().all(is_count)
        && shape.burst > 0
        && window.bounds.is_none_or(|bounds| {
            let longest = 2 * shape.span + DAY;
            (0..LATEST).contains(&bounds.start)
                && (bounds.start..=bounds.start + longest).contains(&bounds.end)
        })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::token::Token;
    use crate::{Gate, Guard, Lock, RateLimit};

    fn window(granted: &mut Granted) -> &mut WindowRule {
        match &mut Arc::make_mut(&mut granted.plan.rules)[0] {
            KeyedRule::Rate(rate) => &mut rate.windows[0],
            _ => unreachable!("rates come before locks"),
        }
    }

    #[test]
    fn a_token_with_a_value_outside_the_limits_is_refused() {
        let guard = Guard::builder("test")
            .with_rate_limit(RateLimit::new(5, Every::Month), |_| "k")
            .with_lock(Lock::new(), |_| "k");
        let call = Gate::memory().call(&guard.build().unwrap(), &());
        let permit = pollster::block_on(call.detach(None)).unwrap().permit();
        let token = permit.unwrap().token().to_string();

        let edits: [fn(&mut Granted); 9] = [
            |granted| granted.call.push('\0'),
            |granted| granted.admitted_at = Some(i64::MAX),
            |granted| granted.plan.waits.clear(),
            |granted| granted.plan.conduct.max_hold = Some(-1),
            |granted| Arc::make_mut(&mut granted.plan.rules).reverse(),
            |granted| window(granted).cost = i64::MAX,
            |granted| window(granted).shape.span = 0,
            |granted| window(granted).shape.period = 1,
            |granted| window(granted).bounds.as_mut().unwrap().end = FOREVER,
        ];
        for edit in edits {
            let mut edited = Granted::parse(&token).unwrap();
            edit(&mut edited);
            let error = Granted::parse(&edited.print()).unwrap_err();
            assert!(error.to_string().contains("outside the limits"), "{error}");
        }
    }
}
