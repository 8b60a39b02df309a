//! The in-process store.

use std::collections::{BTreeSet, HashMap, hash_map::Entry::Occupied};
use std::future::ready;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::map::RawEntryApiV1;
use indexmap::{Equivalent, IndexMap};

use super::{Attachment, Names, Pending, Scan, Store, Wakes};
use crate::base::{Clock, Micros, Mutex, StoreError, Text};
use crate::protocol::{CONTROLS, KeyedRule, Kind, Listing, Name, Plan, Reply, Request, Target};
use crate::rules::{self, CONTROL_ROWS, Readings, Record, Row, Set, State, Unqueued};

/// How many records are checked for expiry for each that is added. At three, the dead make up at
/// most a third of the table.
const SWEPT_PER_INSERT: usize = 3;

pub(crate) struct Memory {
    shared: Arc<SharedTable>,
    clock: Clock,
}

/// The state, which tests attach several gates to.
#[derive(Default)]
pub(crate) struct SharedTable {
    pub table: Mutex<Table>,
    gates: Mutex<HashMap<Text, Arc<Wakes>>>,
}

#[derive(Default)]
pub(crate) struct Table {
    /// Indexed, so that the sweep can go round it a few records at a time.
    entries: IndexMap<RecordKey, RecordWithRows, RandomState>,
    /// The keys that can be listed, in order, so that a page need not look at any other. Only a
    /// table that has been listed keeps them.
    listed: Option<Listed>,
    /// How many namespaces have controls, so that a step seldom has to look.
    steered_namespaces: usize,
    sweep_cursor: usize,
    last_fence: i64,
}

type Listed = HashMap<(Text, Kind), BTreeSet<Text>, RandomState>;

fn add_to(listed: &mut Listed, RecordKey(namespace, name): &RecordKey) {
    if name.kind.listing().is_some() {
        let keys = listed.entry((namespace.clone(), name.kind)).or_default();
        keys.insert(name.key.clone());
    }
}

#[derive(PartialEq, Eq, Hash)]
struct RecordKey(Text, Name);

#[derive(Hash)]
struct RecordKeyRef<'a>(&'a Text, &'a Name);

impl Equivalent<RecordKey> for RecordKeyRef<'_> {
    #[inline]
    fn equivalent(&self, RecordKey(namespace, name): &RecordKey) -> bool {
        self.1 == name && self.0 == namespace
    }
}

#[derive(Default)]
struct RecordWithRows {
    /// `None` only within a step, which writes rows before their record.
    record: Option<Stored>,
    sets: Vec<(Set, Rows)>,
}

enum Stored {
    Bytes(Record),
    /// A rate key stays decoded between short cuts.
    Rate(Unqueued),
}

#[derive(Default)]
struct Rows {
    by_id: HashMap<Text, (i64, Vec<u8>), RandomState>,
    by_rank: BTreeSet<(i64, Text)>,
}

impl Memory {
    pub fn attach(shared: Arc<SharedTable>, attachment: Attachment) -> Memory {
        let Attachment { gate, wakes, clock } = attachment;
        shared.gates.lock().insert(gate, wakes);
        Memory { shared, clock }
    }

    pub fn apply(&self, request: &Request) -> Result<Reply, StoreError> {
        let applied = {
            let mut table = self.shared.table.lock();
            table.apply(request, self.clock.wall())?
        };
        for wake in &applied.pushes {
            if let Some(wakes) = self.shared.gates.lock().get(&wake.gate) {
                wakes.wake(&wake.call);
            }
        }
        Ok(applied.reply)
    }
}

