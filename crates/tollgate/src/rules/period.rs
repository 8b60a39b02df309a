//! The period: at most one success for a key in each bucket.
//!
//! A run claims the bucket with a lease, so that racers are refused rather than both run. Its
//! success leaves a marker, which skips every later call.

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::{Demand, Line};
use super::open::{Objection, Open};
use super::state::Txn;
use crate::Reason;
use crate::limits::Micros;
use crate::protocol::{Admit, Ending, Grant, Kind, Name, PeriodRule, View};

fn is_done(txn: &mut Txn, claim: &Name) -> bool {
    let marker = Kind::Marker.of(claim.key.clone());
    txn.live_record(&marker).is_some()
}

impl Kept for Claim {
    fn tidy(&mut self, _: &mut Txn, _: &mut Line) {}

    fn wake(&self, txn: &mut Txn, line: &mut Line) {
        if is_done(txn, &line.name) {
            line.wake_while(txn, |_| true);
        } else if self.busy_until() <= txn.now {
            line.wake_fitting(txn, 0);
        }
    }

    fn needed_until(&self) -> Micros {
        self.busy_until()
    }

    fn reset(&mut self, _: &mut Txn, _: &Name) {
        *self = Claim::default();
    }

    fn describe(&self, txn: &mut Txn, _: &Name, view: &mut View) {
        view.holders.extend(self.holder(txn.now));
        view.holder_count = view.holders.len() as i64;
        view.paused_until = self.paused_until(txn.now);
    }
}

pub(super) struct OpenPeriod<'a> {
    rule: &'a PeriodRule,
    cell: Cell<Claim>,
}

pub(super) fn open<'a>(txn: &mut Txn, rule: &'a PeriodRule) -> OpenPeriod<'a> {
    let cell = Cell::open(txn, rule.claim());
    OpenPeriod { rule, cell }
}

impl Open for OpenPeriod<'_> {
    fn line(&mut self) -> &mut Line {
        &mut self.cell.line
    }

    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        self.cell.kept.taken_at(txn.now, call)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &Admit) -> Result<(), Objection> {
        let Cell { line, kept, .. } = &mut self.cell;
        if admit.is_resume() {
            // The bucket has been this run's all along, so neither marker nor line applies.
            return kept.judge(txn.now, admit, Reason::PeriodRunning);
        }
        if is_done(txn, &line.name) {
            return Err(Reason::PeriodDone.into());
        }
        let fit = line.fit(txn, admit.position(), 0, Demand::ONE_AT_A_TIME);
        match kept.judge(txn.now, admit, Reason::PeriodRunning) {
            Ok(()) if fit.fits => Ok(()),
            Ok(()) => Err(Reason::PeriodRunning.into()),
            Err(objection) => Err(Objection {
                look_again_at: objection.look_again_at.filter(|_| fit.is_first),
                ..objection
            }),
        }
    }

    fn take(&mut self, txn: &mut Txn, admit: &Admit, _: &mut Grant) {
        self.cell.kept.take(txn.now, admit, self.rule.lease.ttl);
    }

    fn renew(&mut self, txn: &mut Txn, _: &str) {
        self.cell.kept.renew(txn.now, self.rule.lease.ttl);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        self.cell.line.stirred |= self.cell.kept.end(txn.now, call, ending);
        if *ending == Ending::Success {
            let keep_until = txn.now.max(self.rule.bounds.end) + self.rule.retain;
            txn.put(&self.rule.marker(), &(), keep_until);
            self.cell.line.stirred = true;
        }
    }

    fn close(&mut self, txn: &mut Txn) {
        self.cell.close(txn);
    }
}
