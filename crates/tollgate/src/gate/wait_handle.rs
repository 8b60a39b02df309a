//! Changing a call while it waits. It serves `tollgate serve`, and is not part of the supported API.

use std::sync::Arc;
use std::time::Duration;

use super::Call;
use crate::base::{InvalidInput, Micros, Mutex, Reason, debug_fields, limits};
use crate::engine::PlanChanges;
use crate::protocol::Plan;
use crate::verdict::Objection;

/// Watches, bounds and changes the wait of one [`Call::detach_with`].
pub struct WaitHandle {
    plan_changes: Arc<PlanChanges>,
    waited: Micros,
    terms: Mutex<WaitTerms>,
}

struct WaitTerms {
    /// With the waits that are left to its rules, however long.
    wanted: Option<Plan>,
    longest: Micros,
}

impl WaitTerms {
    fn allowed(&self) -> Option<Plan> {
        let mut plan = self.wanted.clone()?;
        for wait in &mut plan.waits {
            *wait = self.longest.min(*wait);
        }
        Some(plan)
    }
}

impl WaitHandle {
    /// `waited` is taken off each rule's wait, and what is left ends after `longest` at most.
    pub fn new(waited: Duration, longest: Duration) -> WaitHandle {
        let terms = WaitTerms {
            wanted: None,
            longest: limits::micros(longest),
        };
        WaitHandle {
            plan_changes: Arc::default(),
            waited: limits::micros(waited),
            terms: Mutex::new(terms),
        }
    }

    pub(super) fn plan_changes(&self) -> Arc<PlanChanges> {
        self.plan_changes.clone()
    }

    /// Takes `plan` for the call's own, and gives it with the waits that it is allowed.
    pub(super) fn adopt(&self, mut plan: Plan) -> Plan {
        for wait in &mut plan.waits {
            *wait = (*wait - self.waited).max(0);
        }
        let mut terms = self.terms.lock();
        terms.wanted = Some(plan);
        terms.allowed().expect("it has just been set")
    }

    /// Returns once the call waits, with the key that first refused it. That is empty if the call
    /// waits for the store.
    pub async fn first_key(&self) -> &str {
        self.plan_changes.first_key().await
    }

    /// Has the call judged by the rules of `call` from now on. It keeps its rank among waiters, and
    /// its waits still count from its start. Do not use it at the same time as `end_wait`.
    pub fn revise(&self, call: Call) -> Result<(), InvalidInput> {
        self.plan_changes.post(self.adopt(call.into_plan()?));
        Ok(())
    }

    /// Makes the call's next attempt its last, and has it made now.
    pub fn end_wait(&self) {
        let mut terms = self.terms.lock();
        terms.longest = 0;
        if let Some(plan) = terms.allowed() {
            self.plan_changes.post(plan);
        }
    }

    /// Whether the rule that refused the call would have waited for longer than it was allowed.
    pub fn has_cut_short(&self, refusal: &Objection) -> bool {
        let terms = self.terms.lock();
        let Some(plan) = &terms.wanted else {
            return false;
        };
        if refusal.reason() == Reason::Suspended {
            return plan.longest_wait() > terms.longest;
        }
        plan.rules.iter().zip(&plan.waits).any(|(rule, wait)| {
            let has_refused = rule.kind() == refusal.rule() && rule.key() == refusal.key();
            has_refused && *wait > terms.longest
        })
    }
}

debug_fields! { WaitHandle, |_| }