impl Store for Memory {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        Box::pin(ready(self.apply(&request)))
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        let (mut table, prefix) = (self.shared.table.lock(), scan.prefix.as_str());
        table.keep_listed();
        let names = scan.kinds_left().flat_map(|(kind, last_key)| {
            let rest = table.keys_from(&scan.namespace, kind, last_key.max(prefix).into());
            let rest = rest.filter(move |key| *key != last_key);
            rest.map_while(move |key| key.starts_with(prefix).then(|| kind.of(key.clone())))
        });
        let mut page = scan.page(names.take(scan.limit).collect());
        if scan.listing == Listing::Lines {
            let has_waiters = |name: &Name| {
                let entry = table.entries.get(&RecordKeyRef(&scan.namespace, name));
                let mut sets = entry.iter().flat_map(|entry| &entry.sets);
                sets.any(|(set, rows)| *set == Set::Waiters && !rows.by_id.is_empty())
            };
            page.names
                .retain(|name| name.kind.has_tickets() || has_waiters(name));
        }
        Box::pin(ready(Ok(page)))
    }

    fn describe(&self) -> String {
        "memory:".to_owned()
    }

    fn in_process(&self) -> Option<&Memory> {
        Some(self)
    }

    fn is_immediate(&self) -> bool {
        true
    }

    fn charge_now(
        &self,
        namespace: &Text,
        name: &Name,
        plan: &Plan,
        readings: &mut Readings,
    ) -> Option<Micros> {
        let [KeyedRule::Rate(rule)] = &*plan.rules else {
            return None;
        };
        let (mut table, windows) = (self.shared.table.lock(), &rule.windows);
        if table.steered_namespaces > 0 && table.is_steered(namespace, &plan.guard, &name.key) {
            return None;
        }
        let entry = match table.entries.get_mut(&RecordKeyRef(namespace, name)) {
            Some(entry) => entry,
            None => {
                table.sweep(1 + SWEPT_PER_INSERT, self.clock.wall());
                table.find_or_add(namespace, name)
            }
        };
        let new = || Stored::Rate(Unqueued::default());
        let stored = entry.record.get_or_insert_with(new);
        if let Stored::Bytes(record) = stored {
            *stored = Stored::Rate(Unqueued::decode(record)?);
        }
        let Stored::Rate(rate) = stored else {
            return None;
        };
        let now = match self.clock.rough_wall() {
            span if rate.is_steady(windows, span) => span.start,
            _ => rate.line_up(windows, self.clock.wall())?,
        };
        rate.charge(windows, now, readings).then_some(now)
    }
}

impl Table {
    pub fn apply(&mut self, request: &Request, now: Micros) -> Result<rules::Applied, StoreError> {
        let before = self.entries.len();
        let mut namespace = Namespace {
            table: self,
            name: &request.namespace,
        };
        let applied = rules::apply(&mut namespace, request, now)?;
        let added = self.entries.len().saturating_sub(before);
        self.sweep(1 + SWEPT_PER_INSERT * added, now);
        Ok(applied)
    }

    fn controls(&self, namespace: &Text) -> Option<&Rows> {
        let entry = self.entries.get(&RecordKeyRef(namespace, &CONTROLS))?;
        let mut sets = entry.sets.iter();
        sets.find_map(|(set, rows)| (*set == CONTROL_ROWS).then_some(rows))
    }

    /// Whether a control may concern a lone rate.
    #[cold]
    fn is_steered(&self, namespace: &Text, guard: &str, key: &str) -> bool {
        let ids = [
            Target::Guard.id(guard),
            Target::Key.id(key),
            Target::Rate.id(key),
        ];
        let has_any = |rows: &Rows| ids.iter().any(|id| rows.by_id.contains_key(id));
        self.controls(namespace).is_some_and(has_any)
    }

    fn keep_listed(&mut self) {
        if self.listed.is_none() {
            let listed = self.listed.insert(Listed::default());
            self.entries.keys().for_each(|key| add_to(listed, key));
        }
    }

    fn keys_from(&self, namespace: &Text, kind: Kind, first: Text) -> impl Iterator<Item = &Text> {
        let controls = self.controls(namespace).filter(|_| kind == Kind::Controls);
        let ids = controls.map(|rows| rows.by_rank.range((0, first.clone())..));
        let keys = self
            .listed
            .as_ref()
            .and_then(|it| it.get(&(namespace.clone(), kind)));
        let keys = keys.map(|keys| keys.range(first..)).unwrap_or_default();
        keys.chain(ids.unwrap_or_default().map(|(_, id)| id))
    }

