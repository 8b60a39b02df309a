//! What a guard takes from the one that it extends, in code and in a policy file alike.

use std::time::Duration;

use super::OnStoreError;
use crate::base::{OnLost, RuleKind};

/// What a guard has beside its rules. `None` is left to its parent, or else to the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct GuardSettings {
    pub on_lost: Option<OnLost>,
    pub on_store_error: Option<OnStoreError>,
    pub max_hold: Option<Duration>,
    pub priority: Option<Duration>,
    pub prefetch: Option<u64>,
    pub history: Option<u64>,
}

impl GuardSettings {
    pub fn or(self, parent: GuardSettings) -> GuardSettings {
        GuardSettings {
            on_lost: self.on_lost.or(parent.on_lost),
            on_store_error: self.on_store_error.or(parent.on_store_error),
            max_hold: self.max_hold.or(parent.max_hold),
            priority: self.priority.or(parent.priority),
            prefetch: self.prefetch.or(parent.prefetch),
            history: self.history.or(parent.history),
        }
    }
}

/// Whether a parent's rule of this `kind` passes to a guard whose own rules are of the kinds `own`.
pub(crate) fn is_inherited(kind: RuleKind, own: &[RuleKind], dropped: &[RuleKind]) -> bool {
    let is_replaced = kind.is_single() && own.contains(&kind);
    !is_replaced && !dropped.contains(&kind)
}
