//! The fixed window: one count for each calendar bucket.

use serde::{Deserialize, Serialize};

use super::{MAX_USAGE, Meter};
use crate::base::{Bounds, Micros};
use crate::protocol::{Shape, WindowRule};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Fixed {
    pub bounds: Bounds,
    pub used: i64,
}

impl Fixed {
    pub fn new(window: &WindowRule, now: Micros) -> Fixed {
        let span = window.shape.span;
        let bounds = window.bounds.unwrap_or_else(|| {
            let start = now - now.rem_euclid(span);
            let end = start + span;
            Bounds { start, end }
        });
        Fixed { bounds, used: 0 }
    }
}

impl Meter for Fixed {
    fn tidy(&mut self, shape: &Shape, now: Micros) {
        // A small step back must not refill the window, and a large one must not jam it.
        if now < self.bounds.start - shape.span {
            self.bounds.end = now;
        }
    }

    fn until(&self, _: &Shape) -> Micros {
        self.bounds.end
    }

    fn remaining(&self, shape: &Shape, _: Micros) -> i64 {
        shape.limit - self.used
    }

    fn room_at(&self, shape: &Shape, amount: i64, now: Micros) -> Micros {
        if self.used + amount <= shape.limit {
            return now;
        }
        self.bounds.end
    }

    fn charge(&mut self, _: &Shape, cost: i64, _: Micros) {
        self.used += cost;
    }

    fn settle(&mut self, _: &Shape, charged_at: Micros, cost: i64, actual: i64, _: Micros) {
        if self.bounds.contains(charged_at) {
            self.used = (self.used + actual - cost).clamp(0, MAX_USAGE);
        }
    }
}
