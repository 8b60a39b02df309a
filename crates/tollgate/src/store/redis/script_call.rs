//! The command that calls the script for some steps. `lua/main.lua` has the layout.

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
    /// Three for each step.
    arguments: Strings,
    /// The index among those of the latest terms to be given.
    latest_terms: Option<usize>,
}

impl<'a> ScriptCall<'a> {
    pub fn new(names: &'a Keys, steps: usize) -> ScriptCall<'a> {
        ScriptCall {
            names,
            records: IndexSet::with_capacity_and_hasher(4 * steps + 3, Default::default()),
            record_keys: Strings::with_room(4 * steps + 3, 48),
            other_keys: Vec::new(),
            names_controls: false,
            arguments: Strings::with_room(3 * steps + 9, 48),
            latest_terms: None,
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

        let terms = self.arguments.len();
        request::pack_terms(request, &records, &mut self.arguments);
        match self.latest_terms {
            Some(latest) if self.arguments.get(latest) == self.arguments.get(terms) => {
                self.arguments.empty_last();
            }
            _ => self.latest_terms = Some(terms),
        }
        for name in records {
            let index = self.index_of(name);
            self.arguments.extend(&[index]);
        }
        self.arguments.end();
        request::pack_caller(&request.step, &mut self.arguments);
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
        let key_count = last_record + 1 + usize::from(self.names_controls) + self.other_keys.len();
        let bytes = self.record_keys.total_bytes() + self.arguments.total_bytes();
        let mut command = Cmd::with_capacity(6 + key_count + self.arguments.len(), bytes + 256);

        command.arg("EVALSHA").arg(hash).arg(key_count);
        command.arg(self.names.meta());
        for key in self.records() {
            command.arg(key);
        }
        // Half of a migrating namespace is on each node, and no step may see only half.
        command.arg(self.names.absent());
        if self.names_controls {
            command.arg(self.names.controls());
        }
        for key in &self.other_keys {
            command.arg(key.as_slice());
        }

        let controls = if self.names_controls {
            last_record + 2
        } else {
            0
        };
        let layout = [last_record, controls, must_write.into()].map(index_byte);
        command.arg(self.names.prefix.as_str()).arg(&layout[..]);
        for argument in self.arguments.iter() {
            command.arg(argument);
        }
        command
    }
}

fn index_byte(index: usize) -> u8 {
    u8::try_from(index).expect("a batch has at most 96 rules, and four more records a step")
}
