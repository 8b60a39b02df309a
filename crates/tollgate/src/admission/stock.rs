//! Units of a guard's rates that a gate has charged ahead, and hands out without a step.
//!
//! A *fetch* is an ordinary admission with larger costs. What it brings is good for a second at
//! most, and never past the end of any of its windows. Units that are left by then stay charged,
//! so the next fetch only tops them up, and a gate never has more than its `prefetch` unused.
//!
//! Instants are on the gate's steady clock, unless they are called the store's.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Micros, Reason, SECOND, Text};
use crate::protocol::{
    AdmitStep, Answer, Denial, KeyedRule, Patience, Reading, Reply, Step, WindowRule,
};

#[derive(Default)]
pub(crate) struct Stock {
    /// Those of the call that fetched last, under the controls that it `assumed`.
    pub rules: Arc<[KeyedRule]>,
    assumed: Vec<i64>,
    /// One for each of their windows.
    shelves: Vec<Shelf>,
    /// That call's, if it was refused. Nothing is handed out then.
    pub refusal: Option<Denial>,
    good_until: Micros,
    /// When the answer came, and the store's time in it.
    heard_at: (Micros, Micros),
}

#[derive(Clone, Copy, Default)]
struct Shelf {
    /// Charged to the store, and not yet handed out.
    units: i64,
    /// What the store last said of the window.
    reading: Reading,
}

/// What a fetch charges.
#[derive(PartialEq)]
pub(crate) struct Order {
    /// One for each window.
    costs: Vec<i64>,
    /// It is no more than the call lacks.
    is_least: bool,
}

fn windows(rules: &[KeyedRule]) -> impl Iterator<Item = &WindowRule> {
    rules.iter().flat_map(|rule| match rule {
        KeyedRule::Rate(rate) => rate.windows.as_slice(),
        _ => &[],
    })
}

/// What each window counts in: its rule's key, and its length.
fn usages(rules: &[KeyedRule]) -> impl Iterator<Item = (&Text, i64)> {
    let each_rule = rules.chunks(1);
    each_rule.flat_map(|rule| windows(rule).map(|window| (rule[0].key(), window.shape.period)))
}

fn costs(rules: &[KeyedRule]) -> impl Iterator<Item = i64> {
    windows(rules).map(|window| window.cost)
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

    /// Whether every window that it has units of has ended by the store's time.
    pub fn is_spent(&self, now: Micros) -> bool {
        let is_of_use = |it: &Shelf| it.units > 0 && it.reading.reset_at > self.store_time(now);
        now >= self.good_until && !self.shelves.iter().any(is_of_use)
    }

    /// It is never ahead of the store's clock by more than this one runs fast.
    pub fn store_time(&self, now: Micros) -> Micros {
        self.heard_at.1 + (now - self.heard_at.0).max(0)
    }

    /// Says whether it has a call's verdict: its `refusal`, or else units, which it has taken.
    #[inline]
    pub fn serve(&mut self, rules: &[KeyedRule], assumed: &[i64], now: Micros) -> bool {
        let shapes = |rules| windows(rules).map(|window| &window.shape);
        let is_alike = self.assumed == assumed && shapes(rules).eq(shapes(&self.rules));
        now < self.good_until && is_alike && self.hand_out(rules)
    }

    /// As [`Stock::serve`], for the call that has just fetched, however late the answer came.
    pub fn hand_out(&mut self, rules: &[KeyedRule]) -> bool {
        if self.refusal.is_some() {
            let mut pairs = windows(rules).zip(costs(&self.rules));
            return pairs.all(|(own, refused)| own.cost >= refused && !own.is_oversize());
        } else if costs(rules)
            .zip(&self.shelves)
            .any(|(cost, it)| cost > it.units)
        {
            return false;
        }
        for (cost, shelf) in costs(rules).zip(&mut self.shelves) {
            shelf.units -= cost;
        }
        true
    }

    /// What this gate could still have of each window, as far as it knows.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let shelves = windows(&self.rules).zip(&self.shelves);
        shelves.map(|(window, Shelf { units, reading })| Reading {
            remaining: window.shape.limit.min(reading.remaining + units),
            reset_at: reading.reset_at,
        })
    }

    /// The shelf for each of a call's windows, if it has one. An override may have added windows.
    fn shelves_for(&self, call: &AdmitStep) -> Vec<Option<Shelf>> {
        let find = |wanted| {
            let index = usages(&self.rules).position(|own| own == wanted)?;
            self.shelves.get(index).copied()
        };
        usages(&call.rules).map(find).collect()
    }

    /// An order that brings each window up to `wanted` units, as far as there seems to be room,
    /// and in any case to the call's own cost.
    pub fn order(&self, call: &AdmitStep, wanted: i64, store_time: Micros) -> Order {
        let mut order = Order {
            costs: Vec::new(),
            is_least: true,
        };
        for (window, shelf) in windows(&call.rules).zip(self.shelves_for(call)) {
            let shelf = shelf.filter(|it| store_time < it.reading.reset_at);
            let units = shelf.map_or(0, |it| it.units);
            let room = shelf.map_or(i64::MAX, |it| it.reading.remaining);
            let least = (window.cost - units).max(0);
            let most = (wanted.min(window.shape.limit) - units).min(room);
            order.costs.push(most.max(least));
            order.is_least &= most <= least;
        }
        order
    }

    /// Takes in the reply to a fetch that was on its way for `trip`, and says whether that gives
    /// the call's verdict. It does not if a smaller order might pass.
    pub fn receive(
        &mut self,
        call: &AdmitStep,
        order: &Order,
        reply: &Reply,
        trip: Range<Micros>,
    ) -> bool {
        let (readings, denial) = match &reply.answer {
            // A resend's grant may be of windows that have ended since.
            Answer::Granted(grant) if grant.at == reply.now => (&grant.readings, None),
            Answer::Denied(denial) => (&denial.readings, Some(denial)),
            _ => return false,
        };
        let mut shelves = Vec::with_capacity(readings.len());
        let earlier = windows(&call.rules).zip(self.shelves_for(call));
        for (((window, shelf), reading), ordered) in earlier.zip(readings).zip(&order.costs) {
            let kept = shelf.filter(|it| it.reading.reset_at == reading.reset_at);
            let units = kept.map_or(0, |it| it.units) + denial.map_or(*ordered, |_| 0);
            // After a reset the store no longer counts the units that were kept.
            let units = units.min(window.shape.limit - reading.remaining);
            shelves.push(Shelf {
                units,
                reading: *reading,
            });
        }
        (self.rules, self.assumed) = (call.rules.clone(), call.assumed().into());
        (self.shelves, self.heard_at) = (shelves, (trip.end, reply.now));
        self.refusal = denial.map(|denial| Denial {
            readings: self.readings().collect(),
            ..denial.clone()
        });

        let is_too_much =
            |it: &Denial| it.obstacle.reason == Reason::RateLimited && !order.is_least;
        if denial.is_some_and(is_too_much) {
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

impl Order {
    /// The step that fetches it for a call. It stands in no line.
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
