//! A key's line of waiters.
//!
//! Waiters are ranked by when their call first waited, less its head start, in every line alike.
//! So the first call is never behind anyone, which rules out deadlock, and no call that comes a day
//! later can pass it, which rules out starvation. A call passes only if there is room for it *after*
//! everyone ahead of it, so several can go at once and none is delayed by someone behind.
//!
//! A call that waits under a limit of 0 is a *bystander*. It stands at the back only to be seen in
//! `status`: nobody is behind it, and nothing wakes it.

mod life;
mod waking;

use serde::{Deserialize, Serialize};

pub(crate) use life::WATCH_INTERVAL;
use life::is_present;
pub(super) use life::keep_present;

use super::Wake;
use super::state::{PAGE, Row, Set, Txn};
use crate::base::{MAX_COUNT, Micros, Text};
use crate::protocol::{AdmitStep, Name, View, WaiterView};

/// Places are counted this far back. Beyond it a waiter is told the line's length.
const COUNTED_PLACES: usize = 500;

/// A line's total counts no weight above this, so that it stays exact in Lua however many wait.
const HEAVY: i64 = 1_000_000_000;

/// How much of a limit a call needs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Demand {
    pub weight: i64,
    pub limit: i64,
}

impl Demand {
    pub const ONE_AT_A_TIME: Demand = Demand {
        weight: 1,
        limit: 1,
    };

    /// No caller has this limit.
    pub const BYSTANDER: Demand = Demand {
        weight: 0,
        limit: MAX_COUNT + 1,
    };
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct WaiterRow {
    pub gate: Text,
    pub label: Text,
    pub since: Micros,
    pub demand: Demand,
    /// It waits for this key, rather than keeping its place while it waits for another.
    pub blocked: bool,
    /// When it will try again unwoken, or 0. It is negative while the line asks if it is there.
    pub alarm: Micros,
}

impl WaiterRow {
    pub fn is_bystander(&self) -> bool {
        self.demand == Demand::BYSTANDER
    }
}

impl Row<WaiterRow> {
    fn wake(&self) -> Wake {
        Wake {
            gate: self.value.gate.clone(),
            call: self.id.clone(),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub waiting: i64,
    last_arrival: Micros,
    keep_until: Micros,
    /// The waiters' weights, each up to [`HEAVY`].
    weight: i64,
    /// The lowest limit of any waiter since the line was last empty.
    lowest_limit: i64,
}

/// A call's position relative to the waiters in one line.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    call: &'a str,
    /// `None` is behind everyone.
    rank: Option<Micros>,
}

impl Position<'_> {
    pub fn is_behind(&self, row: &Row<WaiterRow>) -> bool {
        // Meeting its own row ends a search even if the reply that gave the arrival was lost.
        row.id != self.call
            && !row.value.is_bystander()
            && self
                .rank
                .is_none_or(|rank| (row.rank, row.id.as_str()) < (rank, self.call))
    }
}

/// Whether a call fits beside what is in use and the waiters ahead of it.
pub(super) struct Fit {
    pub fits: bool,
    pub is_first: bool,
}

pub(super) struct WaitLine {
    pub name: Name,
    pub totals: Totals,
    /// Something was freed or somebody left, so a waiter may be able to go.
    pub must_wake: bool,
    /// The rank and demand of the step's own row, if judging the call has come upon it.
    pub own_place: Option<(Micros, Demand)>,
}

impl WaitLine {
    pub fn is_empty(&self) -> bool {
        self.totals.waiting <= 0
    }

    pub fn needed_until(&self) -> Micros {
        if self.is_empty() {
            return 0;
        }
        self.totals.keep_until
    }

    /// Live waiters find out at their watch, and come back with their arrivals.
    pub fn clear(&mut self, txn: &mut Txn) {
        txn.state.clear_rows(&self.name, Set::Waiters);
        self.totals.waiting = 0;
    }

    /// An arrival behind everyone here, even within one tick of the clock.
    pub fn next_arrival(&self, now: Micros) -> Micros {
        if self.is_empty() {
            return now;
        }
        now.max(self.totals.last_arrival + 1)
    }

