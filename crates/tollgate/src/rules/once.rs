//! Once: after a success, a key is skipped for as long as that is retained.
//!
//! A run claims the key as it would a period's bucket. Its success stays in the same record, with
//! its fingerprint and its result.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::WaitLine;
use super::open::{Loaded, Open};
use super::state::Txn;
use crate::base::{Micros, Reason, Text};
use crate::protocol::*;

#[derive(Debug, Serialize, Deserialize)]
struct Success {
    until: Micros,
    fingerprint: Text,
    result: StoredResult,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct OnceState {
    claim: Claim,
    /// That of the run which has the claim. It counts only while the claim does.
    fingerprint: Text,
    success: Option<Success>,
}

impl Kept for OnceState {
    fn tidy(&mut self, txn: &mut Txn, _: &mut WaitLine) {
        self.success.take_if(|success| success.until <= txn.now);
    }

    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        self.claim.wake_line(txn, line, self.success.is_some());
    }

    fn needed_until(&self) -> Micros {
        let done_until = self.success.as_ref().map_or(0, |success| success.until);
        done_until.max(self.claim.busy_until())
    }

    fn describe(&self, txn: &mut Txn, _: &Name, _: usize, view: &mut View) {
        self.claim.show(txn.now, view);
        view.done_until = self.success.as_ref().map(|success| success.until);
    }
}

pub(super) type OpenOnce<'a> = Loaded<'a, OnceRule, OnceState>;

/// A call or a run that has no fingerprint matches any.
fn compare(own: &str, other: &str) -> Result<(), Obstacle> {
    match own.is_empty() || other.is_empty() || own == other {
        true => Ok(()),
        false => Err(Reason::FingerprintMismatch.into()),
    }
}

impl Open for OpenOnce<'_> {
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        self.cell.kept.claim.taken_at(txn.now, call)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let Cell { line, kept, .. } = &mut self.cell;
        if admit.is_resume() {
            // The key has been this run's all along, so neither success nor line applies.
            return kept.claim.judge(txn.now, admit, Reason::OnceRunning);
        }
        if let Some(success) = &kept.success {
            compare(&self.rule.fingerprint, &success.fingerprint)?;
            return Err(Obstacle {
                result: success.result.clone(),
                ..Reason::OnceDone.into()
            });
        }
        if kept.claim.busy_until() > txn.now {
            compare(&self.rule.fingerprint, &kept.fingerprint)?;
        }
        let running = Reason::OnceRunning;
        kept.claim.judge_in_line(txn, line, admit, running)
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        let kept = &mut self.cell.kept;
        kept.claim.take(txn.now, admit, self.rule.lease.ttl);
        kept.fingerprint = self.rule.fingerprint.clone();
    }

    fn renew(&mut self, txn: &mut Txn, _: &str, lease: LeaseTerms) {
        self.cell.kept.claim.renew(txn.now, lease.ttl);
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        let Cell { line, kept, .. } = &mut self.cell;
        let had_lease = kept.claim.end(txn.now, call, ending);
        line.must_wake |= had_lease;
        if *ending != Ending::Success {
            return;
        }
        let until = txn.now + self.rule.retain;
        let first = kept.success.get_or_insert_with(|| Success {
            until,
            fingerprint: self.rule.fingerprint.clone(),
            result: self.rule.result.clone(),
        });
        // A second run's success prolongs the first. A resend has no lease left, and does not.
        if had_lease {
            first.until = first.until.max(until);
        }
        line.must_wake = true;
    }
}
