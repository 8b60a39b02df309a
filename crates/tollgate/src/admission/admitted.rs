//! What a caller learns from its admission.

use std::sync::Arc;

use crate::base::{Micros, Text};
use crate::protocol::{Grant, Granted, KeyedRule};
use crate::verdict::Window;

/// Its methods are documented on [`Context`](crate::Context).
#[derive(Debug, Clone)]
pub struct Admitted {
    pub(crate) granted: Arc<Granted>,
    pub(crate) owner: Text,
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
            granted: Arc::new(granted),
            owner,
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
        self.rules().find_map(|rule| match rule {
            KeyedRule::Period(period) => Some(period.bucket.as_str()),
            _ => None,
        })
    }

    pub fn windows(&self) -> Vec<Window> {
        let rules = &self.granted.plan.rules;
        Window::list(rules, &self.grant.readings, self.answered_at)
    }

    pub fn is_degraded(&self) -> bool {
        self.granted.admitted_at.is_none()
    }
}
