//! The steps that wait for a transaction, and which of them go together.
//!
//! A step stays here while one of its keys is in another of this gate's transactions, so calls on
//! a hot key gather and then share one.
//!
//! A transaction waits only briefly for a key that another gate has locked, since meanwhile it
//! holds up the other keys. It then carries on without the steps that need that key. Those come
//! back with the key as their *leader*, which is locked first and waited for with nothing held.
//!
//! A waiter's poll takes no lock. If it finds something to change, it comes back as any other step.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::Replier;
use super::footprint::{self, Address};
use crate::protocol::{Reply, Request, Step};

pub(super) const MOST_STEPS: usize = 128;

/// The server's default allowance for a transaction. One step never needs as many.
const MOST_LOCKS: usize = 64;

/// It doubles at each setback, or a step that needs two keys with long queues would never pass.
const FIRST_PATIENCE: Duration = Duration::from_millis(50);
const MOST_DOUBLINGS: u32 = 3;

const LEADER_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Queued {
    pub request: Arc<Request>,
    pub reply: Replier<Reply>,
    pub is_poll: bool,
    locks: Vec<Address>,
    leader: Option<Address>,
    setbacks: u32,
}

impl Queued {
    pub fn new(request: Arc<Request>, reply: Replier<Reply>) -> Queued {
        let is_poll = match &request.step {
            Step::Admit(admit) => admit.is_poll,
            step => matches!(step, Step::Watch { .. }),
        };
        let mut step = Queued {
            request,
            reply,
            is_poll,
            locks: Vec::new(),
            leader: None,
            setbacks: 0,
        };
        if !is_poll {
            step.ask_for_locks();
        }
        step
    }

    pub fn ask_for_locks(&mut self) {
        let names = self.request.records();
        let lock_of = |name| footprint::lock_of(&self.request.namespace, name);
        self.locks = names.iter().filter_map(lock_of).collect();
        self.locks.sort();
        self.locks.dedup();
        self.is_poll = false;
    }

    /// Whether the gate may have a waiter once it is answered.
    pub fn may_wait(&self) -> bool {
        match &self.request.step {
            Step::Admit(admit) => admit.patience.may_wait(),
            step => matches!(step, Step::Watch { .. } | Step::WatchControls),
        }
    }

    /// Whether it is an attempt of a call that would wait, and is not yet in any line.
    pub fn is_newcomer(&self) -> bool {
        self.may_wait() && matches!(&self.request.step, Step::Admit(it) if it.arrival.is_none())
    }

    /// Says whether it needs a lock that is `busy`, and if so makes that its leader.
    pub fn meet(&mut self, busy: &BTreeSet<Address>) -> bool {
        self.leader = self.locks.iter().copied().find(|lock| busy.contains(lock));
        self.setbacks += u32::from(self.leader.is_some());
        self.leader.is_some()
    }
}

/// How a transaction takes its locks.
#[derive(Clone, Default)]
pub(super) struct Locking {
    /// Every step of the transaction needs it.
    pub leader: Option<Address>,
    pub leader_patience: Duration,
    pub locks: BTreeSet<Address>,
    pub patience: Duration,
}

pub(super) struct Batch {
    pub steps: Vec<Queued>,
    pub locking: Locking,
}

#[derive(Default)]
pub(super) struct Queue {
    steps: VecDeque<Queued>,
    /// The locks of the transactions that have no leader, and so end soon.
    in_use: HashSet<Address>,
    /// The leaders of the others.
    awaited: HashSet<Address>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn has_only_polls(&self) -> bool {
        self.steps.iter().all(|step| step.is_poll)
    }

    /// A holder's step goes ahead of the others.
    pub fn push(&mut self, step: Queued) {
        let is_urgent = |queued: &Queued| queued.request.step.is_urgent();
        let is_passed = |queued: &&Queued| is_urgent(&step) && !is_urgent(queued);
        let passed = self.steps.iter().rev().take_while(is_passed).count();
        self.steps.insert(self.steps.len() - passed, step);
    }

    /// Puts steps ahead of the later ones on their keys, which then follow their leader.
    pub fn put_back(&mut self, steps: Vec<Queued>) {
        for step in steps.into_iter().rev() {
            self.steps.push_front(step);
        }
    }

    /// Takes the next transaction's steps. Its locks count as taken until [`Queue::release`].
    pub fn next_batch(&mut self, pool_size: usize) -> Option<Batch> {
        // One connection is kept for the keys that are free. A lone one is never held for long.
        let may_lead = self.awaited.len() < (pool_size - 1).max(1);
        let mut batch = Batch {
            steps: Vec::new(),
            locking: Locking::default(),
        };
        // The keys of earlier steps that can go soon, which later ones must not keep busy.
        let mut promised = HashSet::default();
        for step in std::mem::take(&mut self.steps) {
            if step.reply.is_closed() {
                continue;
            }
            let needs = |locks: &HashSet<Address>| step.locks.iter().any(|at| locks.contains(at));
            if needs(&self.awaited) || (step.leader.is_some() && !may_lead) {
                self.steps.push_back(step);
            } else if needs(&self.in_use) || needs(&promised) {
                promised.extend(step.locks.iter().copied());
                self.steps.push_back(step);
            } else if batch.suits(&step) {
                batch.add(step);
            } else {
                self.steps.push_back(step);
            }
        }

        let setbacks = batch.steps.iter().map(|step| step.setbacks).max()?;
        let locking = &mut batch.locking;
        locking.patience = FIRST_PATIENCE * 2_u32.pow(setbacks.min(MOST_DOUBLINGS));
        locking.leader_patience = match pool_size {
            1 => FIRST_PATIENCE,
            _ => LEADER_PATIENCE,
        };
        match locking.leader {
            Some(leader) => self.awaited.extend([leader]),
            None => self.in_use.extend(&locking.locks),
        }
        Some(batch)
    }

    pub fn release(&mut self, locking: &Locking) {
        match locking.leader {
            Some(leader) => self.awaited.retain(|lock| *lock != leader),
            None => self.in_use.retain(|lock| !locking.locks.contains(lock)),
        }
    }
}

impl Batch {
    fn suits(&self, step: &Queued) -> bool {
        let locks = &self.locking.locks;
        let new_locks = step.locks.iter().filter(|at| !locks.contains(at)).count();
        let has_room = self.steps.len() < MOST_STEPS && locks.len() + new_locks <= MOST_LOCKS;
        let waits_alike = match self.locking.leader {
            Some(leader) => {
                step.locks.contains(&leader) && step.leader.is_none_or(|at| at == leader)
            }
            None => step.leader.is_none(),
        };
        self.steps.is_empty() || (has_room && waits_alike)
    }

    fn add(&mut self, step: Queued) {
        self.locking.leader = self.locking.leader.or(step.leader);
        self.locking.locks.extend(&step.locks);
        self.steps.push(step);
    }
}
