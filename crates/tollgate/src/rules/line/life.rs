//! How a line tells live waiters from dead ones.
//!
//! A waiter is alive while its gate's presence is. One heartbeat thus covers any number of
//! waiters, and a killed gate's all die in the same instant.
//!
//! A live gate can have a waiter here that it knows nothing of, from a late request or a leaving
//! that the store lost. So the line itself lives only while its first waiter is heard from.
//!
//! Urgent calls could keep such a waiter from ever staying first. So whoever prolongs the line from
//! in front of earlier comers has those *questioned*: each is woken, and its next attempt rewrites
//! its row. Until all have answered, nobody prolongs the line again.

use super::{WaitLine, WaiterRow};
use crate::base::{MILLISECOND, Micros, SECOND, Text};
use crate::protocol::Kind;
use crate::rules::state::{PAGE, Row, Set, Txn};

/// How often a gate sends a `Watch` for each line that it stands in.
pub(crate) const WATCH_INTERVAL: Micros = SECOND;

/// With one watch interval added, this is how long killed waiters can delay a line.
const PRESENCE_LIFE: Micros = 3_500 * MILLISECOND;

/// A line whose first waiter is not heard from is dropped whole, after half of this to all of it.
/// The half outlasts a killed waiter.
const LINE_LIFE: Micros = 15 * SECOND;

/// A waiter's alarm while it is questioned. Release 0.1 takes it for none.
const QUESTIONED: Micros = -1;

impl WaitLine {
    pub fn drop_if_stalled(&mut self, txn: &mut Txn) {
        if self.is_empty() {
            return;
        }
        // It is further off only if the clock has stepped back.
        self.totals.keep_until = self.totals.keep_until.min(txn.now + LINE_LIFE);
        if self.totals.keep_until <= txn.now {
            self.clear(txn);
        }
    }

    /// Prolongs the line if `call`, which stands in it, is first and that buys a useful stretch.
    pub fn hear_from(&mut self, txn: &mut Txn, call: &str) {
        if self.totals.keep_until >= txn.now + LINE_LIFE / 2 {
            return;
        }
        if self.totals.waiting == 1 || self.may_prolong(txn, call) {
            self.totals.keep_until = txn.now + LINE_LIFE;
        }
    }

    fn may_prolong(&self, txn: &mut Txn, call: &str) -> bool {
        let mut rows = txn
            .first_rows::<WaiterRow>(&self.name, Set::Waiters, PAGE)
            .into_iter();
        let Some(first) = rows.next() else {
            return false;
        };
        let came_earlier =
            |row: &Row<WaiterRow>| row.value.since < first.value.since && !row.value.is_bystander();
        let (questioned, others): (Vec<_>, Vec<_>) = rows
            .filter(|row| came_earlier(row) && is_present(txn, &row.value.gate))
            .partition(|row| row.value.alarm == QUESTIONED);
        txn.wakes.extend(questioned.iter().map(Row::wake));
        if first.id != call || !questioned.is_empty() {
            return false;
        }
        for mut passed in others {
            passed.value.alarm = QUESTIONED;
            txn.put_row(&self.name, Set::Waiters, &passed);
            txn.wakes.push(passed.wake());
        }
        true
    }
}

/// The gate's heartbeat. It writes only when that buys a useful stretch of time.
pub(in crate::rules) fn keep_present(txn: &mut Txn) {
    let name = Kind::Presence.of(txn.gate.clone());
    let until = txn.now + PRESENCE_LIFE;
    let is_fresh = txn
        .live_record(&name)
        .is_some_and(|record| (until - record.keep_until).abs() < WATCH_INTERVAL / 2);
    if !is_fresh {
        txn.put(&name, &(), until);
    }
}

pub(super) fn is_present(txn: &mut Txn, gate: &Text) -> bool {
    if gate == txn.gate {
        return true;
    }
    if let Some((_, alive)) = txn.presence.iter().find(|(known, _)| known == gate) {
        return *alive;
    }
    // One from before the clock stepped back proves nothing. A live gate soon writes another.
    let latest = txn.now + PRESENCE_LIFE + WATCH_INTERVAL;
    let presence = txn.live_record(&Kind::Presence.of(gate.clone()));
    let alive = presence.is_some_and(|record| record.keep_until <= latest);
    txn.presence.push((gate.clone(), alive));
    alive
}
