//! Taking back what the store may have for a call: its places, its leases and its own request.

use super::{Applicant, Progress};
use crate::base::{MINUTE, Micros, Text};
use crate::protocol::{AdmitStep, Ending, FinishStep, KeyedRule, Step};
use crate::rules::RECEIPT_LIFE;

impl Applicant {
    pub(super) fn withdrawal(&self) -> Step {
        if self.has_copies() {
            // Another copy's caller may be running under the leases. A check only leaves the lines.
            return Step::Admit(AdmitStep {
                check: true,
                ..self.attempt(self.plan().rules.iter().map(KeyedRule::pinned).collect())
            });
        }
        Step::Finish(FinishStep {
            call: self.call.clone(),
            rules: self.plan().rules.clone(),
            ending: Ending::Retry,
            leaves_receipt: self.is_in_doubt,
            tenure: None,
            is_contended: false,
        })
    }

    /// The step that takes back what the store may still have, and for how long it is worth trying.
    pub fn leftover(&self, has_caller: bool) -> Option<(Step, Micros)> {
        let longest_ttl = self.plan().leases().map(|lease| lease.ttl).max();
        let may_free = longest_ttl.is_some() && !self.has_copies();
        let may_stand = self.stands_in_line() || (self.is_in_doubt && self.may_wait());
        let is_needed = match self.progress {
            Progress::Holding => !has_caller && may_free,
            Progress::Withdrawing => true,
            Progress::Issuing => false,
            Progress::Asking(_) => may_stand || (self.is_in_doubt && may_free),
        };
        // A place that is left behind stalls its line for some seconds once it is at the front.
        let least_life = if may_stand { MINUTE } else { 0 };
        let life = longest_ttl.unwrap_or(0).clamp(least_life, RECEIPT_LIFE);
        is_needed.then(|| (self.withdrawal(), life))
    }

    /// As [`Applicant::leftover`], for its own request if no caller has had a verdict on that.
    pub fn stray_request(&self, new_id: impl FnOnce() -> Text) -> Option<(Step, Micros)> {
        // Another copy may yet present it.
        let withdrawal = self.own_request.withdrawal(new_id)?;
        (!self.has_copies()).then_some((withdrawal, RECEIPT_LIFE))
    }
}
