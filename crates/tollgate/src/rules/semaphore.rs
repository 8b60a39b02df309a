//! The semaphore: leases whose weights add up to at most the caller's limit.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::holders::{Holders, Releasable};
use super::line::{Demand, WaitLine};
use super::open::{Loaded, Open};
use super::state::Txn;
use crate::base::{Micros, Reason};
use crate::protocol::{AdmitStep, Ending, Grant, Name, Obstacle, SemaphoreRule, View};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SemaphoreState {
    holders: Holders,
    /// For `status` alone: each caller is judged by its own limit.
    latest_limit: i64,
}

impl Kept for SemaphoreState {
    fn tidy(&mut self, txn: &mut Txn, line: &mut WaitLine) {
        self.holders.expire(txn, line);
    }

    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        line.wake_fitting(txn, self.holders.weight);
    }

    fn needed_until(&self) -> Micros {
        self.holders.needed_until()
    }

    fn reset(&mut self, txn: &mut Txn, name: &Name) {
        self.holders.clear(txn, name);
    }

    fn holders(&mut self) -> Option<&mut Holders> {
        Some(&mut self.holders)
    }

    fn describe(&self, txn: &mut Txn, name: &Name, rows: usize, view: &mut View) {
        self.holders.describe(txn, name, rows, view);
        view.in_use = self.holders.weight;
        view.limit = self.latest_limit;
    }
}

impl Releasable for SemaphoreState {
    fn has_one_holder(&self) -> bool {
        self.holders.count == 1
    }

    fn free(&mut self, txn: &mut Txn, line: &mut WaitLine, call: &str) {
        self.holders.release(txn, line, call);
    }
}

pub(super) type OpenSemaphore<'a> = Loaded<'a, SemaphoreRule, SemaphoreState>;

impl OpenSemaphore<'_> {
    fn wanted(&self) -> Demand {
        Demand {
            weight: self.rule.weight,
            limit: self.rule.limit,
        }
    }
}

impl Open for OpenSemaphore<'_> {
    fn oversize(&self) -> Option<Obstacle> {
        self.rule
            .is_oversize()
            .then(|| Reason::CostOverLimit.into())
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let wanted = self.wanted();
        let Cell { line, kept, .. } = &mut self.cell;
        let fit = line.fit(txn, admit, kept.holders.weight, wanted);
        kept.holders
            .judge(txn, &line.name, fit, Reason::SemaphoreFull)
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        let SemaphoreRule { weight, lease, .. } = *self.rule;
        let Cell { line, kept, .. } = &mut self.cell;
        let holders = &mut kept.holders;
        if holders.renew(txn, &line.name, &admit.call, lease).is_none() {
            holders.release(txn, line, &admit.call);
            holders.add(txn, &line.name, admit, lease.ttl, weight, None);
        }
        kept.latest_limit = self.rule.limit;
    }

    fn end(&mut self, txn: &mut Txn, call: &str, _: &Ending) {
        let Cell { line, kept, .. } = &mut self.cell;
        kept.free(txn, line, call);
    }

    fn demand(&mut self, _: &mut Txn, _: &AdmitStep) -> Option<Demand> {
        Some(self.wanted())
    }
}
