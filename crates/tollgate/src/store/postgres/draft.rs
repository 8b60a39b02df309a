//! The rules' changes to a snapshot.
//!
//! The rules cannot wait for a read. So a read that the snapshot cannot answer is noted and
//! answered as if nothing were stored, and the draft is then thrown away.

use std::collections::{BTreeMap, BTreeSet};

use super::footprint::{Address, lock_of};
use super::snapshot::{Floors, List, Page, SETS, Snapshot, Wanted};
use crate::base::{Micros, Text};
use crate::protocol::{Kind, Name, Request};
use crate::rules::{Record, Row, Set, State};

pub(super) struct Draft<'a> {
    snapshot: &'a Snapshot,
    locks: &'a BTreeSet<Address>,
    /// What was read although the snapshot does not have it.
    pub missed: Wanted,
    /// A record that was used without its lock. Unless a poll wrote it, the footprints have a bug.
    pub unlocked: Option<Name>,
    records: BTreeMap<Address, Touched<'a>>,
    /// `None` is a row that has been removed.
    rows: BTreeMap<List, BTreeMap<Text, Option<PutRow>>>,
    /// So far, only its wiped lists and its fence.
    writes: Writes<'a>,
}

/// A record that has changed, or whose rows have.
struct Touched<'a> {
    namespace: &'a str,
    name: Name,
    record: Option<Record>,
}

pub(super) struct PutRecord<'a> {
    pub address: Address,
    pub namespace: &'a str,
    pub name: Name,
    pub record: Record,
    pub floors: Floors,
}

pub(super) struct PutRow {
    pub list: List,
    pub row: Row,
    /// For a waiter, its gate's presence, which is loaded along with it.
    pub presence: Option<Address>,
}

/// To be carried out in this order.
#[derive(Default)]
pub(super) struct Writes<'a> {
    /// Records that lose all their rows.
    pub emptied: BTreeSet<Address>,
    pub cleared: BTreeSet<List>,
    pub removed_rows: Vec<Address>,
    pub removed_records: Vec<Address>,
    /// Sorted, since no lock covers some of them.
    pub records: Vec<PutRecord<'a>>,
    pub rows: Vec<PutRow>,
    pub fence: Option<i64>,
}

impl Writes<'_> {
    pub fn is_empty(&self) -> bool {
        self.emptied.is_empty()
            && self.cleared.is_empty()
            && self.removed_rows.is_empty()
            && self.removed_records.is_empty()
            && self.records.is_empty()
            && self.rows.is_empty()
            && self.fence.is_none()
    }
}

static NO_ROWS: Page = Page {
    rows: Vec::new(),
    is_complete: true,
};

fn order(row: &Row) -> (i64, &str) {
    (row.rank, &row.id)
}

impl<'a> Draft<'a> {
    pub fn new(snapshot: &'a Snapshot, locks: &'a BTreeSet<Address>) -> Draft<'a> {
        Draft {
            snapshot,
            locks,
            missed: Wanted::default(),
            unlocked: None,
            records: BTreeMap::new(),
            rows: BTreeMap::new(),
            writes: Writes::default(),
        }
    }

    pub fn state_for(&mut self, request: &'a Request, is_poll: bool) -> impl State {
        Lent {
            draft: self,
            request,
            is_poll,
            addresses: Vec::new(),
        }
    }

    fn stored(&self, address: Address) -> Option<&'a (Record, Floors)> {
        self.snapshot.records.get(&address)?.as_ref()
    }

    fn is_wiped(&self, list: List) -> bool {
        self.writes.emptied.contains(&list.0) || self.writes.cleared.contains(&list)
    }

    /// The stored front of a list, as far as it still counts.
    fn page(&self, list: List) -> Option<&'a Page> {
        if self.is_wiped(list) {
            return Some(&NO_ROWS);
        }
        self.snapshot.pages.get(&list)
    }

    fn change(&self, list: List, id: &str) -> Option<&Option<PutRow>> {
        self.rows.get(&list)?.get(id)
    }

    fn put_rows(&self, list: List) -> impl Iterator<Item = &Row> {
        let changes = self.rows.get(&list).into_iter().flat_map(BTreeMap::values);
        changes.flatten().map(|put| &put.row)
    }

    fn unchanged(&self, list: List, page: &'a Page) -> impl Iterator<Item = &'a Row> {
        let rows = page.rows.iter();
        rows.filter(move |row| self.change(list, &row.id).is_none())
    }

    fn floor(&self, list: List, stored_floor: Option<i64>) -> Option<i64> {
        let floor_of_unchanged = self.page(list).map_or(stored_floor, |page| {
            let last = page.rows.last().filter(|_| !page.is_complete);
            let first = self.unchanged(list, page).next().or(last);
            first.map(|row| row.rank)
        });
        let ranks = self.put_rows(list).map(|row| row.rank);
        ranks.chain(floor_of_unchanged).min()
    }

    pub fn into_writes(mut self) -> Writes<'a> {
        for (address, touched) in std::mem::take(&mut self.records) {
            let stored = self.stored(address);
            let Some(record) = touched.record else {
                self.writes.removed_records.extend(stored.map(|_| address));
                continue;
            };
            let floors = std::array::from_fn(|index| {
                let stored_floor = stored.and_then(|(_, floors)| floors[index]);
                self.floor((address, SETS[index]), stored_floor)
            });
            if stored.is_none_or(|stored| (&stored.0, stored.1) != (&record, floors)) {
                self.writes.records.push(PutRecord {
                    address,
                    namespace: touched.namespace,
                    name: touched.name,
                    record,
                    floors,
                });
            }
        }
        for ((record, set), changes) in self.rows {
            for (id, change) in changes {
                match change {
                    Some(put) => self.writes.rows.push(put),
                    None => self.writes.removed_rows.push(record.row(set, &id)),
                }
            }
        }
        self.writes
    }
}

