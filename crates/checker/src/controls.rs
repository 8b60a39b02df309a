//! The times at which each control was certainly in force, and those at which it may have been.

use std::ops::Range;

use crate::call::Call;
use crate::disturbances::Disturbances;
use crate::{Control, Entry, Event, Id, Rule, Target, Terms, Time};

/// One setting or lifting.
pub(crate) struct Order<'a> {
    id: Id,
    pub target: &'a Target,
    pub control: Option<Control>,
    pub asked_at: Time,
    confirmed_at: Option<Time>,
    /// No copy of it reaches the store after this.
    silent_from: Time,
}

pub(crate) struct Controls<'a>(Vec<Order<'a>>);

impl Rule {
    pub(crate) fn key(&self) -> &str {
        match self {
            Rule::Lock { key, .. } | Rule::Semaphore { key, .. } | Rule::Period { key, .. } => key,
            Rule::Once { key, .. } | Rule::Latest { key, .. } => key,
            Rule::Rate(rate) => &rate.key,
            Rule::Ticket { line, .. } => line,
        }
    }
}

impl Target {
    pub(crate) fn concerns(&self, call: &Call) -> bool {
        match self {
            Target::Guard => true,
            Target::Key(key) | Target::Limit(key) => call.rules.iter().any(|it| it.key() == key),
        }
    }

    pub(crate) fn suspends(&self, call: &Call) -> bool {
        !matches!(self, Target::Limit(_)) && self.concerns(call) && call.resumes.is_none()
    }
}

impl<'a> Controls<'a> {
    pub fn new(history: &'a [Entry], terms: Terms) -> Controls<'a> {
        let mut orders = Vec::new();
        for Entry { at, event } in history {
            match event {
                Event::Steering {
                    order,
                    target,
                    control,
                } => orders.push(Order {
                    id: *order,
                    target,
                    control: *control,
                    asked_at: *at,
                    confirmed_at: None,
                    silent_from: 0,
                }),
                Event::Steered { order } => {
                    let asked = orders.iter_mut().rfind(|it| it.id == *order);
                    asked.expect("an answer has an order").confirmed_at = Some(*at);
                }
                _ => {}
            }
        }
        let disturbed = Disturbances::of_anyone(history, terms);
        for order in &mut orders {
            let (from, timeout) = (order.asked_at, terms.store_timeout);
            let in_doubt_until = disturbed.all.end_of_calm(from, from + timeout, timeout);
            // A later copy finds the first one's receipt, unless the store has lost that.
            let is_sure = |_: &Time| !disturbed.lossy.touch(from, in_doubt_until);
            order.silent_from = order.confirmed_at.filter(is_sure).unwrap_or(in_doubt_until);
        }
        Controls(orders)
    }

    /// Each control, with the time for which it was in force unless the store lost it.
    pub fn certain(&self) -> impl Iterator<Item = (&Order<'a>, Control, Range<Time>)> {
        self.0.iter().filter_map(|order| {
            let (control, from) = (order.control?, order.confirmed_at?);
            let may_come_after = |other: &&Order| {
                other.id != order.id
                    && other.target == order.target
                    && other.silent_from >= order.asked_at
            };
            let replacements = self.0.iter().filter(may_come_after).map(|it| it.asked_at);
            let until = replacements.fold(order.asked_at + control.length, Time::min);
            (from < until).then_some((order, control, from..until))
        })
    }

    /// The targets that may have had a control at some instant from `from` to `to`.
    pub fn possible(&self, from: Time, to: Time) -> impl Iterator<Item = &Target> {
        let may_be_in_force = move |order: &&Order| {
            let may_last = |control: Control| from <= order.silent_from + control.length;
            order.asked_at <= to && order.control.is_some_and(may_last)
        };
        self.0.iter().filter(may_be_in_force).map(|it| it.target)
    }
}
