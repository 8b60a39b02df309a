//! What a caller learns from its admission.

use std::sync::Arc;

use crate::base::{Micros, Text};
use crate::protocol::{Grant, Granted, KeyedRule};
use crate::verdict::{Objection, Window};

/// Its methods are documented on [`Context`](crate::Context).
#[derive(Debug, Clone)]
pub struct Admitted {
    pub(crate) granted: Arc<Granted>,
    pub(crate) owner: Text,
    pub(crate) label: Option<Text>,
    /// The rules that `grant` has readings of, with the limits that were in force.
    pub(crate) judged_rules: Arc<[KeyedRule]>,
    pub(crate) would_refuse: Option<Objection>,
    /// Empty for a degraded permit.
    pub(crate) grant: Grant,
    /// The store's time when it answered.
    pub(crate) answered_at: Micros,
    /// When the step that it answered left, by the gate's steady clock.
    pub(crate) sent_at: Micros,
}

impl Admitted {
    pub(crate) fn new(granted: Granted, owner: Text, grant: Grant) -> Admitted {
        Admitted {
            judged_rules: granted.plan.rules.clone(),
            granted: Arc::new(granted),
            owner,
            label: None,
            would_refuse: None,
            answered_at: grant.at,
            sent_at: 0,
            grant,
        }
    }

    fn rules(&self) -> std::slice::Iter<'_, KeyedRule> {
        self.granted.plan.rules.iter()
    }

    pub fn fence(&self) -> Option<u64> {
        self.fence_of(self.granted.plan.first_lock.as_ref()?)
    }

    pub fn fence_of(&self, key: &str) -> Option<u64> {
        let mut locks = self.rules().filter(|it| matches!(it, KeyedRule::Lock(_)));
        let index = locks.position(|lock| lock.key() == key)?;
        Some(*self.grant.fences.get(index)? as u64)
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn bucket(&self) -> Option<&str> {
        Some(&self.granted.plan.period()?.bucket)
    }

    pub fn windows(&self) -> Vec<Window> {
        Window::list(&self.judged_rules, &self.grant.readings, self.answered_at)
    }

    pub fn would_refuse(&self) -> Option<&Objection> {
        self.would_refuse.as_ref()
    }

    pub fn is_degraded(&self) -> bool {
        self.granted.admitted_at.is_none()
    }
}