    pub fn position<'a>(&self, admit: &'a AdmitStep, now: Micros) -> Position<'a> {
        let if_urgent = || (admit.head_start > 0).then(|| self.next_arrival(now));
        let arrival = admit.arrival.or_else(if_urgent);
        Position {
            call: &admit.call,
            rank: arrival.map(|arrival| arrival - admit.head_start),
        }
    }

    pub fn find(&self, txn: &mut Txn, call: &str) -> Option<Row<WaiterRow>> {
        if self.is_empty() {
            return None;
        }
        txn.row(&self.name, Set::Waiters, call)
    }

    pub fn stand(&mut self, txn: &mut Txn, mut row: Row<WaiterRow>, head_start: Micros) {
        let demand = row.value.demand;
        if self.is_empty() {
            (self.totals.weight, self.totals.lowest_limit) = (0, demand.limit);
        }
        let earlier = self.find(txn, &row.id);
        if let Some(earlier) = &earlier {
            row.value.since = earlier.value.since;
            self.count_out(earlier);
            // It has lost a head start, so others may now be ahead of it.
            self.must_wake |= earlier.rank < row.rank;
        }
        self.totals.waiting += 1;
        self.totals.weight += demand.weight.min(HEAVY);
        self.totals.lowest_limit = self.totals.lowest_limit.min(demand.limit);
        if !row.value.is_bystander() {
            self.totals.last_arrival = self.totals.last_arrival.max(row.rank + head_start);
        }
        // An attempt that writes nothing needs no lock on PostgreSQL.
        if earlier.as_ref() != Some(&row) {
            txn.put_row(&self.name, Set::Waiters, &row);
        }
        self.hear_from(txn, &row.id);
        keep_present(txn);
    }

    pub fn leave(&mut self, txn: &mut Txn, call: &str) {
        if let Some(row) = self.find(txn, call) {
            self.hear_from(txn, call);
            self.remove(txn, &row);
        }
    }

    fn remove(&mut self, txn: &mut Txn, row: &Row<WaiterRow>) {
        txn.state.remove_row(&self.name, Set::Waiters, &row.id);
        self.count_out(row);
        self.must_wake = true;
    }

    fn count_out(&mut self, row: &Row<WaiterRow>) {
        self.totals.waiting -= 1;
        self.totals.weight -= row.value.demand.weight.min(HEAVY);
    }

    /// Shows `visit` the live waiters from the front until it says no, and drops the dead on the way.
    /// Returns false if the page ended before the line or the visitor did.
    pub fn walk(&mut self, txn: &mut Txn, mut visit: impl FnMut(&Row<WaiterRow>) -> bool) -> bool {
        let mut visited = 0;
        // Most walks end at the first or second waiter, so read those before a whole page.
        for limit in [2, PAGE] {
            if self.is_empty() {
                return true;
            }
            let rows = txn.first_rows::<WaiterRow>(&self.name, Set::Waiters, limit);
            for row in rows.iter().skip(visited) {
                if !is_present(txn, &row.value.gate) {
                    self.remove(txn, row);
                } else if !visit(row) {
                    return true;
                } else {
                    visited += 1;
                }
            }
            if rows.len() < limit {
                // Rows can vanish under a store that evicts, and the count must not outlive them.
                self.totals.waiting = visited as i64;
            }
            if self.totals.waiting <= visited as i64 {
                return true;
            }
        }
        txn.dead_rows_remain |= visited < PAGE;
        false
    }

    /// Judges a demand on a lock, semaphore or period, of which `in_use` is taken.
    pub fn fit(&mut self, txn: &mut Txn, admit: &AdmitStep, in_use: i64, demand: Demand) -> Fit {
        let position = self.position(admit, txn.now);
        let mut needed = in_use + demand.weight;
        let mut limit = demand.limit;
        let (mut is_first, mut own_place) = (true, None);
        let is_complete = self.walk(txn, |row| {
            if !position.is_behind(row) {
                own_place = (row.id == admit.call).then_some((row.rank, row.value.demand));
                return false;
            }
            is_first = false;
            needed += row.value.demand.weight;
            limit = limit.min(row.value.demand.limit);
            needed <= limit
        });
        self.own_place = own_place;
        let fits = if is_complete {
            needed <= limit
        } else {
            self.has_room_after_all(in_use, demand)
        };
        Fit { fits, is_first }
    }

    /// For a call with more than a page ahead of it, as when many keep their places at a roomy key
    /// while they wait for a tight one.
    fn has_room_after_all(&self, in_use: i64, demand: Demand) -> bool {
        let limit = demand.limit.min(self.totals.lowest_limit);
        self.totals.weight < HEAVY && in_use + self.totals.weight + demand.weight <= limit
    }

    /// A waiter's place, from 1.
    pub fn place(&self, txn: &mut Txn, call: &str) -> i64 {
        txn.state
            .first_rows(&self.name, Set::Waiters, COUNTED_PLACES)
            .iter()
            .position(|row| row.id == call)
            .map_or(self.totals.waiting, |index| index as i64 + 1)
    }

    /// Past the first page it does not ask whether the waiters are alive.
    pub fn describe(&mut self, txn: &mut Txn, rows: usize, view: &mut View) {
        let view_of = |row: &Row<WaiterRow>| WaiterView {
            label: row.value.label.clone(),
            since: row.value.since,
            blocked: row.value.blocked,
        };
        let is_whole = self.walk(txn, |row| {
            view.waiters.push(view_of(row));
            true
        });
        if !is_whole && rows > PAGE {
            let front = txn.first_rows(&self.name, Set::Waiters, rows);
            view.waiters = front.iter().map(view_of).collect();
        }
        view.waiter_count = self.totals.waiting;
    }
}