    fn find_or_add(&mut self, namespace: &Text, name: &Name) -> &mut RecordWithRows {
        // By reference, since most are there already and a key is costly to copy.
        let entry = self.entries.raw_entry_mut_v1();
        let entry = entry.from_key(&RecordKeyRef(namespace, name));
        let (_, entry) = entry.or_insert_with(|| {
            let key = RecordKey(namespace.clone(), name.clone());
            self.steered_namespaces += usize::from(name.kind == Kind::Controls);
            if let Some(listed) = &mut self.listed {
                add_to(listed, &key);
            }
            (key, RecordWithRows::default())
        });
        entry
    }

    fn remove(&mut self, index: usize) {
        let Some((RecordKey(namespace, name), _)) = self.entries.swap_remove_index(index) else {
            return;
        };
        self.steered_namespaces -= usize::from(name.kind == Kind::Controls);
        if let Some(listed) = &mut self.listed
            && let Occupied(mut keys) = listed.entry((namespace, name.kind))
            && keys.get_mut().remove(&name.key)
            && keys.get().is_empty()
        {
            keys.remove();
        }
    }

    fn sweep(&mut self, count: usize, now: Micros) {
        for _ in 0..count.min(self.entries.len()) {
            if self.sweep_cursor >= self.entries.len() {
                self.sweep_cursor = 0;
                if self.entries.capacity() > 1_024 + 4 * self.entries.len() {
                    self.entries.shrink_to(2 * self.entries.len());
                }
            }
            match &self.entries[self.sweep_cursor].record {
                Some(Stored::Bytes(record)) if record.keep_until > now => self.sweep_cursor += 1,
                Some(Stored::Rate(rate)) if rate.keep_until() > now => self.sweep_cursor += 1,
                _ => self.remove(self.sweep_cursor),
            }
        }
    }
}

struct Namespace<'a> {
    table: &'a mut Table,
    name: &'a Text,
}

impl Namespace<'_> {
    fn find(&mut self, name: &Name) -> Option<&mut RecordWithRows> {
        if name.kind == Kind::Controls && self.table.steered_namespaces == 0 {
            return None;
        }
        self.table.entries.get_mut(&RecordKeyRef(self.name, name))
    }

    fn rows(&mut self, name: &Name, set: Set) -> Option<&mut Rows> {
        let mut sets = self.find(name)?.sets.iter_mut();
        sets.find(|(of, _)| *of == set).map(|(_, rows)| rows)
    }
}

impl Rows {
    fn get(&self, id: &str) -> Option<Row> {
        let (id, (rank, value)) = self.by_id.get_key_value(id)?;
        let (id, rank, value) = (id.clone(), *rank, value.clone());
        Some(Row { id, rank, value })
    }

    fn remove(&mut self, id: &str) {
        if let Some((id, (rank, _))) = self.by_id.remove_entry(id) {
            self.by_rank.remove(&(rank, id));
        }
    }
}

