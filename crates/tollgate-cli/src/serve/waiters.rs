//! The places for requests that wait, and who gives one up.
//!
//! One key may use every place for as long as no other wants one. When there is a waiter too many,
//! the guard with the most of them gives up the newest of its longest queue.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use metrics::counter;

use super::lock;
use super::waiting_request::WaitingRequest;

pub struct Waiters {
    most: usize,
    queues: Mutex<Queues>,
}

/// By arrival.
type Queue = BTreeMap<u64, Arc<WaitingRequest>>;

#[derive(Default)]
struct Queues {
    by_guard_and_key: HashMap<String, HashMap<String, Queue>>,
    waiting: usize,
    arrivals: u64,
}

struct Spot {
    guard: String,
    key: String,
    arrival: u64,
}

/// Dropping it frees the place.
pub struct Place<'a> {
    waiters: &'a Waiters,
    spot: Spot,
}

impl Waiters {
    pub fn new(most: usize) -> Waiters {
        let queues = Mutex::default();
        Waiters { most, queues }
    }

    pub fn count(&self) -> usize {
        lock(&self.queues).waiting
    }

    /// This may crowd out another waiter, or this one.
    pub fn join(&self, waiter: &Arc<WaitingRequest>, key: &str) -> Place<'_> {
        let mut queues = lock(&self.queues);
        let spot = queues.add(waiter, key);
        if queues.waiting > self.most
            && let Some(first_to_go) = queues.first_to_go()
            && let Some(waiter) = queues.remove(&first_to_go)
        {
            waiter.crowd_out();
            counter!("tollgate_http_crowded_out_total", "what" => "waiter").increment(1);
        }
        Place {
            waiters: self,
            spot,
        }
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = Arc<WaitingRequest>> + use<> {
        let mut all = Queue::new();
        for by_key in lock(&self.queues).by_guard_and_key.values() {
            for queue in by_key.values() {
                all.extend(queue.clone());
            }
        }
        all.into_values()
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        lock(&self.waiters.queues).remove(&self.spot);
    }
}

/// Of two crowds of one size, the one that grew last counts as larger. So a newcomer never takes
/// the place of somebody who is no better off.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Crowd {
    size: usize,
    newest: u64,
}

impl Crowd {
    fn of<'a>(queues: impl IntoIterator<Item = &'a Queue>) -> Crowd {
        let mut crowd = Crowd::default();
        for queue in queues {
            crowd.size += queue.len();
            crowd.newest = crowd.newest.max(*queue.keys().next_back().unwrap_or(&0));
        }
        crowd
    }
}

impl Queues {
    fn add(&mut self, waiter: &Arc<WaitingRequest>, key: &str) -> Spot {
        self.waiting += 1;
        self.arrivals += 1;
        let spot = Spot {
            guard: waiter.ask.guard().to_owned(),
            key: key.to_owned(),
            arrival: self.arrivals,
        };
        let by_key = self.by_guard_and_key.entry(spot.guard.clone()).or_default();
        let queue = by_key.entry(spot.key.clone()).or_default();
        queue.insert(spot.arrival, waiter.clone());
        spot
    }

    fn remove(&mut self, spot: &Spot) -> Option<Arc<WaitingRequest>> {
        let by_key = self.by_guard_and_key.get_mut(&spot.guard)?;
        let queue = by_key.get_mut(&spot.key)?;
        let waiter = queue.remove(&spot.arrival)?;
        self.waiting -= 1;
        if queue.is_empty() {
            by_key.remove(&spot.key);
        }
        if by_key.is_empty() {
            self.by_guard_and_key.remove(&spot.guard);
        }
        Some(waiter)
    }

    fn first_to_go(&self) -> Option<Spot> {
        let guards = self.by_guard_and_key.iter();
        let (guard, by_key) = guards.max_by_key(|(_, by_key)| Crowd::of(by_key.values()))?;
        let (key, queue) = by_key.iter().max_by_key(|(_, queue)| Crowd::of([*queue]))?;
        Some(Spot {
            guard: guard.clone(),
            key: key.clone(),
            arrival: Crowd::of([queue]).newest,
        })
    }
}
