//! The lock: one owner alone, or any number of shared owners.
//!
//! An owner's *hold* has a fence and is made of one lease for each call that entered it. It lasts
//! until the last of those ends. In the line, a lock is a semaphore of which an exclusive caller
//! needs everything and a shared one needs a single unit.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::holders::{Holder, Holders};
use super::line::{Demand, Line};
use super::open::{Objection, Open};
use super::state::{Row, Set, Txn};
use crate::Reason;
use crate::limits::{MAX_COUNT, Micros, Text};
use crate::protocol::{Admit, Ending, Grant, Kind, LockRule, Name, View};

const EVERYTHING: i64 = MAX_COUNT;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Hold {
    fence: i64,
    leases: i64,
    generation: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct LockState {
    pub holders: Holders,
    /// The exclusive owner's hold. Shared holds are rows.
    exclusive: Option<(Text, Hold)>,
}

impl LockState {
    fn in_use(&self) -> i64 {
        match self.exclusive {
            Some(_) => EVERYTHING,
            None => self.holders.count,
        }
    }

    fn hold_of(&self, txn: &mut Txn, name: &Name, owner: &str) -> Option<Hold> {
        match &self.exclusive {
            Some((holder, hold)) => (holder == owner).then(|| hold.clone()),
            None if self.holders.count > 0 => Some(txn.row(name, Set::Owners, owner)?.value),
            None => None,
        }
    }

    fn save_shared(txn: &mut Txn, name: &Name, owner: &Text, hold: Hold) {
        let row = Row {
            id: owner.clone(),
            rank: 0,
            value: hold,
        };
        txn.put_row(name, Set::Owners, &row);
    }

    /// Takes a lease that has ended out of its owner's hold.
    fn drop_lease(&mut self, txn: &mut Txn, name: &Name, lease: &Holder) {
        if let Some((_, hold)) = &mut self.exclusive {
            hold.leases -= 1;
            if hold.leases <= 0 {
                self.exclusive = None;
            }
        } else if let Some(mut row) = txn.row::<Hold>(name, Set::Owners, &lease.owner) {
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
    fn tidy(&mut self, txn: &mut Txn, line: &mut Line) {
        for lease in self.holders.expire(txn, line) {
            self.drop_lease(txn, &line.name, &lease);
        }
        if self.holders.count <= 0 {
            self.exclusive = None;
        }
    }

    fn wake(&self, txn: &mut Txn, line: &mut Line) {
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

    fn describe(&self, txn: &mut Txn, name: &Name, view: &mut View) {
        self.holders.describe(txn, name, view);
        for holder in &mut view.holders {
            holder.shared = self.exclusive.is_none();
        }
    }
}

pub(super) struct OpenLock<'a> {
    rule: &'a LockRule,
    cell: Cell<LockState>,
}

pub(super) fn open<'a>(txn: &mut Txn, rule: &'a LockRule) -> OpenLock<'a> {
    let cell = Cell::open(txn, Kind::Lock.of(rule.key.clone()));
    OpenLock { rule, cell }
}

impl OpenLock<'_> {
    fn own_hold(&self, txn: &mut Txn, admit: &Admit) -> Option<Hold> {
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
    fn line(&mut self) -> &mut Line {
        &mut self.cell.line
    }

    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        let lease = self.cell.kept.holders.find(txn, self.cell.name(), call)?;
        Some(lease.value.since)
    }

    fn is_upgrade(&mut self, txn: &mut Txn, admit: &Admit) -> bool {
        // While untidy, the shared hold may be one that has expired.
        !self.rule.shared
            && !txn.untidy
            && self.cell.kept.exclusive.is_none()
            && self.own_hold(txn, admit).is_some()
    }

    fn judge(&mut self, txn: &mut Txn, admit: &Admit) -> Result<(), Objection> {
        let own_hold = self.own_hold(txn, admit);
        let wanted = self.wanted();
        let Cell { line, kept, .. } = &mut self.cell;
        if let Some(hold) = &own_hold
            && hold.generation == kept.holders.generation
            && !txn.untidy
        {
            return Ok(());
        }
        let mut fit = line.fit(txn, admit.position(), kept.in_use(), wanted);
        // A revoked hold must end, so its owner cannot prolong it by entering again.
        fit.fits &= own_hold.is_none();
        kept.holders.judge(txn, &line.name, fit, Reason::LockHeld)
    }

    fn take(&mut self, txn: &mut Txn, admit: &Admit, grant: &mut Grant) {
        let ttl = self.rule.lease.ttl;
        let Cell { line, kept, .. } = &mut self.cell;
        if let Some(lease) = kept.holders.renew(txn, &line.name, &admit.call, ttl) {
            grant.fences.extend(lease.fence);
            return;
        }
        self.end(txn, &admit.call, &Ending::Retry);

        let own_hold = self.own_hold(txn, admit);
        let Cell { line, kept, .. } = &mut self.cell;
        let mut hold = own_hold.unwrap_or_else(|| Hold {
            fence: txn.state.next_fence(&line.name, txn.now),
            leases: 0,
            generation: kept.holders.generation,
        });
        hold.leases += 1;
        grant.fences.push(hold.fence);
        kept.holders
            .add(txn, &line.name, admit, ttl, 1, Some(hold.fence));
        if self.rule.shared && kept.exclusive.is_none() {
            LockState::save_shared(txn, &line.name, &admit.owner, hold);
        } else {
            kept.exclusive = Some((admit.owner.clone(), hold));
        }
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
        if let Some(lease) = kept.holders.release(txn, line, call) {
            kept.drop_lease(txn, &line.name, &lease);
        }
    }

    fn demand(&mut self, txn: &mut Txn, admit: &Admit) -> Option<Demand> {
        let generation = self.cell.kept.holders.generation;
        let re_enters = self
            .own_hold(txn, admit)
            .is_some_and(|hold| hold.generation == generation);
        (!re_enters).then(|| self.wanted())
    }

    fn close(&mut self, txn: &mut Txn) {
        self.cell.close(txn);
    }
}
