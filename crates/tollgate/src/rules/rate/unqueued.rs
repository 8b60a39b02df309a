//! A rate key with nobody in its line, which a store in memory can charge in place.
//!
//! It only ever admits. Whatever it does not is left to the full rule, which gives the verdict.

use super::{AnyMeter, RateState};
use crate::limits::Micros;
use crate::protocol::{Reading, Window};
use crate::rules::cell::Kept;
use crate::rules::line::Totals;
use crate::rules::state::{Record, encode};

/// The readings of up to as many windows as take the short cut.
pub(crate) type Readings = [Reading; 4];

#[derive(Default)]
pub(crate) struct Unqueued(Box<RateState>);

impl Unqueued {
    pub fn decode(record: &Record) -> Option<Unqueued> {
        let (line, state): (Totals, _) = postcard::from_bytes(&record.value).ok()?;
        (line.waiting == 0).then_some(Unqueued(state))
    }

    pub fn encode(&self) -> Record {
        Record {
            value: encode(&(Totals::default(), &self.0)),
            keep_until: self.keep_until(),
        }
    }

    pub fn keep_until(&self) -> Micros {
        self.0.needed_until()
    }

    /// Charges every window, or none.
    pub fn charge(&mut self, windows: &[Window], now: Micros, to: &mut Readings) -> Option<Micros> {
        let state = &mut *self.0;
        state.forget_past(now);
        let has_room = |window: &Window| {
            let knows_bucket = window.calendar.is_none() || state.position(window).is_some();
            knows_bucket
                && window.cost <= window.shape.limit
                && state.room_at(window, 0, now) == Some(now)
        };
        if state.cool_until > now || !windows.iter().all(has_room) {
            return None;
        }
        for (index, (window, reading)) in windows.iter().zip(to).enumerate() {
            *reading = state.charge(window, now).read(&window.shape, now);
            // `charge_within` looks for them in the caller's order.
            let charged = state.position(window).unwrap_or(index);
            state.usage.swap(index, charged);
        }
        Some(now)
    }

    /// As [`Unqueued::charge`] with the time known only roughly, which is enough for fixed windows
    /// that have been charged before and are not about to end.
    #[inline]
    pub fn charge_within(
        &mut self,
        windows: &[Window],
        (earliest, latest): (Micros, Micros),
        to: &mut Readings,
    ) -> Option<Micros> {
        let state = &mut *self.0;
        if state.cool_until > earliest || state.usage.len() != windows.len() {
            return None;
        }
        for (usage, window) in state.usage.iter().zip(windows) {
            let AnyMeter::Fixed(fixed) = &usage.meter else {
                return None;
            };
            let has_room = usage.shape == window.shape
                && fixed.bounds.start <= earliest
                && latest < fixed.bounds.end
                && fixed.used + window.cost <= window.shape.limit;
            if !has_room {
                return None;
            }
        }
        for ((usage, window), reading) in state.usage.iter_mut().zip(windows).zip(to) {
            if let AnyMeter::Fixed(fixed) = &mut usage.meter {
                fixed.used += window.cost;
                reading.remaining = window.shape.limit - fixed.used;
                reading.reset_at = fixed.bounds.end;
            }
        }
        Some(earliest)
    }
}
