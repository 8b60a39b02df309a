//! The plainest [`State`], which tests hold the stores to. It never sweeps.

use std::collections::BTreeMap;

use super::{Record, Row, Set, State};
use crate::base::{Micros, Text};
use crate::protocol::Name;

#[derive(Default)]
pub(crate) struct Model {
    records: BTreeMap<Name, Record>,
    rows: BTreeMap<(Name, Set), BTreeMap<Text, Row>>,
    last_fence: i64,
    pub rows_read: usize,
}

impl Model {
    fn set(&mut self, name: &Name, set: Set) -> &mut BTreeMap<Text, Row> {
        self.rows.entry((name.clone(), set)).or_default()
    }
}

impl State for Model {
    fn record(&mut self, name: &Name) -> Option<Record> {
        self.records.get(name).cloned()
    }

    fn put_record(&mut self, name: &Name, record: Record) {
        self.records.insert(name.clone(), record);
    }

    fn remove_record(&mut self, name: &Name) {
        self.records.remove(name);
        self.rows.retain(|(of, _), _| of != name);
    }

    fn row(&mut self, name: &Name, set: Set, id: &str) -> Option<Row> {
        self.rows_read += 1;
        self.set(name, set).get(id).cloned()
    }

    fn first_rows(&mut self, name: &Name, set: Set, limit: usize) -> Vec<Row> {
        let mut rows: Vec<_> = self.set(name, set).values().collect();
        rows.sort_by_key(|row| row.rank);
        let first: Vec<_> = rows.into_iter().take(limit).cloned().collect();
        self.rows_read += first.len();
        first
    }

    fn put_row(&mut self, name: &Name, set: Set, row: Row) {
        self.set(name, set).insert(row.id.clone(), row);
    }

    fn remove_row(&mut self, name: &Name, set: Set, id: &str) {
        self.set(name, set).remove(id);
    }

    fn clear_rows(&mut self, name: &Name, set: Set) {
        self.set(name, set).clear();
    }

    fn next_fence(&mut self, _: &Name, now: Micros) -> i64 {
        self.last_fence = now.max(self.last_fence + 1);
        self.last_fence
    }
}
