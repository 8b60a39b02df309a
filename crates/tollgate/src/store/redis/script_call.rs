//! The command that calls the script for some steps. `lua/batch.lua` has the layout.

use indexmap::IndexSet;
use redis::Cmd;

use super::extra_keys::Key;
use super::handlers::other_keys;
use super::keys::Keys;
use super::request;
use super::strings::Strings;
use crate::protocol::{Kind, Name, Request};

pub(super) struct ScriptCall<'a> {
    names: &'a Keys,
    /// Each once, so that steps which share a record share its reading and writing.
    records: IndexSet<Name, foldhash::fast::RandomState>,
    /// The key of each of those.
    record_keys: Strings,
    other_keys: Vec<Key>,
    names_controls: bool,
    /// Steps in a row that have the same terms are a run, whose terms the script reads once. For
    /// each: how many steps it has, and then the index in KEYS of each one's records.
    runs: Vec<Vec<u8>>,
    /// One for each run.
    terms: Strings,
    /// One for each step.
    callers: Strings,
}

impl<'a> ScriptCall<'a> {
    pub fn new(names: &'a Keys, steps: usize) -> ScriptCall<'a> {
        ScriptCall {
            names,
            records: IndexSet::with_capacity_and_hasher(4 * steps + 3, Default::default()),
            record_keys: Strings::with_room(4 * steps + 3, 48),
            other_keys: Vec::new(),
            names_controls: false,
            runs: Vec::new(),
            terms: Strings::with_room(2, 384),
            callers: Strings::with_room(steps, 96),
        }
    }

    pub fn add(&mut self, request: &Request) {
        let mut records = request.records();
        self.names_controls |= request.step.reads_controls();
        self.names_controls |= records.iter().any(|name| name.kind == Kind::Controls);
        // These are hashes, which the steps read and write in place.
        records.retain(|name| !matches!(name.kind, Kind::Controls | Kind::History));
        let others = other_keys(&request.step, self.names);
        self.other_keys.extend(others.into_iter().map(Key::from));

        request::pack_caller(&request.step, &mut self.callers);
        request::pack_terms(request, &records, &mut self.terms);
        let mut slots = match self.runs.pop_if(|_| self.terms.drop_if_repeated()) {
            Some(slots) => slots,
            None => vec![0],
        };
        slots[0] += 1;
        slots.extend(records.into_iter().map(|name| self.index_of(name)));
        self.runs.push(slots);
    }

    fn index_of(&mut self, name: Name) -> u8 {
        let (index, is_new) = self.records.insert_full(name);
        if is_new {
            let Name { kind, key } = &self.records[index];
            self.record_keys.push(self.names.key(*kind, key));
        }
        // Lua counts from 1, and the meta key is first.
        index_byte(index + 2)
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
        let last_record = 1 + self.records.len();
        let last_read = last_record + usize::from(self.names_controls);
        let key_count = last_read + 1 + self.other_keys.len();
        let arguments = 5 + key_count + 2 * self.runs.len() + self.callers.len();
        let parts = [&self.record_keys, &self.terms, &self.callers];
        let bytes = parts.map(Strings::total_bytes).iter().sum::<usize>();
        let mut command = Cmd::with_capacity(arguments, bytes + 2 * key_count + 256);

        command.arg("EVALSHA").arg(hash).arg(key_count);
        command.arg(self.names.meta());
        for key in self.records() {
            command.arg(key);
        }
        if self.names_controls {
            command.arg(self.names.controls());
        }
        // Half of a migrating namespace is on each node, and no step may see only half.
        command.arg(self.names.absent());
        for key in &self.other_keys {
            command.arg(key.as_slice());
        }

        let layout = [last_record, last_read, must_write.into()].map(index_byte);
        command.arg(self.names.prefix.as_str()).arg(&layout[..]);
        let mut callers = self.callers.iter();
        for (terms, slots) in self.terms.iter().zip(&self.runs) {
            command.arg(terms).arg(slots.as_slice());
            for caller in callers.by_ref().take(slots[0].into()) {
                command.arg(caller);
            }
        }
        command
    }
}

fn index_byte(index: usize) -> u8 {
    u8::try_from(index).expect("a batch has at most 96 rules, and four more records a step")
}
