//! The units of one window of one key that a gate has charged ahead, for all of its guards.
//!
//! Units that are left stay charged until the window ends, so a fetch only tops them up. A gate
//! thus never has more than its `prefetch` unused.

use std::ops::Range;

use crate::base::Micros;
use crate::protocol::{Reading, WindowRule};

#[derive(Default)]
pub(crate) struct Shelf {
    /// Charged to the store, and not yet handed out.
    pub(super) units: i64,
    /// In fetches that have not been answered.
    pub(super) on_order: i64,
    /// What the store has counted in all, as far as the gate knows.
    used: i64,
    /// By the store's clock.
    ends_at: Micros,
    /// When the latest answer came, by the gate's steady clock.
    heard_at: Micros,
}

impl Shelf {
    pub fn is_empty(&self, store_time: Micros) -> bool {
        self.units == 0 || store_time >= self.ends_at
    }

    /// Another guard with a higher limit may have fetched more than this window allows.
    pub(super) fn has(&self, window: &WindowRule) -> bool {
        window.cost <= self.units && self.used <= window.shape.limit
    }

    /// What this gate could still have of the window, as far as it knows.
    pub(super) fn reading(&self, window: &WindowRule) -> Reading {
        let limit = window.shape.limit;
        Reading {
            remaining: (limit - self.used + self.units).clamp(0, limit),
            reset_at: self.ends_at,
        }
    }

    /// What would bring it up to `wanted` if there seems to be room, and at least what a call lacks.
    pub(super) fn needs(&self, window: &WindowRule, wanted: i64, store_time: Micros) -> i64 {
        let (units, used) = match store_time < self.ends_at {
            true => (self.units, self.used),
            false => (0, 0),
        };
        let least = (window.cost - units).max(0);
        let most = (wanted - units).min(window.shape.limit - used) - self.on_order;
        most.max(least)
    }

    /// Takes in what the store `said`, having `charged` that many units for a fetch that left at
    /// `trip.start` and was answered at `trip.end`.
    pub(super) fn restock(
        &mut self,
        window: &WindowRule,
        charged: i64,
        said: Reading,
        trip: &Range<Micros>,
    ) {
        // Fetches that were under way together may have reached the store in either order.
        let is_latest = trip.start >= self.heard_at;
        if said.reset_at == self.ends_at {
            self.units += charged;
        } else if is_latest || said.reset_at > self.ends_at {
            (self.units, self.used, self.ends_at) = (charged, 0, said.reset_at);
        } else {
            return;
        }
        // With nothing remaining, more than this caller's limit may be used.
        let used = window.shape.limit - said.remaining;
        self.used = match is_latest && said.remaining > 0 {
            true => used,
            false => used.max(self.used),
        };
        // After a reset the store no longer counts the units that were kept.
        (self.units, self.heard_at) = (self.units.min(self.used), trip.end);
    }
}
