//! The lock: one owner alone, or any number of shared owners.
//!
//! An owner's *hold* has a fence and is made of one lease for each call that entered it. It lasts
//! until the last of those ends. In the line, a lock is a semaphore of which an exclusive caller
//! needs everything and a shared one needs a single unit.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::holders::{HolderRow, Holders, Releasable};
use super::line::{Demand, WaitLine};
use super::open::{Loaded, Open};
use super::state::{Row, Set, Txn};
use crate::base::{MAX_COUNT, Micros, Reason, Text};
use crate::protocol::{AdmitStep, Ending, Grant, LockRule, Name, Obstacle, View};

const EVERYTHING: i64 = MAX_COUNT;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct OwnerHold {
    fence: i64,
    leases: i64,
    generation: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct LockState {
    holders: Holders,
    /// The exclusive owner's hold. Shared holds are rows.
    exclusive: Option<(Text, OwnerHold)>,
}

impl LockState {
    fn in_use(&self) -> i64 {
        match self.exclusive {
            Some(_) => EVERYTHING,
            None => self.holders.count,
        }
    }

    fn hold_of(&self, txn: &mut Txn, name: &Name, owner: &str) -> Option<OwnerHold> {
        match &self.exclusive {
            Some((holder, hold)) => (holder == owner).then(|| hold.clone()),
            None if self.holders.count > 0 => Some(txn.row(name, Set::Owners, owner)?.value),
            None => None,
        }
    }

    fn save_shared(txn: &mut Txn, name: &Name, owner: &Text, hold: OwnerHold) {
        let row = Row {
            id: owner.clone(),
            rank: 0,
            value: hold,
        };
        txn.put_row(name, Set::Owners, &row);
    }

    /// Takes a lease that has ended out of its owner's hold.
    fn drop_lease(&mut self, txn: &mut Txn, name: &Name, lease: &HolderRow) {
        if let Some((_, hold)) = &mut self.exclusive {
            hold.leases -= 1;
            if hold.leases <= 0 {
                self.exclusive = None;
            }
        } else if let Some(mut row) = txn.row::<OwnerHold>(name, Set::Owners, &lease.owner) {
            row.value.leases -= 1;
            if row.value.leases <= 0 {
                txn.state.remove_row(name, Set::Owners, &lease.owner);
            } else {
                txn.put_row(name, Set::Owners, &row);
            }
        }
    }
}

impl Kept for LockState {
    fn tidy(&mut self, txn: &mut Txn, line: &mut WaitLine) {
        for lease in self.holders.expire(txn, line) {
            self.drop_lease(txn, &line.name, &lease);
        }
        if self.holders.count <= 0 {
            self.exclusive = None;
        }
    }

    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        if self.exclusive.is_none() {
            line.wake_fitting(txn, self.in_use());
        }
    }

    fn needed_until(&self) -> Micros {
        self.holders.needed_until()
    }

    fn reset(&mut self, txn: &mut Txn, name: &Name) {
        self.holders.clear(txn, name);
        txn.state.clear_rows(name, Set::Owners);
        self.exclusive = None;
    }

    fn holders(&mut self) -> Option<&mut Holders> {
        Some(&mut self.holders)
    }

    fn describe(&self, txn: &mut Txn, name: &Name, rows: usize, view: &mut View) {
        self.holders.describe(txn, name, rows, view);
        for holder in &mut view.holders {
            holder.shared = self.exclusive.is_none();
        }
    }
}

impl Releasable for LockState {
    fn has_one_holder(&self) -> bool {
        self.exclusive.is_some() || self.holders.count == 1
    }

    fn free(&mut self, txn: &mut Txn, line: &mut WaitLine, call: &str) {
        if let Some(lease) = self.holders.release(txn, line, call) {
            self.drop_lease(txn, &line.name, &lease);
        }
    }
}

pub(super) type OpenLock<'a> = Loaded<'a, LockRule, LockState>;

impl OpenLock<'_> {
    fn own_hold(&self, txn: &mut Txn, admit: &AdmitStep) -> Option<OwnerHold> {
        self.cell.kept.hold_of(txn, self.cell.name(), &admit.owner)
    }

    fn wanted(&self) -> Demand {
        Demand {
            weight: if self.rule.shared { 1 } else { EVERYTHING },
            limit: EVERYTHING,
        }
    }
}

impl Open for OpenLock<'_> {
    fn is_upgrade(&mut self, txn: &mut Txn, admit: &AdmitStep) -> bool {
        // While dead rows remain, the shared hold may be one that has expired.
        !self.rule.shared
            && !txn.dead_rows_remain
            && self.cell.kept.exclusive.is_none()
            && self.own_hold(txn, admit).is_some()
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let own_hold = self.own_hold(txn, admit);
        let wanted = self.wanted();
        let Cell { line, kept, .. } = &mut self.cell;
        if let Some(hold) = &own_hold
            && hold.generation == kept.holders.generation
            && !txn.dead_rows_remain
        {
            return Ok(());
        }
        let mut fit = line.fit(txn, admit, kept.in_use(), wanted);
        // A revoked hold must end, so its owner cannot prolong it by entering again.
        fit.fits &= own_hold.is_none();
        kept.holders.judge(txn, &line.name, fit, Reason::LockHeld)
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, grant: &mut Grant) {
        let terms = self.rule.lease;
        let Cell { line, kept, .. } = &mut self.cell;
        if let Some(lease) = kept.holders.renew(txn, &line.name, &admit.call, terms) {
            grant.fences.extend(lease.fence);
            return;
        }
        self.end(txn, &admit.call, &Ending::Retry);
        self.make_way(txn, admit);

        let own_hold = self.own_hold(txn, admit);
        let Cell { line, kept, .. } = &mut self.cell;
        let mut hold = own_hold.unwrap_or_else(|| OwnerHold {
            fence: txn.state.next_fence(&line.name, txn.now),
            leases: 0,
            generation: kept.holders.generation,
        });
        hold.leases += 1;
        grant.fences.push(hold.fence);
        kept.holders
            .add(txn, &line.name, admit, terms.ttl, 1, Some(hold.fence));
        if self.rule.shared && kept.exclusive.is_none() {
            LockState::save_shared(txn, &line.name, &admit.owner, hold);
        } else {
            kept.exclusive = Some((admit.owner.clone(), hold));
        }
    }

    fn end(&mut self, txn: &mut Txn, call: &str, _: &Ending) {
        let Cell { line, kept, .. } = &mut self.cell;
        kept.free(txn, line, call);
    }

    fn is_re_entered(&mut self, txn: &mut Txn, admit: &AdmitStep) -> bool {
        let generation = self.cell.kept.holders.generation;
        let own_hold = self.own_hold(txn, admit);
        own_hold.is_some_and(|hold| hold.generation == generation)
    }

    fn make_way(&mut self, txn: &mut Txn, admit: &AdmitStep) {
        let (in_use, wanted) = (self.cell.kept.in_use(), self.wanted());
        self.cell.line.wake_passed(txn, admit, in_use, wanted);
    }

    fn demand(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Option<Demand> {
        (!self.is_re_entered(txn, admit)).then(|| self.wanted())
    }
}
