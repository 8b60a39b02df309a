//! One call of the script, with its steps gathered into runs.
//!
//! A run is steps in a row that differ only in their calls and keys. The script reads their terms
//! once, and reads and writes a record that they share once. `lua/run.lua` has the layout.

use std::hash::BuildHasher;

use foldhash::{HashSet, HashSetExt};
use redis::Cmd;

use super::extra_keys::Key;
use super::handlers::{Way, index_keys, way_of};
use super::keys::Keys;
use super::request::Packed;
use crate::protocol::Request;

pub(super) struct ScriptCall<'a> {
    packed: Packed<'a>,
    extra_keys: Vec<Key>,
    reads_controls: bool,
    runs: Vec<Run>,
    /// Hashes of the last run's calls and keys. A clash only ends a run early.
    seen: HashSet<u64>,
}

struct Run {
    /// Where it begins among the packed steps, and among their keys.
    first_step: usize,
    first_key: usize,
    steps: usize,
    slots: usize,
    /// A bit for each slot in which every step has a key of its own. They share the others.
    own_slots: u64,
    way: Way,
}

impl Run {
    fn is_own(&self, slot: usize) -> bool {
        self.own_slots >> slot & 1 == 1
    }

    fn keys_in(&self, slot: usize) -> usize {
        if self.is_own(slot) { self.steps } else { 1 }
    }

    fn key_count(&self) -> usize {
        self.slots + (self.steps - 1) * self.own_slots.count_ones() as usize
    }

    fn key<'a>(&self, packed: &'a Packed, step: usize, slot: usize) -> &'a [u8] {
        packed.keys.get(self.first_key + step * self.slots + slot)
    }
}

impl<'a> ScriptCall<'a> {
    pub fn new(names: &'a Keys, steps: usize) -> ScriptCall<'a> {
        ScriptCall {
            packed: Packed::new(names, steps),
            extra_keys: Vec::new(),
            reads_controls: false,
            runs: Vec::new(),
            seen: HashSet::with_capacity(4 * steps.saturating_sub(1)),
        }
    }

    pub fn add(&mut self, request: &Request) {
        let (first_step, first_key) = (self.packed.terms.len(), self.packed.keys.len());
        self.packed.add(request);
        self.reads_controls |= request.step.reads_controls();
        let index_keys = index_keys(&request.step, self.packed.names);
        self.extra_keys
            .extend(index_keys.into_iter().map(Key::from));
        if self.join_last_run() {
            return;
        }
        self.seen.clear();
        self.runs.push(Run {
            first_step,
            first_key,
            steps: 1,
            slots: self.packed.keys.len() - first_key,
            own_slots: 0,
            way: way_of(&request.step),
        });
    }

    /// Adds the step that was packed last, if it is like the run's and repeats no call or own key.
    fn join_last_run(&mut self) -> bool {
        let (packed, seen) = (&self.packed, &mut self.seen);
        let Some(run) = self.runs.last_mut() else {
            return false;
        };
        let step = run.steps;
        if packed.terms.get(run.first_step + step) != packed.terms.get(run.first_step) {
            return false;
        }
        let differs = |slot: &usize| run.key(packed, step, *slot) != run.key(packed, 0, *slot);
        let own_slots = (0..run.slots).filter(differs).map(|slot| 1 << slot).sum();
        if step > 1 && own_slots != run.own_slots {
            return false;
        }

        let mut is_new = |name: &[u8]| seen.insert(seen.hasher().hash_one(name));
        let call = |step| {
            let caller = packed.callers.get(run.first_step + step);
            caller.split(|byte| *byte == 0).next().unwrap_or_default()
        };
        if step == 1 {
            is_new(call(0));
            for slot in 0..run.slots {
                is_new(run.key(packed, 0, slot));
            }
        }
        let mut own = (0..run.slots).filter(|slot| own_slots >> slot & 1 == 1);
        if !is_new(call(step)) || !own.all(|slot| is_new(run.key(packed, step, slot))) {
            return false;
        }
        (run.steps, run.own_slots) = (step + 1, own_slots);
        true
    }

    /// The keys of the steps' own records.
    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.runs.iter().flat_map(move |run| {
            (0..run.slots).flat_map(move |slot| {
                (0..run.keys_in(slot)).map(move |step| run.key(&self.packed, step, slot))
            })
        })
    }

    pub fn declare(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.extra_keys.extend(keys);
        self.extra_keys.sort_unstable();
        self.extra_keys.dedup();
    }

    pub fn command(&self, hash: &str, must_write: bool) -> Cmd {
        let packed = &self.packed;
        let records = self.runs.iter().map(Run::key_count).sum::<usize>();
        let key_count = 2 + records + usize::from(self.reads_controls) + self.extra_keys.len();
        let arguments = 5 + key_count + self.runs.len() + packed.callers.len();
        let bytes = packed.keys.total_bytes() + packed.callers.total_bytes();
        let mut command = Cmd::with_capacity(arguments, bytes + 512 * self.runs.len());

        command.arg("EVALSHA").arg(hash).arg(key_count);
        command.arg(packed.names.meta());
        for key in self.records() {
            command.arg(key);
        }
        // Half of a migrating namespace is on each node, and no step may see only half.
        command.arg(packed.names.absent());
        if self.reads_controls {
            command.arg(packed.names.controls());
        }
        for key in &self.extra_keys {
            command.arg(key.as_slice());
        }
        command.arg(packed.names.prefix.as_str()).arg(must_write);

        let mut keys_before = 1;
        for run in &self.runs {
            command.arg(self.header(run, keys_before));
            for step in run.first_step..run.first_step + run.steps {
                command.arg(packed.callers.get(step));
            }
            keys_before += run.key_count();
        }
        command
    }

    fn header(&self, run: &Run, keys_before: usize) -> Vec<u8> {
        let short = |number: usize| (number as u16).to_le_bytes();
        let terms = self.packed.terms.get(run.first_step);
        let mut header = Vec::with_capacity(8 + 3 * run.slots + terms.len());
        header.push(run.way as u8);
        header.extend(short(run.steps));
        // The first run reads the meta key along with its own.
        header.extend(short(if run.first_step == 0 { 0 } else { keys_before }));
        let keys_to_read = match run.way {
            Way::InPlace => 0,
            Way::FullRules | Way::ShortCut => run.key_count(),
        };
        header.extend(short(keys_before + keys_to_read));
        header.push(run.slots as u8);
        let mut index = keys_before + 1;
        for slot in 0..run.slots {
            header.extend(short(index));
            header.push(run.is_own(slot).into());
            index += run.keys_in(slot);
        }
        header.extend_from_slice(terms);
        header
    }
}
