//! Which queue a step waits in for its turn, so that steps that are stuck hold up only their like.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::fast::FixedState;

use super::Scope;
use super::traffic::Traffic;
use crate::base::{Mutex, Text};
use crate::protocol::{KeyedRule, Step};

/// A key with more admissions under way than this may be stuck. It is half of the fewest turns.
const CROWD: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Holders,
    Admissions,
    Crowds,
    Cleanup,
    Others,
}

type ServerAndSort = (Option<Text>, Sort);

#[derive(Default)]
pub(super) struct Queues {
    traffic: Mutex<BTreeMap<ServerAndSort, Arc<Traffic>>>,
    /// Keys share these by their hash. A collision only puts a call in the queue for crowds.
    under_way: [[AtomicU32; 32]; 32],
}

fn admitted_keys(step: &Step) -> impl Iterator<Item = &Text> {
    let (rules, issued) = match step {
        Step::Admit(admit) => (&*admit.rules, None),
        Step::Issue { blank, .. } => (&[][..], Some(&blank.key)),
        _ => (&[][..], None),
    };
    rules.iter().map(KeyedRule::key).chain(issued)
}

impl Scope {
    /// An admission counts as under way until the second value is dropped.
    pub(super) fn queue_for(&self, step: &Step, is_cleanup: bool) -> (Arc<Traffic>, impl Sized) {
        let hash = |key| FixedState::default().hash_one((&self.namespace, key)) as usize;
        let all_counters = self.queues.under_way.as_flattened();
        let counters = move || {
            admitted_keys(step).map(move |key| &all_counters[hash(key) % all_counters.len()])
        };
        let (sort, fewest_turns) = match counters().map(|it| it.fetch_add(1, Relaxed)).max() {
            _ if is_cleanup => (Sort::Cleanup, 32),
            None if step.is_urgent() => (Sort::Holders, 256),
            None => (Sort::Others, 64),
            Some(..CROWD) => (Sort::Admissions, 32),
            Some(_) => (Sort::Crowds, 32),
        };
        let under_way = scopeguard::guard(counters, |counters| {
            for counter in counters() {
                counter.fetch_sub(1, Relaxed);
            }
        });
        let admits = matches!(sort, Sort::Admissions | Sort::Crowds);
        let new = || Arc::new(Traffic::new(fewest_turns, self.store.spare_turns(admits)));
        let id = (self.store.server_of(&self.namespace), sort);
        let mut traffic = self.queues.traffic.lock();
        (traffic.entry(id).or_insert_with(new).clone(), under_way)
    }
}
