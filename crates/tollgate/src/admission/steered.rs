//! What controls make of a call's rules: suspensions bar it, and overrides change its limits.

use std::sync::Arc;

use crate::base::{Algorithm, Calendar, Every, FOREVER, Micros, Reason};
use crate::protocol::*;
use crate::verdict::Objection;

pub(crate) type Controls = Vec<Arc<KnownControl>>;

/// One attempt's rules, under the controls that the gate knows.
pub(super) struct Steered {
    pub rules: Arc<[KeyedRule]>,
    pub steering: Steering,
    /// Those that concern the call, in the order of [`control_ids`].
    controls: Controls,
}

impl Steered {
    /// `store_time` chooses the buckets of the windows that are added.
    pub fn new(plan: &Plan, known: &Controls, store_time: Micros) -> Steered {
        let mut steered = Steered {
            rules: plan.rules.clone(),
            steering: Steering {
                guard: plan.guard.clone(),
                ..Steering::default()
            },
            controls: Vec::new(),
        };
        if known.is_empty() {
            return steered;
        }
        for id in control_ids(&plan.guard, &plan.rules) {
            steered
                .controls
                .extend(known.iter().find(|it| it.id == id).cloned());
        }
        steered.steering.assumed = steered.controls.iter().map(|it| it.serial).collect();
        // A resume is running work.
        if !matches!(plan.rules.first(), Some(KeyedRule::Resume(_))) {
            steered.note_suspensions();
        }
        steered.apply_overrides(true, store_time);
        // A call that its own limits reject must hear so, and not of a ceiling that may be lifted.
        if !steered.rules.iter().any(KeyedRule::is_oversize) {
            steered.apply_overrides(false, store_time);
            let mut pairs = steered.rules.iter().zip(plan.rules.iter());
            steered.steering.is_out_of_reach = pairs.any(|(rule, own)| is_out_of_reach(rule, own));
        }
        steered
    }

    fn control(&self, target: Target, name: &str) -> Option<&Arc<KnownControl>> {
        let is_it =
            |control: &&Arc<KnownControl>| Target::of_id(&control.id) == Some((target, name));
        self.controls.iter().find(is_it)
    }

    fn override_of(&self, rule: &KeyedRule) -> Option<&Arc<KnownControl>> {
        match rule {
            KeyedRule::Rate(rate) => self.control(Target::Rate, &rate.key),
            KeyedRule::Semaphore(semaphore) => self.control(Target::Semaphore, &semaphore.key),
            _ => None,
        }
    }

    fn note_suspensions(&mut self) {
        let is_suspended = |index: &usize| {
            self.control(Target::Key, self.rules[*index].key())
                .is_some()
        };
        self.steering.suspended = (0..self.rules.len()).filter(is_suspended).collect();
        self.steering.suspends_guard = self.control(Target::Guard, &self.steering.guard).is_some();
    }

    /// Applies either the floors or the ceilings.
    fn apply_overrides(&mut self, raise: bool, store_time: Micros) {
        for index in 0..self.rules.len() {
            let control = self.override_of(&self.rules[index]).cloned();
            if let Some(control) = control.filter(|it| it.terms.raise == raise) {
                let rule = &mut Arc::make_mut(&mut self.rules)[index];
                apply_override(rule, &control.terms);
                rule.move_to(store_time);
            }
        }
    }

    /// When the first of its controls expires, by the store's clock.
    pub fn next_expiry(&self) -> Option<Micros> {
        let expiries = self.controls.iter().map(|it| it.until);
        expiries.filter(|until| *until < FOREVER).min()
    }

    /// Whether only a control's end can let the call pass, unless it re-enters.
    pub fn is_barred(&self) -> bool {
        self.steering.is_suspended() || self.steering.is_out_of_reach
    }

