//! Whom a line wakes. A waiter sleeps until then, so each change that matters to it must be here.

use super::{Demand, WaitLine, WaiterRow};
use crate::protocol::AdmitStep;
use crate::rules::state::{Row, Txn};

impl WaitLine {
    /// Wakes those in the first page for whom [`WaitLine::fit`] would now say yes.
    pub fn wake_fitting(&mut self, txn: &mut Txn, in_use: i64) {
        let mut needed = in_use;
        let mut limit = i64::MAX;
        self.wake_while(txn, |row| {
            needed += row.value.demand.weight;
            limit = limit.min(row.value.demand.limit);
            needed <= limit
        });
    }

    /// Wakes blocked waiters from the front for as long as `can_go` says so.
    pub fn wake_while(&mut self, txn: &mut Txn, mut can_go: impl FnMut(&Row<WaiterRow>) -> bool) {
        let mut wakes = Vec::new();
        self.walk(txn, |row| {
            let goes = !row.value.is_bystander() && can_go(row);
            if goes && row.value.blocked {
                wakes.push(row.wake());
            }
            goes
        });
        txn.wakes.append(&mut wakes);
    }

    /// Wakes any in the first page that `is_wanted` picks, whichever key they wait for.
    pub fn wake_where(&mut self, txn: &mut Txn, is_wanted: impl Fn(&Row<WaiterRow>) -> bool) {
        let mut wakes = Vec::new();
        self.walk(txn, |row| {
            wakes.extend(is_wanted(row).then(|| row.wake()));
            true
        });
        txn.wakes.append(&mut wakes);
    }

    /// Has the waiter that was first until `call` came give up its alarm. It would otherwise sleep
    /// until then, even if quota is given back while it is second.
    pub fn wake_displaced(&mut self, txn: &mut Txn, call: &str) {
        let (now, mut displaced) = (txn.now, None);
        self.walk(txn, |row| {
            if row.id != call && row.value.alarm > now {
                displaced = Some(row.wake());
            }
            row.id == call
        });
        txn.wakes.extend(displaced);
    }

    /// Wakes those who keep a place here and had room, until this call came ahead with `demand`.
    pub fn wake_passed(&mut self, txn: &mut Txn, admit: &AdmitStep, in_use: i64, demand: Demand) {
        let position = self.position(admit, txn.now);
        // A call that stands here already has been counted by those behind it.
        let passes_nobody = |rank| self.own_place == Some((rank, demand));
        if position.rank.is_none_or(passes_nobody) {
            return;
        }
        let (mut needed, mut wakes) = (in_use, Vec::new());
        self.walk(txn, |row| {
            needed += row.value.demand.weight;
            let had_room = needed <= demand.limit;
            let is_passed = row.id != admit.call && !position.is_behind(row);
            let has_lost_room = had_room && needed + demand.weight > demand.limit;
            if is_passed && has_lost_room && !row.value.blocked {
                wakes.push(row.wake());
            }
            had_room
        });
        txn.wakes.append(&mut wakes);
    }
}
