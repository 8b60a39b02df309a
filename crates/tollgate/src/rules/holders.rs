//! The leases on a lock or semaphore: a row each, so that only its holder can renew or free it.

use serde::{Deserialize, Serialize};

use super::cell::Kept;
use super::line::{Fit, WaitLine};
use super::state::{PAGE, Row, Set, Txn};
use crate::base::{Micros, Reason, Text};
use crate::protocol::{AdmitStep, HolderView, LeaseTerms, Name, Obstacle, View};

const BEFORE_EVERY_GENERATION: i64 = -1;

/// A lease. Its row is named by the call and ranked by its expiry.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct HolderRow {
    pub owner: Text,
    pub label: Text,
    pub since: Micros,
    pub weight: i64,
    pub fence: Option<i64>,
    generation: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Holders {
    pub count: i64,
    pub weight: i64,
    /// No lease expires before this, so until then there is nothing to clean up.
    first_expiry: Micros,
    /// No lease expires after this.
    last_expiry: Micros,
    /// Raising it revokes every present lease without touching their rows.
    pub generation: i64,
}

/// The state of a rule whose leases an operator can release.
pub(super) trait Releasable: Kept {
    /// Whether all of its leases are those of one holder.
    fn has_one_holder(&self) -> bool;

    fn free(&mut self, txn: &mut Txn, line: &mut WaitLine, call: &str);
}

impl Holders {
    /// Drops a page of expired leases, and returns them.
    pub fn expire(&mut self, txn: &mut Txn, line: &mut WaitLine) -> Vec<HolderRow> {
        if self.count <= 0 || self.first_expiry > txn.now {
            return Vec::new();
        }
        let rows = txn.first_rows::<HolderRow>(&line.name, Set::Holders, PAGE);
        let mut expired = Vec::new();
        for row in rows {
            if row.rank > txn.now {
                self.first_expiry = row.rank;
                return expired;
            }
            self.remove(txn, line, &row);
            expired.push(row.value);
        }
        if expired.len() < PAGE {
            // Rows can vanish under a store that evicts, and the totals must not outlive them.
            *self = Holders::default();
        }
        txn.dead_rows_remain |= self.count > 0;
        expired
    }

    pub fn needed_until(&self) -> Micros {
        if self.count > 0 { self.last_expiry } else { 0 }
    }

    /// The call's row, even if it has expired and is not yet cleaned up.
    fn row(&self, txn: &mut Txn, name: &Name, call: &str) -> Option<Row<HolderRow>> {
        if self.count <= 0 {
            return None;
        }
        txn.row(name, Set::Holders, call)
    }

    pub fn find(&self, txn: &mut Txn, name: &Name, call: &str) -> Option<Row<HolderRow>> {
        let now = txn.now;
        self.row(txn, name, call).filter(|row| row.rank > now)
    }

    /// The lease that expires first.
    pub fn first(&self, txn: &mut Txn, name: &Name) -> Option<Row<HolderRow>> {
        if self.count <= 0 {
            return None;
        }
        txn.first_rows(name, Set::Holders, 1).pop()
    }

    pub fn is_revoked(&self, txn: &mut Txn, name: &Name, call: &str) -> bool {
        let row = self.find(txn, name, call);
        row.is_some_and(|row| row.value.generation < self.generation)
    }

    /// Revokes one lease among others.
    pub fn revoke(txn: &mut Txn, name: &Name, mut row: Row<HolderRow>) {
        row.value.generation = BEFORE_EVERY_GENERATION;
        txn.put_row(name, Set::Holders, &row);
    }

    pub fn add(
        &mut self,
        txn: &mut Txn,
        name: &Name,
        admit: &AdmitStep,
        ttl: Micros,
        weight: i64,
        fence: Option<i64>,
    ) {
        let row = Row {
            id: admit.call.clone(),
            rank: txn.now + ttl,
            value: HolderRow {
                owner: admit.owner.clone(),
                label: admit.label.clone(),
                since: txn.now,
                weight,
                fence,
                generation: self.generation,
            },
        };
        self.count += 1;
        self.weight += weight;
        self.save(txn, name, &row);
    }

    /// Starts the call's lease afresh, unless it is not to be extended, and returns it.
    pub fn renew(
        &mut self,
        txn: &mut Txn,
        name: &Name,
        call: &str,
        lease: LeaseTerms,
    ) -> Option<HolderRow> {
        let mut row = self.find(txn, name, call)?;
        if lease.auto_extend {
            row.rank = txn.now + lease.ttl;
            self.save(txn, name, &row);
        }
        Some(row.value)
    }

    fn save(&mut self, txn: &mut Txn, name: &Name, row: &Row<HolderRow>) {
        if self.count == 1 {
            (self.first_expiry, self.last_expiry) = (row.rank, row.rank);
        } else {
            self.first_expiry = self.first_expiry.min(row.rank);
            self.last_expiry = self.last_expiry.max(row.rank);
        }
        txn.put_row(name, Set::Holders, row);
    }

    pub fn release(&mut self, txn: &mut Txn, line: &mut WaitLine, call: &str) -> Option<HolderRow> {
        let row = self.row(txn, &line.name, call)?;
        self.remove(txn, line, &row);
        Some(row.value)
    }

    fn remove(&mut self, txn: &mut Txn, line: &mut WaitLine, row: &Row<HolderRow>) {
        txn.state.remove_row(&line.name, Set::Holders, &row.id);
        self.count -= 1;
        self.weight -= row.value.weight;
        line.must_wake = true;
    }

    pub fn clear(&mut self, txn: &mut Txn, name: &Name) {
        txn.state.clear_rows(name, Set::Holders);
        *self = Holders::default();
    }

    /// Passes a call that fits. Otherwise names the holder that expires first, which is also when
    /// the front of the line should look again, in case that holder has died.
    pub fn judge(
        &self,
        txn: &mut Txn,
        name: &Name,
        fit: Fit,
        reason: Reason,
    ) -> Result<(), Obstacle> {
        if fit.fits {
            return Ok(());
        }
        let mut obstacle = Obstacle::from(reason);
        if let Some(first) = self.first(txn, name) {
            obstacle.holder = Some(first.value.label);
            obstacle.look_again_at = fit.is_first.then_some(first.rank);
        }
        Err(obstacle)
    }

    pub fn describe(&self, txn: &mut Txn, name: &Name, rows: usize, view: &mut View) {
        view.holder_count = self.count;
        for row in txn.first_rows::<HolderRow>(name, Set::Holders, rows) {
            view.holders.push(HolderView {
                call: row.id,
                label: row.value.label,
                owner: row.value.owner,
                since: row.value.since,
                expires: row.rank,
                weight: row.value.weight,
                fence: row.value.fence,
                shared: false,
                revoked: row.value.generation < self.generation,
            });
        }
    }
}
