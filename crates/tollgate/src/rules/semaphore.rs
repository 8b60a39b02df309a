//! The semaphore: leases whose weights add up to at most the caller's limit.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::holders::Holders;
use super::line::{Demand, Line};
use super::open::{Objection, Open};
use super::state::Txn;
use crate::Reason;
use crate::limits::Micros;
use crate::protocol::{Admit, Ending, Grant, Kind, Name, SemaphoreRule, View};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SemaphoreState {
    pub holders: Holders,
    /// For `status` alone: each caller is judged by its own limit.
    latest_limit: i64,
}

impl Kept for SemaphoreState {
    fn tidy(&mut self, txn: &mut Txn, line: &mut Line) {
        self.holders.expire(txn, line);
    }

    fn wake(&self, txn: &mut Txn, line: &mut Line) {
        line.wake_fitting(txn, self.holders.weight);
    }

    fn needed_until(&self) -> Micros {
        self.holders.needed_until()
    }

    fn reset(&mut self, txn: &mut Txn, name: &Name) {
        self.holders.clear(txn, name);
    }

    fn describe(&self, txn: &mut Txn, name: &Name, view: &mut View) {
        self.holders.describe(txn, name, view);
        view.in_use = self.holders.weight;
        view.limit = self.latest_limit;
    }
}

pub(super) struct OpenSemaphore<'a> {
    rule: &'a SemaphoreRule,
    cell: Cell<SemaphoreState>,
}

pub(super) fn open<'a>(txn: &mut Txn, rule: &'a SemaphoreRule) -> OpenSemaphore<'a> {
    let cell = Cell::open(txn, Kind::Semaphore.of(rule.key.clone()));
    OpenSemaphore { rule, cell }
}

impl OpenSemaphore<'_> {
    fn wanted(&self) -> Demand {
        Demand {
            weight: self.rule.weight,
            limit: self.rule.limit,
        }
    }
}

impl Open for OpenSemaphore<'_> {
    fn line(&mut self) -> &mut Line {
        &mut self.cell.line
    }

    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        let lease = self.cell.kept.holders.find(txn, self.cell.name(), call)?;
        Some(lease.value.since)
    }

    fn oversize(&self) -> Option<Objection> {
        let never_fits = self.rule.limit > 0 && self.rule.weight > self.rule.limit;
        never_fits.then(|| Reason::CostOverLimit.into())
    }

    fn judge(&mut self, txn: &mut Txn, admit: &Admit) -> Result<(), Objection> {
        let wanted = self.wanted();
        let Cell { line, kept, .. } = &mut self.cell;
        let fit = line.fit(txn, admit.position(), kept.holders.weight, wanted);
        kept.holders
            .judge(txn, &line.name, fit, Reason::SemaphoreFull)
    }

    fn take(&mut self, txn: &mut Txn, admit: &Admit, _: &mut Grant) {
        let SemaphoreRule { weight, lease, .. } = *self.rule;
        let Cell { line, kept, .. } = &mut self.cell;
        let holders = &mut kept.holders;
        if holders
            .renew(txn, &line.name, &admit.call, lease.ttl)
            .is_none()
        {
            holders.release(txn, line, &admit.call);
            holders.add(txn, &line.name, admit, lease.ttl, weight, None);
        }
        kept.latest_limit = self.rule.limit;
    }

    fn is_revoked(&mut self, txn: &mut Txn, call: &str) -> bool {
        self.cell
            .kept
            .holders
            .is_revoked(txn, self.cell.name(), call)
    }

    fn renew(&mut self, txn: &mut Txn, call: &str) {
        let Cell { line, kept, .. } = &mut self.cell;
        kept.holders
            .renew(txn, &line.name, call, self.rule.lease.ttl);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, _: &Ending) {
        let Cell { line, kept, .. } = &mut self.cell;
        kept.holders.release(txn, line, call);
    }

    fn demand(&mut self, _: &mut Txn, _: &Admit) -> Option<Demand> {
        // A caller whose limit is 0 would block the line for as long as it waits.
        (self.rule.limit > 0).then(|| self.wanted())
    }

    fn close(&mut self, txn: &mut Txn) {
        self.cell.close(txn);
    }
}
