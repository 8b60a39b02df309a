//! The period: at most one success for a key in each bucket.
//!
//! A run claims the bucket with a lease, so that racers are refused rather than both run. Its
//! success leaves a marker, which skips every later call.

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::WaitLine;
use super::open::{Loaded, Open};
use super::state::Txn;
use crate::base::{Micros, Reason};
use crate::protocol::*;

fn is_done(txn: &mut Txn, claim: &Name) -> bool {
    let marker = Kind::Marker.of(claim.key.clone());
    txn.live_record(&marker).is_some()
}

impl Kept for Claim {
    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        let is_done = is_done(txn, &line.name);
        self.wake_line(txn, line, is_done);
    }

    fn needed_until(&self) -> Micros {
        self.busy_until()
    }

    fn describe(&self, txn: &mut Txn, _: &Name, _: usize, view: &mut View) {
        self.show(txn.now, view);
    }
}

pub(super) type OpenPeriod<'a> = Loaded<'a, PeriodRule, Claim>;

impl Open for OpenPeriod<'_> {
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        self.cell.kept.taken_at(txn.now, call)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let Cell { line, kept, .. } = &mut self.cell;
        if admit.is_resume() {
            // The bucket has been this run's all along, so neither marker nor line applies.
            return kept.judge(txn.now, admit, Reason::PeriodRunning);
        }
        if is_done(txn, &line.name) {
            return Err(Reason::PeriodDone.into());
        }
        kept.judge_in_line(txn, line, admit, Reason::PeriodRunning)
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        self.cell.kept.take(txn.now, admit, self.rule.lease.ttl);
    }

    fn renew(&mut self, txn: &mut Txn, _: &str, lease: LeaseTerms) {
        self.cell.kept.renew(txn.now, lease.ttl);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        self.cell.line.must_wake |= self.cell.kept.end(txn.now, call, ending);
        if *ending == Ending::Success {
            let keep_until = txn.now.max(self.rule.bounds.end) + self.rule.retain;
            txn.put(&self.rule.marker(), &(), keep_until);
            self.cell.line.must_wake = true;
        }
    }
}
