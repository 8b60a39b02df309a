//! The rate limit: a cost must fit in every window, each metered by its own algorithm.
//!
//! In the line, only the first waiter keeps an alarm, for the instant when it has room. Once it
//! has passed, it wakes as many of those behind as the remainder covers.

mod fixed;
mod paced;
mod sliding;
mod unqueued;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

pub(crate) use unqueued::{Readings, Unqueued};

use super::cell::{Cell, Kept};
use super::line::{Demand, Line, keep_going};
use super::open::{Objection, Open};
use super::state::Txn;
use crate::limits::{MAX_COUNT, Micros, Text};
use crate::protocol::{Admit, Ending, Grant, Kind, Name, RateRule, Reading, Shape, View, Window};
use crate::{Algorithm, Reason};

/// Settling can overdraw a window without limit, so usage stops counting here.
const MAX_USAGE: i64 = 4 * MAX_COUNT;

/// What a window has used. Each method judges by the caller's own `shape`.
trait Meter {
    /// Forgets what no longer counts, and adapts to a clock that has stepped back.
    fn tidy(&mut self, shape: &Shape, now: Micros);

    /// When it is as good as new.
    fn until(&self, shape: &Shape) -> Micros;

    fn remaining(&self, shape: &Shape, now: Micros) -> i64;

    /// The first instant from `now` at which `amount`, at most the limit, fits.
    fn room_at(&self, shape: &Shape, amount: i64, now: Micros) -> Micros;

    fn charge(&mut self, shape: &Shape, cost: i64, now: Micros);