    /// `None` if the denial names a rule that the call does not have.
    pub fn objection(&self, plan: &Plan, denial: &Denial, now: Micros) -> Option<Objection> {
        let reason = denial.obstacle.reason;
        let guard_suspension = self.control(Target::Guard, &plan.guard);
        let Some(rule) = self.rules.get(denial.rule) else {
            let mut objection = Objection::guard_suspended(&plan.guard);
            objection.blame(guard_suspension?, true, now);
            return Some(objection);
        };
        let mut objection = Objection::new(&self.rules, denial, now);
        let own = &plan.rules[denial.rule];
        if reason == Reason::Suspended {
            let suspension = self.control(Target::Key, rule.key()).or(guard_suspension);
            objection.blame(suspension?, true, now);
        } else if let Some(control) = self.override_of(rule).filter(|_| reason.is_refusal()) {
            let is_barred = self.steering.is_out_of_reach && is_out_of_reach(rule, own);
            if is_barred || is_lowered(rule, own, denial.obstacle.window) {
                objection.blame(control, is_barred, now);
            }
        }
        Some(objection)
    }

    /// Gives the caller's own plan the windows that a grant at `at` was charged to.
    pub fn note_charges(&self, plan: &mut Plan, at: Micros, now: Micros) {
        // A repeat may find a grant from before the override, which never saw its windows.
        let was_applied = |control: &Arc<KnownControl>| at == now || control.since <= at;
        for (index, rule) in self.rules.iter().enumerate() {
            if matches!(rule, KeyedRule::Rate(_)) && self.override_of(rule).is_some_and(was_applied)
            {
                Arc::make_mut(&mut plan.rules)[index] = rule.clone();
            }
        }
    }
}

fn apply_override(rule: &mut KeyedRule, terms: &ControlTerms) {
    let bounded = |own: i64, limit: i64| match terms.raise {
        true if own > 0 => own.max(limit),
        _ => own.min(limit),
    };
    match rule {
        KeyedRule::Semaphore(semaphore) => {
            semaphore.limit = bounded(semaphore.limit, terms.slots.unwrap_or(semaphore.limit));
        }
        KeyedRule::Rate(rate) => {
            let cost = rate.windows.iter().map(|it| it.cost).max().unwrap_or(0);
            for &(code, limit) in &terms.windows {
                let every = Every::from_code(code);
                let has_length = |window: &WindowRule| window.shape.span == every.span();
                if !terms.raise && !rate.windows.iter().any(has_length) {
                    let calendar = Calendar::in_utc(every);
                    let added = WindowRule::new(Algorithm::Fixed, every, calendar, limit, cost);
                    rate.windows.push(added);
                }
                for WindowRule { shape, .. } in rate.windows.iter_mut().filter(|it| has_length(it))
                {
                    shape.limit = bounded(shape.limit, limit);
                    if !terms.raise {
                        // A larger burst would let more than the ceiling pass at once.
                        shape.burst = shape.burst.min(limit.max(1));
                    }
                }
            }
        }
        _ => {}
    }
}

fn is_out_of_reach(rule: &KeyedRule, own: &KeyedRule) -> bool {
    rule.is_oversize() || (rule.is_closed() && !own.is_closed())
}

/// Whether the limit that refused is below the caller's own. With no `window`, any may be.
fn is_lowered(rule: &KeyedRule, own: &KeyedRule, window: Option<usize>) -> bool {
    match (rule, own) {
        (KeyedRule::Semaphore(rule), KeyedRule::Semaphore(own)) => rule.limit < own.limit,
        (KeyedRule::Rate(rule), KeyedRule::Rate(own)) => {
            let is_lower = |index: usize| {
                let own_limit = own.windows.get(index).map(|it| it.shape.limit);
                own_limit.is_none_or(|own_limit| rule.windows[index].shape.limit < own_limit)
            };
            let mut indexes = 0..rule.windows.len();
            indexes.any(|index| window.is_none_or(|it| it == index) && is_lower(index))
        }
        _ => false,
    }
}
