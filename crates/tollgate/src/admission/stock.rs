//! What lets a gate answer a guard's calls on some keys without a step: the store's recent word
//! on them, and the [shelves](Shelf) that their units are on.
//!
//! A *fetch* is an ordinary admission with larger costs. Its answer is good for a second at most,
//! and never past the end of any of its windows. Instants are on the gate's steady clock, unless
//! they are called the store's.

use std::ops::Range;
use std::sync::Arc;

use super::Shelf;
use crate::base::{Micros, Mutex, Reason, SECOND, Text};
use crate::protocol::{
    AdmitStep, Answer, Denial, KeyedRule, Patience, Reading, Reply, Step, WindowRule,
};

/// A gate hands units out under one lock, so a call gets all that it needs or none.
pub(crate) type SharedShelf = Arc<Mutex<Shelf>>;

#[derive(Default)]
pub(crate) struct Stock {
    /// Those of the call that fetched last, under the controls that it `assumed`.
    pub rules: Arc<[KeyedRule]>,
    assumed: Vec<i64>,
    /// One for each of their windows.
    shelves: Vec<SharedShelf>,
    /// That call's, if it was refused. Nothing is handed out then.
    pub refusal: Option<Denial>,
    good_until: Micros,
    /// When the answer came, and the store's time in it.
    heard_at: (Micros, Micros),
}

/// What one fetch charges. Its units count as on order until it is dropped.
pub(crate) struct Fetch {
    /// One of each for each window.
    pub costs: Vec<i64>,
    shelves: Vec<SharedShelf>,
}

fn windows(rules: &[KeyedRule]) -> impl Iterator<Item = &WindowRule> {
    rules.iter().flat_map(KeyedRule::windows)
}

impl Stock {
    /// Whether an attempt needs nothing but units. A repeat, a check and a waiter need the store.
    pub fn suits(call: &AdmitStep) -> bool {
        let is_fixed_rate = |rule: &KeyedRule| match rule {
            KeyedRule::Rate(rate) => rate.is_fixed() && !rule.is_oversize(),
            _ => false,
        };
        let is_newcomer = call.arrival.is_none() && !call.check && !call.remember;
        is_newcomer && !call.rules.is_empty() && call.rules.iter().all(is_fixed_rate)
    }

    /// Has the next call ask the store. The units stay.
    pub fn doubt(&mut self) {
        self.good_until = 0;
    }

    pub fn is_good(&self, now: Micros) -> bool {
        now < self.good_until
    }

    /// It is never ahead of the store's clock by more than this one runs fast.
    pub fn store_time(&self, now: Micros) -> Micros {
        self.heard_at.1 + (now - self.heard_at.0).max(0)
    }

    /// Says whether it has a call's verdict: its `refusal`, or else units, which it has taken.
    #[inline]
    pub fn serve(&self, rules: &[KeyedRule], assumed: &[i64], now: Micros) -> bool {
        let shapes = |rules| windows(rules).map(|window| &window.shape);
        let is_alike = || self.assumed == assumed && shapes(rules).eq(shapes(&self.rules));
        self.is_good(now) && is_alike() && self.hand_out(rules)
    }

    /// As [`Stock::serve`], for the call that has just fetched, however late the answer came.
    pub fn hand_out(&self, rules: &[KeyedRule]) -> bool {
        if self.refusal.is_some() {
            let mut pairs = windows(rules).zip(windows(&self.rules));
            return pairs.all(|(own, refused)| own.cost >= refused.cost && !own.is_oversize());
        }
        let pairs = || windows(rules).zip(&self.shelves);
        let has_all = pairs().all(|(window, shelf)| shelf.lock().has(window));
        for (window, shelf) in pairs().filter(|_| has_all) {
            shelf.lock().units -= window.cost;
        }
        has_all
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let pairs = windows(&self.rules).zip(&self.shelves);
        pairs.map(|(window, shelf)| shelf.lock().reading(window))
    }

    /// Takes in the reply to a fetch that was on its way for `trip`, and says whether that gives
    /// the call's verdict. It does not if a smaller fetch might pass.
    pub fn receive(
        &mut self,
        call: &AdmitStep,
        fetch: &Fetch,
        reply: &Reply,
        trip: Range<Micros>,
    ) -> bool {
        let (readings, denial) = match &reply.answer {
            // A resend's grant may be of windows that have ended since.
            Answer::Granted(grant) if grant.at == reply.now => (&grant.readings, None),
            Answer::Denied(denial) => (&denial.readings, Some(denial)),
            _ => return false,
        };
        for (index, (window, reading)) in windows(&call.rules).zip(readings).enumerate() {
            let charged = denial.map_or(fetch.costs[index], |_| 0);
            let mut shelf = fetch.shelves[index].lock();
            shelf.restock(window, charged, *reading, &trip);
        }
        (self.rules, self.assumed) = (call.rules.clone(), call.assumed().into());
        (self.shelves, self.heard_at) = (fetch.shelves.clone(), (trip.end, reply.now));
        self.refusal = denial.map(|denial| Denial {
            readings: self.readings().collect(),
            ..denial.clone()
        });

        let is_for_room = denial.is_some_and(|it| it.obstacle.reason == Reason::RateLimited);
        if is_for_room && fetch.is_more_than_lacking(call, reply.now) {
            self.doubt();
            return false;
        }
        let retry_at = denial.and_then(|it| it.obstacle.retry_at);
        let ends = readings.iter().map(|it| it.reset_at).chain(retry_at);
        let life = ends.fold(SECOND, |life, end| life.min(end - reply.now));
        // As a lease is, it is counted from the sending and given up a sixth early.
        self.good_until = trip.start + life * 5 / 6;
        true
    }
}

impl Fetch {
    /// Brings each of a call's shelves up to `wanted` units, and in any case to its own cost.
    /// `shelf_of` finds one by its key and its window's period, if the gate has room for it.
    pub fn new(
        call: &AdmitStep,
        wanted: i64,
        store_time: Micros,
        mut shelf_of: impl FnMut(&Text, i64) -> Option<SharedShelf>,
    ) -> Option<Fetch> {
        let mut fetch = Fetch {
            costs: Vec::new(),
            shelves: Vec::new(),
        };
        for rule in call.rules.iter() {
            for window in rule.windows() {
                let shelf = shelf_of(rule.key(), window.shape.period)?;
                let cost = shelf.lock().needs(window, wanted, store_time);
                shelf.lock().on_order += cost;
                fetch.costs.push(cost);
                fetch.shelves.push(shelf);
            }
        }
        Some(fetch)
    }

    /// Another fetch may have brought units since this one left.
    fn is_more_than_lacking(&self, call: &AdmitStep, store_time: Micros) -> bool {
        let mut parts = windows(&call.rules).zip(&self.shelves).zip(&self.costs);
        parts.any(|((window, shelf), cost)| *cost > shelf.lock().needs(window, 0, store_time))
    }

    /// It stands in no line.
    pub fn step(&self, call: &AdmitStep, id: Text) -> Step {
        let (mut rules, mut costs) = (call.rules.to_vec(), self.costs.iter());
        for rule in &mut rules {
            if let KeyedRule::Rate(rate) = rule {
                for (window, cost) in rate.windows.iter_mut().zip(&mut costs) {
                    window.cost = *cost;
                }
            }
        }
        Step::Admit(AdmitStep {
            call: id,
            rules: rules.into(),
            patience: Patience::default(),
            ..call.clone()
        })
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        for (shelf, cost) in self.shelves.iter().zip(&self.costs) {
            shelf.lock().on_order -= cost;
        }
    }
}