    /// Changes a charge of `cost`, made at `charged_at`, to `actual`.
    fn settle(&mut self, shape: &Shape, charged_at: Micros, cost: i64, actual: i64, now: Micros);
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum AnyMeter {
    Fixed(fixed::Fixed),
    Sliding(sliding::Sliding),
    Paced(paced::Paced),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Usage {
    /// The latest charge's settings, for `status`.
    shape: Shape,
    meter: AnyMeter,
}

impl Usage {
    fn unused(window: &Window, now: Micros) -> Usage {
        let meter = match window.shape.algorithm {
            Algorithm::Fixed => AnyMeter::Fixed(fixed::Fixed::new(window, now)),
            Algorithm::Sliding => AnyMeter::Sliding(sliding::Sliding::default()),
            Algorithm::Paced => AnyMeter::Paced(paced::Paced::new(now)),
        };
        Usage {
            shape: window.shape,
            meter,
        }
    }

    fn meter(&self) -> &dyn Meter {
        match &self.meter {
            AnyMeter::Fixed(meter) => meter,
            AnyMeter::Sliding(meter) => meter,
            AnyMeter::Paced(meter) => meter,
        }
    }

    fn meter_mut(&mut self) -> &mut dyn Meter {
        match &mut self.meter {
            AnyMeter::Fixed(meter) => meter,
            AnyMeter::Sliding(meter) => meter,
            AnyMeter::Paced(meter) => meter,
        }
    }

    fn until(&self) -> Micros {
        self.meter().until(&self.shape)
    }

    fn read(&self, shape: &Shape, now: Micros) -> Reading {
        Reading {
            remaining: self.meter().remaining(shape, now).clamp(0, shape.limit),
            reset_at: self.until().max(now),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct RateState {
    usage: Vec<Usage>,
    cool_until: Micros,
    /// The latest call to be charged, and when, so that its resend is not charged again.
    last_charge: Option<(Text, Micros)>,
    /// How much this step's charge left for those in line.
    #[serde(skip)]
    spare: i64,
    /// This step gave quota back, so the first waiter's alarm may be too late.
    #[serde(skip)]
    eased: bool,
}

impl RateState {
    fn forget_past(&mut self, now: Micros) {
        self.usage.retain_mut(|usage| {
            let shape = usage.shape;
            usage.meter_mut().tidy(&shape, now);
            usage.until() > now
        });
    }

    fn charge(&mut self, window: &Window, now: Micros) -> &Usage {
        let usage = self.usage_mut(window, now);
        usage.shape = window.shape;
        usage.meter_mut().charge(&window.shape, window.cost, now);
        usage
    }

    fn position(&self, window: &Window) -> Option<usize> {
        self.usage
            .iter()
            .position(|usage| usage.shape.shares_usage_with(&window.shape))
    }

    fn with_usage<T>(&self, window: &Window, now: Micros, look: impl FnOnce(&Usage) -> T) -> T {
        match self.position(window) {
            Some(index) => look(&self.usage[index]),
            None => look(&Usage::unused(window, now)),
        }
    }

    fn usage_mut(&mut self, window: &Window, now: Micros) -> &mut Usage {
        let index = self.position(window).unwrap_or_else(|| {
            self.usage.reserve_exact(1);
            self.usage.push(Usage::unused(window, now));
            self.usage.len() - 1
        });
        &mut self.usage[index]
    }

    /// When `window` has room for its cost after `ahead`, or `None` under a limit of 0.
    fn room_at(&self, window: &Window, ahead: i64, now: Micros) -> Option<Micros> {
        let shape = &window.shape;
        if shape.limit == 0 {
            return None;
        }
        self.with_usage(window, now, |usage| {
            let amount = window.cost + ahead;
            let meter = usage.meter();
            let room_at = meter.room_at(shape, amount.min(shape.limit), now);
            if ahead > 0 && amount > meter.remaining(shape, now).min(shape.limit) {
                return Some(room_at.max(now + 1));
            }
            Some(room_at)
        })
    }
}

impl Kept for RateState {
    fn tidy(&mut self, txn: &mut Txn, line: &mut Line) {
        // The meters divide by the span and clamp to the limit.
        let is_damaged = |usage: &Usage| usage.shape.span <= 0 || usage.shape.limit < 0;
        if self.usage.iter().any(is_damaged) {
            txn.unreadable = Some(line.name.clone());
            self.usage.clear();
        }
        self.forget_past(txn.now);
    }

    fn wake(&self, txn: &mut Txn, line: &mut Line) {
        let now = txn.now;
        let mut needed = 0;
        let mut is_first = true;
        line.wake_while(txn, |row| {
            needed += row.value.demand.weight;
            let is_due = self.eased || row.value.alarm <= now;
            // The first is woken even without room, so that it learns when to set its alarm.
            let goes = is_due && (is_first || (self.spare > 0 && needed <= self.spare));
            is_first = false;
            goes
        });
    }

    fn needed_until(&self) -> Micros {
        let usage = self.usage.iter().map(Usage::until);
        usage.fold(self.cool_until, Micros::max)
    }

    fn reset(&mut self, _: &mut Txn, _: &Name) {
        *self = RateState {
            eased: true,
            ..RateState::default()
        };
    }

    fn describe(&self, txn: &mut Txn, _: &Name, view: &mut View) {
        view.cool_until = (self.cool_until > txn.now).then_some(self.cool_until);
        for usage in &self.usage {
            let reading = usage.read(&usage.shape, txn.now);
            view.usage.push((usage.shape, reading));
        }
        // The stored order changes whenever a window starts afresh.
        let order = |shape: &Shape| (shape.span, shape.period, shape.algorithm as u8);
        view.usage.sort_by_key(|(shape, _)| order(shape));
    }
}

pub(super) fn settle(txn: &mut Txn, rule: &RateRule, charged_at: Micros, actual: i64) {
    let mut cell = open(txn, rule).cell;
    for window in &rule.windows {
        let meter = cell.kept.usage_mut(window, txn.now).meter_mut();
        meter.settle(&window.shape, charged_at, window.cost, actual, txn.now);
        cell.kept.eased |= actual < window.cost;
    }
    cell.line.stirred = cell.kept.eased;
    cell.close(txn);
}

pub(super) fn cool_down(txn: &mut Txn, key: &Text, length: Micros) {
    let mut cell = Cell::<RateState>::open(txn, Kind::Rate.of(key.clone()));
    cell.kept.cool_until = cell.kept.cool_until.max(txn.now + length);
    cell.close(txn);
}

pub(super) struct OpenRate<'a> {
    rule: &'a RateRule,
    cell: Cell<RateState>,
}

pub(super) fn open<'a>(txn: &mut Txn, rule: &'a RateRule) -> OpenRate<'a> {
    let cell = Cell::open(txn, Kind::Rate.of(rule.key.clone()));
    OpenRate { rule, cell }
}

/// The waiters ahead of a call.
#[derive(Default)]
struct Ahead {
    count: usize,
    cost: i64,
    /// The call may not pass before this, whatever room there is.
    until: Micros,
}

impl OpenRate<'_> {
    /// When every window has room after `ahead`, and which window is the last to.
    fn last_room(&self, ahead: i64, now: Micros) -> (Option<Micros>, Option<usize>) {
        let mut last = (now, None);
        for (index, window) in self.rule.windows.iter().enumerate() {
            match self.cell.kept.room_at(window, ahead, now) {
                None => return (None, Some(index)),
                Some(at) if at > last.0 => last = (at, Some(index)),
                Some(_) => {}
            }
        }
        (Some(last.0.max(self.cell.kept.cool_until)), last.1)
    }

    fn least_remaining(&self, now: Micros) -> i64 {
        let remaining = |window: &Window| {
            let read = |usage: &Usage| usage.read(&window.shape, now).remaining;
            self.cell.kept.with_usage(window, now, read)
        };
        self.rule.windows.iter().map(remaining).min().unwrap_or(0)
    }

    fn ahead_of(&mut self, txn: &mut Txn, admit: &Admit) -> Ahead {
        let mut ahead = Ahead::default();
        if self.cell.line.is_empty() {
            return ahead;
        }
        let remaining = self.least_remaining(txn.now);
        let is_complete = self.cell.line.walk(txn, |row| {
            if !admit.position().is_behind(row) {
                return ControlFlow::Break(());
            }
            ahead.count += 1;
            ahead.cost += row.value.demand.weight;
            ahead.until = ahead.until.max(row.value.alarm);
            keep_going(ahead.cost <= remaining)
        });
        if !is_complete {
            ahead.until = ahead.until.max(txn.now + 1);
        }
        ahead
    }
}

impl Open for OpenRate<'_> {
    fn line(&mut self) -> &mut Line {
        &mut self.cell.line
    }

