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
    /// Those in force that concern the call.
    controls: Controls,
    /// Those that concern it and have just ended.
    ended: Controls,
}

impl Steered {
    /// `store_time` chooses the buckets of the windows that are added.
    pub fn new(plan: &Plan, known: &Controls, store_time: Micros) -> Steered {
        let mut controls = Controls::new();
        if !known.is_empty() {
            for id in control_ids(&plan.guard, &plan.rules) {
                controls.extend(known.iter().find(|it| it.id == id).cloned());
            }
        }
        let assumed = controls.iter().map(|it| it.serial).collect();
        let (ended, in_force) = controls.into_iter().partition(|it| it.has_ended());
        let mut steered = Steered::under(plan, in_force, store_time);
        (steered.steering.assumed, steered.ended) = (assumed, ended);
        steered
    }

    fn under(plan: &Plan, controls: Controls, store_time: Micros) -> Steered {
        let mut steered = Steered {
            rules: plan.rules.clone(),
            steering: Steering {
                guard: plan.guard.clone(),
                ..Steering::default()
            },
            controls,
            ended: Vec::new(),
        };
        if steered.controls.is_empty() {
            return steered;
        }
        // A resume is running work.
        if !matches!(plan.rules.first(), Some(KeyedRule::Resume(_))) {
            steered.note_suspensions(plan);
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

    /// Whether a control that has just ended barred a call that had been waiting since `arrival`.
    pub fn was_barred(&self, plan: &Plan, arrival: Micros, store_time: Micros) -> bool {
        let ended = self.ended.iter().filter(|it| arrival <= it.until);
        !self.ended.is_empty()
            && Steered::under(plan, ended.cloned().collect(), store_time).is_barred()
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

    fn note_suspensions(&mut self, plan: &Plan) {
        let is_suspended = |index: &usize| {
            self.control(Target::Key, self.rules[*index].key())
                .is_some()
        };
        self.steering.suspended = (0..self.rules.len()).filter(is_suspended).collect();
        let of_guard = self.control(Target::Guard, &plan.guard);
        self.steering.suspends_guard = of_guard.is_some() && !plan.conduct.is_undeclared;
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

    /// When the first of its controls expires or is forgotten, by the store's clock.
    pub fn next_expiry(&self) -> Option<Micros> {
        let expiries = self.controls.iter().map(|it| it.until);
        let forgettings = self.ended.iter().map(|it| it.until + AFTERLIFE);
        expiries.chain(forgettings).filter(|at| *at < FOREVER).min()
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
    match rule {
        KeyedRule::Semaphore(semaphore) => {
            let limit = terms.slots.unwrap_or(semaphore.limit);
            semaphore.limit = terms.bound(semaphore.limit, limit);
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
                    shape.limit = terms.bound(shape.limit, limit);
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

/// Whether the limit that refused is below the caller's own. A cool-down has no `window`.
fn is_lowered(rule: &KeyedRule, own: &KeyedRule, window: Option<usize>) -> bool {
    match (rule, own, window) {
        (KeyedRule::Semaphore(rule), KeyedRule::Semaphore(own), _) => rule.limit < own.limit,
        (KeyedRule::Rate(rule), KeyedRule::Rate(own), Some(index)) => {
            let limit_in = |rate: &RateRule| Some(rate.windows.get(index)?.shape.limit);
            limit_in(own).is_none() || limit_in(rule) < limit_in(own)
        }
        _ => false,
    }
}
