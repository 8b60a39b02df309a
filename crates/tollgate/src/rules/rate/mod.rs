//! The rate limit: a cost must fit in every window, each metered by its own algorithm.
//!
//! In the line, only the first waiter keeps an alarm, for the instant when it has room. Once it
//! has passed, it wakes as many of those behind as the remainder covers.

mod fixed;
mod paced;
mod sliding;
mod unqueued;

use enum_dispatch::enum_dispatch;
use serde::{Deserialize, Serialize};

pub(crate) use unqueued::{Readings, Unqueued};

use super::cell::{Cell, Kept};
use super::line::{Demand, WaitLine};
use super::open::{Loaded, Open};
use super::state::Txn;
use crate::base::{Algorithm, MAX_COUNT, Micros, Reason, Text};
use crate::protocol::{
    AdmitStep, Ending, Grant, Kind, Name, Obstacle, RateRule, Reading, Shape, View, WindowRule,
};

/// Settling can overdraw a window without limit, so usage stops counting here.
const MAX_USAGE: i64 = 4 * MAX_COUNT;

/// What a window has used. Each method judges by the caller's own `shape`.
#[enum_dispatch]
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

#[enum_dispatch(Meter)]
#[derive(Debug, Clone, Serialize, Deserialize)]
enum AnyMeter {
    Fixed(fixed::Fixed),
    Sliding(sliding::Sliding),
    Paced(paced::Paced),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct MeteredWindow {
    /// The latest charge's settings, for `status`.
    shape: Shape,
    meter: AnyMeter,
}

impl MeteredWindow {
    fn unused(window: &WindowRule, now: Micros) -> MeteredWindow {
        let meter = match window.shape.algorithm {
            Algorithm::Fixed => AnyMeter::Fixed(fixed::Fixed::new(window, now)),
            Algorithm::Sliding => AnyMeter::Sliding(sliding::Sliding::default()),
            Algorithm::Paced => AnyMeter::Paced(paced::Paced::new(now)),
        };
        MeteredWindow {
            shape: window.shape,
            meter,
        }
    }

    #[inline(always)]
    fn until(&self) -> Micros {
        self.meter.until(&self.shape)
    }

    #[inline(always)]
    fn charge(&mut self, window: &WindowRule, now: Micros) {
        self.shape = window.shape;
        self.meter.charge(&window.shape, window.cost, now);
    }

