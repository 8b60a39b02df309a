//! The in-process store.

use std::collections::{BTreeSet, HashMap};
use std::future::ready;
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};
use parking_lot::Mutex;

use super::{Attachment, Names, Pending, Scan, Store, Wakes};
use crate::StoreError;
use crate::clock::Clock;
use crate::limits::{Micros, Text};
use crate::protocol::{Kind, Name, Reply, Request, Window};
use crate::rules::{self, Readings, Record, Row, Set, State, Unqueued};

/// How many records are checked for expiry for each that is added. At three, the dead make up at
/// most a third of the table.
const SWEPT_PER_INSERT: usize = 3;

pub(crate) struct Memory {
    shared: Arc<Shared>,
    clock: Clock,
}

/// The state, which tests attach several gates to.
#[derive(Default)]
pub(crate) struct Shared {
    pub table: Mutex<Table>,
    gates: Mutex<HashMap<Text, Arc<Wakes>>>,
}

#[derive(Default)]
pub(crate) struct Table {
    /// Indexed, so that the sweep can go round it a few records at a time.
    entries: IndexMap<Address, Entry, foldhash::fast::RandomState>,
    sweep_cursor: usize,
    last_fence: i64,
}

#[derive(PartialEq, Eq, Hash)]
struct Address(Text, Name);

#[derive(Hash)]
struct AddressRef<'a>(&'a Text, &'a Name);

impl Equivalent<Address> for AddressRef<'_> {
    #[inline(always)]
    fn equivalent(&self, other: &Address) -> bool {
        let Address(namespace, name) = other;
        self.1.kind == name.kind && is_same(&self.1.key, &name.key) && is_same(self.0, namespace)
    }
}

/// As `==`, without a call to `memcmp` for short texts, which is a tenth of a short cut's cost.
#[inline(always)]
fn is_same(a: &str, b: &str) -> bool {
    fn ends<const LENGTH: usize>(text: &str) -> [Option<&[u8; LENGTH]>; 2] {
        [text.as_bytes().first_chunk(), text.as_bytes().last_chunk()]
    }
    match a.len() {
        length if length != b.len() => false,
        4..8 => ends::<4>(a) == ends::<4>(b),
        8..=16 => ends::<8>(a) == ends::<8>(b),
        _ => a == b,
    }
}

#[derive(Default)]
struct Entry {
    /// `None` only within a step, which writes rows before their record.
    record: Option<Stored>,
    sets: Vec<(Set, Rows)>,
}

enum Stored {
    Bytes(Record),
    /// A rate key stays decoded between short cuts.
    Rate(Unqueued),
}

impl Stored {
    fn keep_until(&self) -> Micros {
        match self {
            Stored::Bytes(record) => record.keep_until,
            Stored::Rate(rate) => rate.keep_until(),
        }
    }
}

#[derive(Default)]
struct Rows {
    by_id: HashMap<Text, (i64, Vec<u8>)>,
    by_rank: BTreeSet<(i64, Text)>,
}

impl Memory {
    pub fn attach(shared: Arc<Shared>, attachment: Attachment) -> Memory {
        let Attachment {
            gate, wakes, clock, ..
        } = attachment;
        shared.gates.lock().insert(gate, wakes);
        Memory { shared, clock }
    }

    fn apply(&self, request: &Request) -> Result<Reply, StoreError> {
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
        let after = scan.after();
        let is_wanted = |Address(namespace, name): &&Address| {
            *namespace == scan.namespace
                && Kind::LISTED.contains(&name.kind)
                && name.key.starts_with(scan.prefix.as_str())
                && after.as_ref().is_none_or(|after| name > after)
        };
        let table = self.shared.table.lock();
        let wanted = table.entries.keys().filter(is_wanted);
        let mut names: Vec<&Name> = wanted.map(|address| &address.1).collect();
        if names.len() > scan.limit {
            names.select_nth_unstable(scan.limit);
            names.truncate(scan.limit);
        }
        names.sort_unstable();
        Box::pin(ready(Ok(scan.page(names.into_iter().cloned().collect()))))
    }

    fn describe(&self) -> String {
        "memory:".to_owned()
    }

