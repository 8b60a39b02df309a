//! A paused run: resumed by one caller at a time, until it ends or its time is up.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::WaitLine;
use super::open::{Loaded, Open};
use super::state::Txn;
use crate::base::{DAY, Micros, Reason};
use crate::protocol::*;

/// How long past its time a pause that ended is told apart from one that expired.
const REMEMBERED_FOR: Micros = DAY;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct PauseState {
    /// The last instant before which it can be resumed; 0 for a pause that the store never knew.
    until: Micros,
    ended_at: Option<Micros>,
    resume: Claim,
}

impl Kept for PauseState {
    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        if self.resume.busy_until() <= txn.now {
            line.wake_while(txn, |_| true);
        }
    }

    fn needed_until(&self) -> Micros {
        let last_event = self.ended_at.unwrap_or(self.resume.busy_until());
        last_event.max(self.until) + REMEMBERED_FOR
    }

    fn describe(&self, _: &mut Txn, _: &Name, _: usize, view: &mut View) {
        view.paused_until = Some(self.until);
    }
}

pub(super) fn exists(txn: &mut Txn, id: &str) -> bool {
    txn.live_record(&Kind::Pause.of(id)).is_some()
}

pub(super) fn begin(txn: &mut Txn, id: &str, max: Micros) {
    let mut cell = Cell::<PauseState>::open(txn, Kind::Pause.of(id));
    cell.kept.until = txn.now + max;
    cell.close(txn);
}

pub(super) type OpenPause<'a> = Loaded<'a, ResumeRule, PauseState>;

impl Open for OpenPause<'_> {
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        self.cell.kept.resume.taken_at(txn.now, call)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let pause = &self.cell.kept;
        if pause.ended_at.is_some() {
            return Err(Reason::AlreadyResumed.into());
        }
        pause.resume.judge(txn.now, admit, Reason::Paused)?;
        if pause.until <= txn.now {
            return Err(Reason::PauseExpired.into());
        }
        Ok(())
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        let ttl = self.rule.lease.ttl;
        self.cell.kept.resume.take(txn.now, admit, ttl);
    }

    fn renew(&mut self, txn: &mut Txn, _: &str, lease: LeaseTerms) {
        self.cell.kept.resume.renew(txn.now, lease.ttl);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        let pause = &mut self.cell.kept;
        // Pausing again makes a new pause, and ends this one.
        pause.resume.end(txn.now, call, &Ending::Retry);
        if *ending != Ending::Retry && !pause.resume.is_run_by_another(txn.now, call) {
            pause.ended_at.get_or_insert(txn.now);
        }
        self.cell.line.must_wake = true;
    }
}
