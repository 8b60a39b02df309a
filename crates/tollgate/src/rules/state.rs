//! The state that a store lends to the rules for one step.
//!
//! To a store it is opaque bytes: *records* with an expiry, each of which may own sorted sets of
//! *rows*. Nothing here can fail. A store that meets an error notes it, answers as if nothing
//! were stored, and undoes the step afterwards.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Wake;
use crate::base::{Micros, Text};
use crate::protocol::Name;

/// The most rows of one set that a step reads or cleans up, unless an operator asks for more.
pub(crate) const PAGE: usize = 32;

/// A record's sets of rows. The numbers are part of the stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Set {
    /// Leases by call, ranked by expiry.
    Holders = 1,
    /// A shared lock's owners, unranked.
    Owners = 2,
    /// Calls in line, ranked by arrival.
    Waiters = 3,
    /// Tickets that have not ended, ranked by id.
    Tickets = 4,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Record {
    pub value: Vec<u8>,
    /// From this instant the record and its rows count as gone, and the store may drop them.
    pub keep_until: Micros,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Row<T = Vec<u8>> {
    pub id: Text,
    pub rank: i64,
    pub value: T,
}

/// One namespace of a store, within a transaction. Reads see the step's own writes.
pub(crate) trait State {
    /// May return a record that has expired.
    fn record(&mut self, name: &Name) -> Option<Record>;
    fn put_record(&mut self, name: &Name, record: Record);
    /// Removes the record's rows too.
    fn remove_record(&mut self, name: &Name);

    fn row(&mut self, name: &Name, set: Set, id: &str) -> Option<Row>;
    /// In the order of rank, then of the id's bytes.
    fn first_rows(&mut self, name: &Name, set: Set, limit: usize) -> Vec<Row>;
    fn put_row(&mut self, name: &Name, set: Set, row: Row);
    fn remove_row(&mut self, name: &Name, set: Set, id: &str);
    fn clear_rows(&mut self, name: &Name, set: Set);

    /// A number of at least `now` that is above all that were given for `name`, even if its
    /// record has gone since and the clock has stepped back.
    fn next_fence(&mut self, name: &Name, now: Micros) -> i64;
}

/// A typed view of the [`State`], with what the step has found out so far.
pub(super) struct Txn<'a> {
    pub state: &'a mut dyn State,
    pub gate: &'a Text,
    pub now: Micros,
    pub wakes: Vec<Wake>,
    /// A page of dead rows was dropped and more may follow, so a refusal cannot be trusted.
    pub dead_rows_remain: bool,
    pub unreadable: Option<Name>,
    /// Whether each gate asked about so far is alive.
    pub presence: Vec<(Text, bool)>,
}

pub(super) fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(64)).expect("stored types always serialize")
}

impl<'a> Txn<'a> {
    pub fn new(state: &'a mut dyn State, gate: &'a Text, now: Micros) -> Txn<'a> {
        Txn {
            state,
            gate,
            now,
            wakes: Vec::new(),
            dead_rows_remain: false,
            unreadable: None,
            presence: Vec::new(),
        }
    }

    pub fn decode<T: DeserializeOwned>(&mut self, name: &Name, bytes: &[u8]) -> Option<T> {
        let value = postcard::from_bytes(bytes).ok();
        if value.is_none() {
            self.unreadable = Some(name.clone());
        }
        value
    }

    pub fn live_record(&mut self, name: &Name) -> Option<Record> {
        let record = self.state.record(name)?;
        (record.keep_until > self.now).then_some(record)
    }

    /// Reads a record that owns no rows.
    pub fn get<T: DeserializeOwned>(&mut self, name: &Name) -> Option<T> {
        let record = self.live_record(name)?;
        self.decode(name, &record.value)
    }

    pub fn put<T: Serialize>(&mut self, name: &Name, value: &T, keep_until: Micros) {
        let value = encode(value);
        self.state.put_record(name, Record { value, keep_until });
    }

    pub fn row<T: DeserializeOwned>(&mut self, name: &Name, set: Set, id: &str) -> Option<Row<T>> {
        let row = self.state.row(name, set, id)?;
        self.decode_row(name, row)
    }

    pub fn first_rows<T: DeserializeOwned>(
        &mut self,
        name: &Name,
        set: Set,
        limit: usize,
    ) -> Vec<Row<T>> {
        self.state
            .first_rows(name, set, limit)
            .into_iter()
            .filter_map(|row| self.decode_row(name, row))
            .collect()
    }

    pub fn put_row<T: Serialize>(&mut self, name: &Name, set: Set, row: &Row<T>) {
        let row = Row {
            id: row.id.clone(),
            rank: row.rank,
            value: encode(&row.value),
        };
        self.state.put_row(name, set, row);
    }

    fn decode_row<T: DeserializeOwned>(&mut self, name: &Name, row: Row) -> Option<Row<T>> {
        Some(Row {
            value: self.decode(name, &row.value)?,
            id: row.id,
            rank: row.rank,
        })
    }
}
