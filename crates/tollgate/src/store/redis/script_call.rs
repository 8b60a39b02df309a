//! The command that calls the script for some steps. `lua/batch.lua` has the layout.

use indexmap::IndexMap;
use redis::Cmd;

use super::extra_keys::Key;
use super::handlers::{is_likely_stored, other_keys};
use super::keys::Keys;
use super::request;
use super::strings::Strings;
use crate::protocol::{Kind, Name, Request};

pub(super) struct ScriptCall<'a> {
    names: &'a Keys,
    /// Each once, so that steps share its reading and writing, and whether it is likely to exist.
    records: IndexMap<Name, bool, foldhash::fast::RandomState>,
    /// The key of each of those.
    record_keys: Strings,
    other_keys: Vec<Key>,
    names_controls: bool,
    /// Steps in a row that have the same terms are a group, whose terms the script reads once. For
    /// each: how many steps it has, and then the index in `records` of each one's records.
    groups: Vec<Vec<u8>>,
    /// One for each group.
    terms: Strings,
    /// One for each step.
    callers: Strings,
}

impl<'a> ScriptCall<'a> {
    pub fn new(names: &'a Keys, steps: usize) -> ScriptCall<'a> {
        ScriptCall {
            names,
            records: IndexMap::with_capacity_and_hasher(4 * steps + 3, Default::default()),
            record_keys: Strings::with_room(4 * steps + 3, 48),
            other_keys: Vec::new(),
            names_controls: false,
            groups: Vec::new(),
            terms: Strings::with_room(2, 384),
            callers: Strings::with_room(steps, 96),
        }
    }

    pub fn add(&mut self, request: &Request) {
        let (step, mut records) = (&request.step, request.records());
        self.names_controls |= step.reads_controls();
        self.names_controls |= records.iter().any(|name| name.kind == Kind::Controls);
        // These are hashes, which the steps read and write in place.
        records.retain(|name| !matches!(name.kind, Kind::Controls | Kind::History));
        let others = other_keys(step, self.names);
        self.other_keys.extend(others.into_iter().map(Key::from));

        request::pack_caller(step, &mut self.callers);
        request::pack_terms(request, &records, &mut self.terms);
        let same_group = self.groups.pop_if(|_| self.terms.drop_if_repeated());
        let mut group = same_group.unwrap_or_else(|| vec![0]);
        group[0] += 1;
        for name in records {
            let record = self.records.entry(name);
            if record.index() == self.record_keys.len() {
                let Name { kind, key } = record.key();
                self.record_keys.push(self.names.key(*kind, key));
            }
            group.push(index_byte(record.index()));
            let is_likely = is_likely_stored(step, record.key().kind);
            *record.or_default() |= is_likely;
        }
        self.groups.push(group);
    }

    /// The keys of the steps' own records.
    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.record_keys.iter()
    }

    pub fn declare(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.other_keys.extend(keys);
        self.other_keys.sort_unstable();
        self.other_keys.dedup();
    }

    pub fn command(&self, hash: &str, must_write: bool) -> Cmd {
        let key_count = self.records.len() + 2 + usize::from(self.names_controls);
        let key_count = key_count + self.other_keys.len();
        let arguments = 5 + key_count + 2 * self.groups.len() + self.callers.len();
        let parts = [&self.record_keys, &self.terms, &self.callers];
        let bytes = parts.map(Strings::total_bytes).iter().sum::<usize>();
        let mut command = Cmd::with_capacity(arguments, bytes + 2 * key_count + 256);
        command.arg("EVALSHA").arg(hash).arg(key_count);
        command.arg(self.names.meta());

        // The index in KEYS of each record. Lua counts from 1.
        let (mut indexes, mut last) = ([0; 256], 1);
        let [last_likely, last_record] = [true, false].map(|is_likely| {
            for index in (0..self.records.len()).filter(|index| self.records[*index] == is_likely) {
                command.arg(self.record_keys.get(index));
                last += 1;
                indexes[index] = index_byte(last);
            }
            last
        });
        if self.names_controls {
            command.arg(self.names.controls());
            last += 1;
        }
        // Half of a migrating namespace is on each node, and no step may see only half.
        command.arg(self.names.absent());
        for key in &self.other_keys {
            command.arg(key.as_slice());
        }

        let layout = [last_likely, last_record, last, must_write.into()].map(index_byte);
        command.arg(self.names.prefix.as_str()).arg(&layout[..]);
        let mut callers = self.callers.iter();
        for (terms, group) in self.terms.iter().zip(&self.groups) {
            let slots = group[1..]
                .iter()
                .map(|record| indexes[usize::from(*record)]);
            command
                .arg(terms)
                .arg(Vec::from_iter([group[0]].into_iter().chain(slots)));
            for caller in callers.by_ref().take(group[0].into()) {
                command.arg(caller);
            }
        }
        command
    }
}

fn index_byte(index: usize) -> u8 {
    u8::try_from(index).expect("a batch is small enough")
}