/// A draft, as one step sees it.
struct Lent<'a, 'd> {
    draft: &'d mut Draft<'a>,
    request: &'a Request,
    /// It may read what it has not locked.
    is_poll: bool,
    /// The names that it has used. Each comes up many times, and an address is a digest.
    addresses: Vec<(Name, Address)>,
}

impl<'a> Lent<'a, '_> {
    fn address_of(&mut self, name: &Name) -> Address {
        if let Some((_, address)) = self.addresses.iter().find(|(known, _)| known == name) {
            return *address;
        }
        let address = Address::of(&self.request.namespace, name);
        self.addresses.push((name.clone(), address));
        address
    }

    fn address(&mut self, name: &Name) -> Address {
        let address = self.address_of(name);
        // An admission has its own keys' locks by now, so it sees every control that was set before.
        if !self.is_poll && name.kind != Kind::Controls {
            self.require_lock(name, address);
        }
        address
    }

    fn require_lock(&mut self, name: &Name, address: Address) {
        let locks = self.draft.locks;
        if !locks.contains(&address)
            && lock_of(&self.request.namespace, name).is_some_and(|lock| !locks.contains(&lock))
        {
            self.draft.unlocked = Some(name.clone());
        }
    }

    fn stored_record(&mut self, address: Address) -> Option<Record> {
        if !self.draft.snapshot.records.contains_key(&address) {
            self.draft.missed.records.insert(address);
        }
        Some(self.draft.stored(address)?.0.clone())
    }

    /// Prepares to change a record or its rows. Either may move its floors, so it must be loaded.
    fn touch(&mut self, name: &Name) -> (Address, &mut Option<Record>) {
        let address = self.address_of(name);
        self.require_lock(name, address);
        let record = self.stored_record(address);
        let entry = self.draft.records.entry(address);
        let touched = entry.or_insert_with(|| Touched {
            namespace: &self.request.namespace,
            name: name.clone(),
            record,
        });
        (address, &mut touched.record)
    }
}

impl State for Lent<'_, '_> {
    fn record(&mut self, name: &Name) -> Option<Record> {
        let address = self.address(name);
        match self.draft.records.get(&address) {
            Some(touched) => touched.record.clone(),
            None => self.stored_record(address),
        }
    }

    fn put_record(&mut self, name: &Name, record: Record) {
        *self.touch(name).1 = Some(record);
    }

    fn remove_record(&mut self, name: &Name) {
        let (address, record) = self.touch(name);
        *record = None;
        self.draft.writes.emptied.insert(address);
        for set in SETS {
            self.draft.rows.remove(&(address, set));
        }
    }

    fn row(&mut self, name: &Name, set: Set, id: &str) -> Option<Row> {
        let list = (self.address(name), set);
        if let Some(change) = self.draft.change(list, id) {
            return change.as_ref().map(|put| put.row.clone());
        }
        if let Some(page) = self.draft.page(list).filter(|page| page.is_complete) {
            return page.rows.iter().find(|row| row.id == id).cloned();
        }
        let address = list.0.row(set, id);
        let stored = self.draft.snapshot.rows.get(&address);
        if stored.is_none() {
            self.draft.missed.rows.insert(address);
        }
        stored?.clone()
    }

    fn first_rows(&mut self, name: &Name, set: Set, limit: usize) -> Vec<Row> {
        let list = (self.address(name), set);
        let page = self.draft.page(list);
        if let Some(page) = page {
            // Past the page's end, unread rows could come before one that was put.
            let end = page.rows.last().filter(|_| !page.is_complete).map(order);
            let is_within = |row: &&Row| end.is_none_or(|end| order(row) <= end);
            let mut rows: Vec<_> = self.draft.unchanged(list, page).take(limit).collect();
            rows.extend(self.draft.put_rows(list).filter(is_within));
            if page.is_complete || rows.len() >= limit {
                rows.sort_by_key(|row| order(row));
                return rows.into_iter().take(limit).cloned().collect();
            }
        }
        let size = self.draft.missed.pages.entry(list).or_default();
        *size = (*size).max(limit + 2 * page.map_or(1, |page| page.rows.len()));
        Vec::new()
    }

    fn put_row(&mut self, name: &Name, set: Set, row: Row) {
        let list = (self.touch(name).0, set);
        let presence = (set == Set::Waiters)
            .then(|| self.address(&Kind::Presence.of(self.request.gate.clone())));
        let changes = self.draft.rows.entry(list).or_default();
        let id = row.id.clone();
        let put = PutRow {
            list,
            row,
            presence,
        };
        changes.insert(id, Some(put));
    }

    fn remove_row(&mut self, name: &Name, set: Set, id: &str) {
        let list = (self.touch(name).0, set);
        let changes = self.draft.rows.entry(list).or_default();
        changes.insert(id.into(), None);
    }

    fn clear_rows(&mut self, name: &Name, set: Set) {
        let list = (self.touch(name).0, set);
        self.draft.rows.remove(&list);
        self.draft.writes.cleared.insert(list);
    }

    /// The snapshot's fence was read under the name's lock, so it covers all of the name's.
    fn next_fence(&mut self, _: &Name, now: Micros) -> i64 {
        let latest = self.draft.writes.fence.unwrap_or(self.draft.snapshot.fence);
        *self.draft.writes.fence.insert(now.max(latest + 1))
    }
}