    #[inline(always)]
    fn read(&self, shape: &Shape, now: Micros) -> Reading {
        Reading {
            remaining: self.meter.remaining(shape, now).clamp(0, shape.limit),
            reset_at: self.until().max(now),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct RateState {
    usage: Vec<MeteredWindow>,
    cool_until: Micros,
    /// The latest call to be charged, and when, so that its resend is not charged again.
    last_charge: Option<(Text, Micros)>,
    /// How much this step's charge left for those in line.
    #[serde(skip)]
    spare: i64,
    /// This step gave quota back, so the first waiter's alarm may be too late.
    #[serde(skip)]
    gave_back: bool,
}

impl RateState {
    fn forget_past(&mut self, now: Micros, has_waiters: bool) {
        self.usage.retain_mut(|usage| {
            usage.meter.tidy(&usage.shape, now);
            match usage.meter {
                AnyMeter::Paced(_) if has_waiters => usage.until() + paced::LATE_FOR > now,
                _ => usage.until() > now,
            }
        });
    }

    fn position(&self, window: &WindowRule) -> Option<usize> {
        self.usage
            .iter()
            .position(|usage| usage.shape.shares_usage_with(&window.shape))
    }

    fn with_usage<T>(
        &self,
        window: &WindowRule,
        now: Micros,
        look: impl FnOnce(&MeteredWindow) -> T,
    ) -> T {
        match self.position(window) {
            Some(index) => look(&self.usage[index]),
            None => look(&MeteredWindow::unused(window, now)),
        }
    }

    fn usage_mut(&mut self, window: &WindowRule, now: Micros) -> &mut MeteredWindow {
        let index = self.position(window).unwrap_or_else(|| {
            self.usage.reserve_exact(1);
            self.usage.push(MeteredWindow::unused(window, now));
            self.usage.len() - 1
        });
        &mut self.usage[index]
    }

    /// When `window` has room for its cost after `ahead`, or `None` under a limit of 0.
    fn room_at(&self, window: &WindowRule, ahead: i64, now: Micros) -> Option<Micros> {
        let shape = &window.shape;
        if shape.limit == 0 {
            return None;
        }
        self.with_usage(window, now, |usage| {
            let amount = window.cost + ahead;
            let meter = &usage.meter;
            let room_at = meter.room_at(shape, amount.min(shape.limit), now);
            if ahead > 0 && amount > meter.remaining(shape, now).min(shape.limit) {
                return Some(room_at.max(now + 1));
            }
            Some(room_at)
        })
    }
}

impl Kept for RateState {
    fn tidy(&mut self, txn: &mut Txn, line: &mut WaitLine) {
        // The meters divide by the span and clamp to the limit.
        let is_damaged = |usage: &MeteredWindow| usage.shape.span <= 0 || usage.shape.limit < 0;
        if self.usage.iter().any(is_damaged) {
            txn.unreadable = Some(line.name.clone());
            self.usage.clear();
        }
        self.forget_past(txn.now, !line.is_empty());
    }

    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        let now = txn.now;
        let mut needed = 0;
        let mut is_first = true;
        line.wake_while(txn, |row| {
            needed += row.value.demand.weight;
            let is_due = self.gave_back || row.value.alarm <= now;
            // The first is woken even without room, so that it learns when to set its alarm.
            let goes = is_due && (is_first || (self.spare > 0 && needed <= self.spare));
            is_first = false;
            goes
        });
    }

    fn needed_until(&self) -> Micros {
        let usage = self.usage.iter().map(MeteredWindow::until);
        usage.fold(self.cool_until, Micros::max)
    }

    fn reset(&mut self, _: &mut Txn, _: &Name) {
        *self = RateState {
            gave_back: true,
            ..RateState::default()
        };
    }

    fn describe(&self, txn: &mut Txn, _: &Name, _: usize, view: &mut View) {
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
    let mut cell = Cell::<RateState>::open(txn, rule.name());
    for window in &rule.windows {
        let meter = &mut cell.kept.usage_mut(window, txn.now).meter;
        meter.settle(&window.shape, charged_at, window.cost, actual, txn.now);
        cell.kept.gave_back |= actual < window.cost;
    }
    cell.line.must_wake = cell.kept.gave_back;
    cell.close(txn);
}

pub(super) fn cool_down(txn: &mut Txn, key: &Text, length: Micros) {
    let mut cell = Cell::<RateState>::open(txn, Kind::Rate.of(key.clone()));
    cell.kept.cool_until = cell.kept.cool_until.max(txn.now + length);
    cell.close(txn);
}

/// Says whether the key was cooling down.
pub(super) fn end_cool_down(txn: &mut Txn, key: &Text) -> bool {
    let mut cell = Cell::<RateState>::open(txn, Kind::Rate.of(key.clone()));
    let was_cooling = std::mem::take(&mut cell.kept.cool_until) > txn.now;
    (cell.kept.gave_back, cell.line.must_wake) = (was_cooling, was_cooling);
    cell.close(txn);
    was_cooling
}

pub(super) type OpenRate<'a> = Loaded<'a, RateRule, RateState>;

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
        let remaining = |window: &WindowRule| {
            let read = |usage: &MeteredWindow| usage.read(&window.shape, now).remaining;
            self.cell.kept.with_usage(window, now, read)
        };
        self.rule.windows.iter().map(remaining).min().unwrap_or(0)
    }

    fn ahead_of(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Ahead {
        let mut ahead = Ahead::default();
        if self.cell.line.is_empty() {
            return ahead;
        }
        let remaining = self.least_remaining(txn.now);
        let position = self.cell.line.position(admit, txn.now);
        let is_complete = self.cell.line.walk(txn, |row| {
            if !position.is_behind(row) {
                return false;
            }
            ahead.count += 1;
            ahead.cost += row.value.demand.weight;
            ahead.until = ahead.until.max(row.value.alarm);
            ahead.cost <= remaining
        });
        if !is_complete {
            ahead.until = ahead.until.max(txn.now + 1);
        }
        ahead
    }
}

impl Open for OpenRate<'_> {
    fn taken_at(&mut self, _: &mut Txn, call: &str) -> Option<Micros> {
        let (charged, at) = self.cell.kept.last_charge.as_ref()?;
        (charged == call).then_some(*at)
    }

    fn oversize(&self) -> Option<Obstacle> {
        Some(Obstacle {
            window: Some(self.rule.windows.iter().position(WindowRule::is_oversize)?),
            ..Reason::CostOverLimit.into()
        })
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        if let Some(obstacle) = self.oversize() {
            return Err(obstacle);
        }
        let ahead = self.ahead_of(txn, admit);
        let (room_at, window) = self.last_room(ahead.cost, txn.now);
        let retry_at = room_at.map(|at| at.max(ahead.until));
        if retry_at.is_some_and(|at| at <= txn.now) {
            return Ok(());
        }
        Err(Obstacle {
            window,
            retry_at,
            look_again_at: retry_at.filter(|_| ahead.count == 0),
            ..Reason::RateLimited.into()
        })
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        for window in &self.rule.windows {
            let usage = self.cell.kept.usage_mut(window, txn.now);
            usage.charge(window, txn.now);
        }
        self.cell.kept.last_charge = Some((admit.call.clone(), txn.now));
        if !self.cell.line.is_empty() {
            self.cell.kept.spare = self.least_remaining(txn.now);
        }
    }

    fn end(&mut self, _: &mut Txn, _: &str, _: &Ending) {}

    fn demand(&mut self, _: &mut Txn, _: &AdmitStep) -> Option<Demand> {
        let windows = self.rule.windows.iter();
        let limit = windows.clone().map(|window| window.shape.limit).min()?;
        let weight = windows.map(|window| window.cost).max()?;
        Some(Demand { weight, limit })
    }

    fn room_at(&self, now: Micros) -> Option<Micros> {
        self.last_room(0, now).0
    }

    fn read_windows(&self, now: Micros, readings: &mut Vec<Reading>) {
        for window in &self.rule.windows {
            let read = |usage: &MeteredWindow| usage.read(&window.shape, now);
            readings.push(self.cell.kept.with_usage(window, now, read));
        }
    }
}