    fn taken_at(&mut self, _: &mut Txn, call: &str) -> Option<Micros> {
        let (charged, at) = self.cell.kept.last_charge.as_ref()?;
        (charged == call).then_some(*at)
    }

    fn oversize(&self) -> Option<Objection> {
        let never_fits =
            |window: &Window| window.shape.limit > 0 && window.cost > window.shape.limit;
        Some(Objection {
            window: Some(self.rule.windows.iter().position(never_fits)?),
            ..Reason::CostOverLimit.into()
        })
    }

    fn judge(&mut self, txn: &mut Txn, admit: &Admit) -> Result<(), Objection> {
        if let Some(objection) = self.oversize() {
            return Err(objection);
        }
        let ahead = self.ahead_of(txn, admit);
        let (room_at, window) = self.last_room(ahead.cost, txn.now);
        let retry_at = room_at.map(|at| at.max(ahead.until));
        if retry_at.is_some_and(|at| at <= txn.now) {
            return Ok(());
        }
        Err(Objection {
            window,
            retry_at,
            look_again_at: retry_at.filter(|_| ahead.count == 0),
            ..Reason::RateLimited.into()
        })
    }

    fn take(&mut self, txn: &mut Txn, admit: &Admit, _: &mut Grant) {
        for window in &self.rule.windows {
            self.cell.kept.charge(window, txn.now);
        }
        self.cell.kept.last_charge = Some((admit.call.clone(), txn.now));
        if !self.cell.line.is_empty() {
            self.cell.kept.spare = self.least_remaining(txn.now);
        }
    }

    fn renew(&mut self, _: &mut Txn, _: &str) {}

    fn end(&mut self, _: &mut Txn, _: &str, _: &Ending) {}

    fn demand(&mut self, _: &mut Txn, _: &Admit) -> Option<Demand> {
        let windows = self.rule.windows.iter();
        let limit = windows.clone().map(|window| window.shape.limit).min()?;
        let weight = windows.map(|window| window.cost).max()?;
        // A caller whose limit is 0 would block the line for as long as it waits.
        (limit > 0).then_some(Demand { weight, limit })
    }

    fn room_at(&self, now: Micros) -> Option<Micros> {
        self.last_room(0, now).0
    }

    fn read_windows(&self, now: Micros, readings: &mut Vec<Reading>) {
        for window in &self.rule.windows {
            let read = |usage: &Usage| usage.read(&window.shape, now);
            readings.push(self.cell.kept.with_usage(window, now, read));
        }
    }

    fn close(&mut self, txn: &mut Txn) {
        self.cell.close(txn);
    }
}