impl State for Namespace<'_> {
    fn record(&mut self, name: &Name) -> Option<Record> {
        Some(match self.find(name)?.record.as_ref()? {
            Stored::Bytes(record) => record.clone(),
            Stored::Rate(rate) => rate.encode(),
        })
    }

    fn put_record(&mut self, name: &Name, record: Record) {
        self.table.find_or_add(self.name, name).record = Some(Stored::Bytes(record));
    }

    fn remove_record(&mut self, name: &Name) {
        let key = RecordKeyRef(self.name, name);
        if let Some(index) = self.table.entries.get_index_of(&key) {
            self.table.remove(index);
        }
    }

    fn row(&mut self, name: &Name, set: Set, id: &str) -> Option<Row> {
        self.rows(name, set)?.get(id)
    }

    fn first_rows(&mut self, name: &Name, set: Set, limit: usize) -> Vec<Row> {
        let Some(rows) = self.rows(name, set) else {
            return Vec::new();
        };
        let first = rows.by_rank.iter().take(limit);
        first.filter_map(|(_, id)| rows.get(id)).collect()
    }

    fn put_row(&mut self, name: &Name, set: Set, row: Row) {
        let sets = &mut self.table.find_or_add(self.name, name).sets;
        let index = sets.iter().position(|(of, _)| *of == set);
        let index = index.unwrap_or_else(|| {
            sets.reserve_exact(1);
            sets.push((set, Rows::default()));
            sets.len() - 1
        });
        let rows = &mut sets[index].1;
        rows.remove(&row.id);
        rows.by_rank.insert((row.rank, row.id.clone()));
        rows.by_id.insert(row.id, (row.rank, row.value));
    }

    fn remove_row(&mut self, name: &Name, set: Set, id: &str) {
        if let Some(rows) = self.rows(name, set) {
            rows.remove(id);
        }
    }

    fn clear_rows(&mut self, name: &Name, set: Set) {
        if let Some(rows) = self.rows(name, set) {
            *rows = Rows::default();
        }
    }

    fn next_fence(&mut self, _: &Name, now: Micros) -> i64 {
        self.table.last_fence = now.max(self.table.last_fence + 1);
        self.table.last_fence
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;
    use crate::{Every, Gate, Guard, Lock, ManualClock, RateLimit, blocking};

    #[test]
    fn memory_levels_off_unaided_and_a_long_window_stays_refused() {
        let (clock, shared) = (ManualClock::new(UNIX_EPOCH), Arc::<SharedTable>::default());
        let mut builder = Gate::builder("");
        builder.clock = Clock::Manual(clock.clone());
        let gate = builder.build_on(|to| Ok(Box::new(Memory::attach(shared.clone(), to))));
        let gate = blocking::Gate::from(gate.unwrap());
        let once_per = |every| {
            let limit = RateLimit::new(1, every);
            let builder = Guard::builder("test").with_rate_limit(limit, |key: &u32| *key);
            builder.build().unwrap()
        };
        let (brief, yearly) = (once_per(Every::Second), once_per(Every::Year));

        assert!(gate.call(&yearly, &u32::MAX).acquire().is_ok());
        assert_eq!(gate.status("").unwrap().keys.len(), 1);
        for round in 0..5 {
            for key in 0..20_000 {
                assert!(gate.call(&brief, &(round * 20_000 + key)).acquire().is_ok());
            }
            let table = shared.table.lock();
            let listed: usize = table
                .listed
                .as_ref()
                .unwrap()
                .values()
                .map(BTreeSet::len)
                .sum();
            assert!(table.entries.len() < 30_000 && listed == table.entries.len());
            drop(table);
            clock.advance(Duration::from_secs(1));
        }
        assert!(gate.call(&yearly, &u32::MAX).acquire().is_err());
    }

    #[test]
    fn pages_of_status_are_full_and_in_order_among_other_keys() {
        let gate = blocking::Gate::memory_with_clock(&ManualClock::new(UNIX_EPOCH));
        let guard = Guard::builder("test")
            .with_rate_limit(RateLimit::new(1, Every::Year), |key: &u32| *key)
            .with_lock(Lock::new(), |key| *key);
        let guard = guard.build().unwrap();
        let hold = |gate: &blocking::Gate, key| gate.call(&guard, &key).acquire().unwrap();
        let _held = Vec::from_iter((10..40).rev().map(|key| hold(&gate, key)));
        let _elsewhere = hold(&gate.scoped("other").unwrap(), 2);

        let (mut cursor, mut pages) = (None, Vec::new());
        while pages.is_empty() || cursor.is_some() {
            let page = gate.status_page("2", cursor.as_deref(), 7).unwrap();
            pages.push(Vec::from_iter(page.keys.into_iter().map(|it| it.key)).join(" "));
            cursor = page.next;
        }
        // The locks come first, and then the rates.
        let expected = [
            "20 21 22 23 24 25 26",
            "20 21 22 23 27 28 29",
            "24 25 26 27 28 29",
        ];
        assert_eq!(pages, expected);
    }
}