    fn is_immediate(&self) -> bool {
        true
    }

    fn charge_now(
        &self,
        namespace: &Text,
        name: &Name,
        windows: &[Window],
        readings: &mut Readings,
    ) -> Option<Micros> {
        let mut table = self.shared.table.lock();
        let Some(entry) = table.entries.get_mut(&AddressRef(namespace, name)) else {
            let now = self.clock.wall();
            let mut rate = Unqueued::default();
            rate.charge(windows, now, readings)?;
            let entry = Entry {
                record: Some(Stored::Rate(rate)),
                sets: Vec::new(),
            };
            let address = Address(namespace.clone(), name.clone());
            table.entries.insert(address, entry);
            table.sweep(1 + SWEPT_PER_INSERT, now);
            return Some(now);
        };
        if let Some(Stored::Bytes(record)) = &entry.record {
            entry.record = Some(Stored::Rate(Unqueued::decode(record)?));
        }
        let Some(Stored::Rate(rate)) = &mut entry.record else {
            return None;
        };
        rate.charge_within(windows, self.clock.wall_bounds(), readings)
            .or_else(|| rate.charge(windows, self.clock.wall(), readings))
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

    fn sweep(&mut self, count: usize, now: Micros) {
        for _ in 0..count.min(self.entries.len()) {
            if self.sweep_cursor >= self.entries.len() {
                self.sweep_cursor = 0;
                if self.entries.capacity() > 1_024 + 4 * self.entries.len() {
                    self.entries.shrink_to(2 * self.entries.len());
                }
            }
            match &self.entries[self.sweep_cursor].record {
                Some(record) if record.keep_until() > now => self.sweep_cursor += 1,
                _ => drop(self.entries.swap_remove_index(self.sweep_cursor)),
            }
        }
    }
}

struct Namespace<'a> {
    table: &'a mut Table,
    name: &'a Text,
}

impl Namespace<'_> {
    fn find(&mut self, name: &Name) -> Option<&mut Entry> {
        self.table.entries.get_mut(&AddressRef(self.name, name))
    }

    fn find_or_add(&mut self, name: &Name) -> &mut Entry {
        let address = Address(self.name.clone(), name.clone());
        self.table.entries.entry(address).or_default()
    }

    fn rows(&mut self, name: &Name, set: Set) -> Option<&mut Rows> {
        let mut sets = self.find(name)?.sets.iter_mut();
        sets.find(|(of, _)| *of == set).map(|(_, rows)| rows)
    }
}

impl Rows {
    fn get(&self, id: &str) -> Option<Row> {
        let (id, (rank, value)) = self.by_id.get_key_value(id)?;
        Some(Row {
            id: id.clone(),
            rank: *rank,
            value: value.clone(),
        })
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
        self.find_or_add(name).record = Some(Stored::Bytes(record));
    }

    fn remove_record(&mut self, name: &Name) {
        self.table.entries.swap_remove(&AddressRef(self.name, name));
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
        let sets = &mut self.find_or_add(name).sets;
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
    use crate::{Every, Gate, Guard, ManualClock, RateLimit, blocking};

    #[test]
    fn memory_levels_off_unaided_and_a_long_window_stays_refused() {
        let (clock, shared) = (ManualClock::new(UNIX_EPOCH), Arc::<Shared>::default());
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
        for round in 0..5 {
            for key in 0..20_000 {
                assert!(gate.call(&brief, &(round * 20_000 + key)).acquire().is_ok());
            }
            assert!(shared.table.lock().entries.len() < 30_000);
            clock.advance(Duration::from_secs(1));
        }
        assert!(gate.call(&yearly, &u32::MAX).acquire().is_err());
    }

    #[test]
    fn texts_that_differ_in_any_one_byte_are_not_the_same() {
        for length in 0..20 {
            let text = "a".repeat(length);
            assert!(is_same(&text, &text.clone()));
            assert!(!is_same(&text, &"a".repeat(length + 1)));
            for index in 0..length {
                let mut other = text.clone();
                other.replace_range(index..=index, "b");
                assert!(!is_same(&text, &other), "{other}");
            }
        }
    }
}
