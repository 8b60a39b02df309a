//! One run's hold on a bucket, a key, a ticket or a pause: a lease while it runs, a pause in between.

use serde::{Deserialize, Serialize};

use super::line::{Demand, WaitLine};
use super::state::Txn;
use crate::base::{Micros, Reason, Text};
use crate::protocol::{AdmitStep, Ending, HolderView, Obstacle, View};

#[derive(Debug, Clone, Serialize, Deserialize)]
struct ClaimLease {
    call: Text,
    label: Text,
    since: Micros,
    expires: Micros,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Claim {
    lease: Option<ClaimLease>,
    /// It outlasts a resume's lease, so that a resume that crashes leaves the run paused.
    paused_until: Micros,
}

impl Claim {
    fn live_lease(&self, now: Micros) -> Option<&ClaimLease> {
        self.lease.as_ref().filter(|lease| lease.expires > now)
    }

    pub fn taken_at(&self, now: Micros, call: &str) -> Option<Micros> {
        let lease = self.live_lease(now)?;
        (lease.call == call).then_some(lease.since)
    }

    /// The label of whoever is running.
    pub fn runner(&self, now: Micros) -> Option<&Text> {
        Some(&self.live_lease(now)?.label)
    }

    pub fn is_run_by_another(&self, now: Micros, call: &str) -> bool {
        self.live_lease(now).is_some_and(|lease| lease.call != call)
    }

    pub fn paused_until(&self, now: Micros) -> Option<Micros> {
        (self.paused_until > now).then_some(self.paused_until)
    }

    /// When it is free, unless it is renewed.
    pub fn busy_until(&self) -> Micros {
        let expires = self.lease.as_ref().map_or(0, |lease| lease.expires);
        expires.max(self.paused_until)
    }

    /// When its lease or else its pause ends, unless the lease is renewed.
    pub fn frees_at(&self, now: Micros) -> Micros {
        let lease = self.live_lease(now);
        lease.map_or(self.paused_until, |lease| lease.expires)
    }

    /// Refuses with `running` while a lease lives, and all but a resume while paused.
    pub fn judge(&self, now: Micros, admit: &AdmitStep, running: Reason) -> Result<(), Obstacle> {
        if let Some(lease) = self.live_lease(now) {
            return Err(Obstacle {
                holder: Some(lease.label.clone()),
                look_again_at: Some(lease.expires),
                ..running.into()
            });
        }
        match self.paused_until(now) {
            Some(until) if !admit.is_resume() => Err(Obstacle {
                look_again_at: Some(until),
                ..Reason::Paused.into()
            }),
            _ => Ok(()),
        }
    }

    /// As [`Claim::judge`], for a claim that its waiters get in their order.
    pub fn judge_in_line(
        &self,
        txn: &mut Txn,
        line: &mut WaitLine,
        admit: &AdmitStep,
        running: Reason,
    ) -> Result<(), Obstacle> {
        let fit = line.fit(txn, admit, 0, Demand::ONE_AT_A_TIME);
        match self.judge(txn.now, admit, running) {
            Ok(()) if fit.fits => Ok(()),
            Ok(()) => Err(running.into()),
            Err(obstacle) => Err(Obstacle {
                look_again_at: obstacle.look_again_at.filter(|_| fit.is_first),
                ..obstacle
            }),
        }
    }

    /// Wakes the next waiter if it is free, or all of them to be skipped.
    pub fn wake_line(&self, txn: &mut Txn, line: &mut WaitLine, is_done: bool) {
        if is_done {
            line.wake_while(txn, |_| true);
        } else if self.busy_until() <= txn.now {
            line.wake_fitting(txn, 0);
        }
    }

    pub fn take(&mut self, now: Micros, admit: &AdmitStep, ttl: Micros) {
        self.lease = Some(ClaimLease {
            call: admit.call.clone(),
            label: admit.label.clone(),
            since: self.taken_at(now, &admit.call).unwrap_or(now),
            expires: now + ttl,
        });
    }

    /// Only for the call that holds the lease.
    pub fn renew(&mut self, now: Micros, ttl: Micros) {
        if let Some(lease) = &mut self.lease {
            lease.expires = now + ttl;
        }
    }

    /// Frees the call's lease, and says whether it had one.
    pub fn end(&mut self, now: Micros, call: &str, ending: &Ending) -> bool {
        if self.lease.take_if(|lease| lease.call == call).is_none() {
            return false;
        }
        match ending {
            Ending::Success | Ending::Failure => self.paused_until = 0,
            Ending::Pause { max, .. } => self.paused_until = now + max,
            Ending::Retry => {}
        }
        true
    }

    pub fn show(&self, now: Micros, view: &mut View) {
        view.holders.extend(self.holder(now));
        view.holder_count = view.holders.len() as i64;
        view.paused_until = self.paused_until(now);
    }

    pub fn holder(&self, now: Micros) -> Option<HolderView> {
        let lease = self.live_lease(now)?;
        Some(HolderView {
            call: lease.call.clone(),
            label: lease.label.clone(),
            owner: lease.call.clone(),
            since: lease.since,
            expires: lease.expires,
            weight: 1,
            ..HolderView::default()
        })
    }
}
