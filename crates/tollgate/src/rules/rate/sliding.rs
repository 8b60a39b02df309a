//! The sliding window: no span of its length holds more than the limit.
//!
//! Charges within the same 64th of the span are lumped together under the time of the latest. So
//! memory is bounded, and a charge counts for too long rather than too short, by a 64th at most.

use serde::{Deserialize, Serialize};

use super::{MAX_USAGE, Meter};
use crate::base::Micros;
use crate::protocol::Shape;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Lump {
    at: Micros,
    amount: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Sliding {
    /// Oldest first, and one to a slice.
    lumps: Vec<Lump>,
}

fn slice_of(shape: &Shape, instant: Micros) -> i64 {
    instant.div_euclid(shape.span / 64)
}

impl Sliding {
    fn used(&self) -> i64 {
        self.lumps.iter().map(|lump| lump.amount).sum()
    }

    fn add(&mut self, shape: &Shape, at: Micros, amount: i64) {
        let slice = slice_of(shape, at);
        let place = self
            .lumps
            .binary_search_by_key(&slice, |lump| slice_of(shape, lump.at));
        match place {
            Ok(index) => {
                let lump = &mut self.lumps[index];
                lump.at = lump.at.max(at);
                lump.amount = (lump.amount + amount).max(0);
            }
            Err(index) if amount > 0 => self.lumps.insert(index, Lump { at, amount }),
            Err(_) => {}
        }
    }
}

impl Meter for Sliding {
    fn tidy(&mut self, shape: &Shape, now: Micros) {
        // Charges from far in the future are those of a clock that has since stepped back.
        self.lumps
            .retain(|lump| now < lump.at + shape.span && lump.at <= now + shape.span);
    }

    fn until(&self, shape: &Shape) -> Micros {
        self.lumps.last().map_or(0, |lump| lump.at + shape.span)
    }

    fn remaining(&self, shape: &Shape, _: Micros) -> i64 {
        shape.limit - self.used()
    }

    fn room_at(&self, shape: &Shape, amount: i64, now: Micros) -> Micros {
        let mut excess = self.used() + amount - shape.limit;
        let mut room_at = now;
        for lump in &self.lumps {
            if excess <= 0 {
                break;
            }
            excess -= lump.amount;
            room_at = lump.at + shape.span;
        }
        room_at
    }

    fn charge(&mut self, shape: &Shape, cost: i64, now: Micros) {
        if cost > 0 {
            self.add(shape, now, cost);
        }
    }

    fn settle(&mut self, shape: &Shape, charged_at: Micros, cost: i64, actual: i64, now: Micros) {
        if now < charged_at + shape.span {
            let change = (actual - cost).min(MAX_USAGE - self.used());
            self.add(shape, charged_at, change);
        }
    }
}
