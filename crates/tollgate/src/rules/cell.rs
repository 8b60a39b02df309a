//! One key's record while a step works on it: the rule's own state, and the key's line.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::holders::Holders;
use super::line::WaitLine;
use super::state::{Record, Txn, encode};
use crate::base::Micros;
use crate::protocol::{Name, View};

/// What a rule keeps for a key.
pub(super) trait Kept: Default + Serialize + DeserializeOwned {
    /// Drops what has expired.
    fn tidy(&mut self, _txn: &mut Txn, _line: &mut WaitLine) {}

    /// Wakes the waiters who can go next.
    fn wake(&self, txn: &mut Txn, line: &mut WaitLine);

    /// Until when this state matters.
    fn needed_until(&self) -> Micros;

    /// Forgets everything, rows included.
    fn reset(&mut self, _txn: &mut Txn, _name: &Name) {
        *self = Self::default();
    }

    fn describe(&self, txn: &mut Txn, name: &Name, rows: usize, view: &mut View);

    /// Its leases, if an operator can release them.
    fn holders(&mut self) -> Option<&mut Holders> {
        None
    }
}

pub(super) struct Cell<T> {
    pub line: WaitLine,
    pub kept: T,
    stored: Option<Record>,
}

impl<T: Kept> Cell<T> {
    pub fn open(txn: &mut Txn, name: Name) -> Cell<T> {
        let mut stored = txn.state.record(&name);
        let now = txn.now;
        if stored.take_if(|record| record.keep_until <= now).is_some() {
            txn.state.remove_record(&name);
        }
        let (totals, mut kept): (_, T) = stored
            .as_ref()
            .and_then(|record| txn.decode(&name, &record.value))
            .unwrap_or_default();
        let mut line = WaitLine {
            name,
            totals,
            must_wake: false,
            own_place: None,
        };
        line.drop_if_stalled(txn);
        kept.tidy(txn, &mut line);
        Cell { line, kept, stored }
    }

    pub fn name(&self) -> &Name {
        &self.line.name
    }

    pub fn keep_until(&self) -> Micros {
        self.kept.needed_until().max(self.line.needed_until())
    }

    /// Wakes whoever the step has made room for, and saves the record if it changed.
    pub fn close(&mut self, txn: &mut Txn) {
        if self.line.must_wake && !self.line.is_empty() {
            self.kept.wake(txn, &mut self.line);
        }
        let keep_until = self.keep_until();
        if keep_until > txn.now {
            let value = encode(&(&self.line.totals, &self.kept));
            let record = Record { value, keep_until };
            if self.stored.as_ref() != Some(&record) {
                txn.state.put_record(self.name(), record);
            }
        } else if self.stored.is_some() {
            txn.state.remove_record(self.name());
        }
    }
}
