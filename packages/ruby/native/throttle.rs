//! The process-local throttle.

use std::cell::Cell;

use magnus::{Error, RModule};
use tollgate_bridge as bridge;

use crate::convert::checked;
use crate::{define_class, define_functions};

#[magnus::wrap(class = "Tollgate::Native::Throttle", free_immediately)]
struct Throttle(bridge::Throttle);

fn throttle() -> Throttle {
    Throttle(bridge::Throttle::default())
}

impl Throttle {
    /// Gives nil for a refusal, which `with_capacity` does not raise.
    fn slot(&self, limit: Option<usize>) -> Option<Slot> {
        self.0.slot(limit).ok().map(Slot::from)
    }

    fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    fn charge(&self, actor: String, budget: u64, at: Option<f64>) -> Result<bool, Error> {
        checked(|| self.0.charge(&actor, budget, at))
    }

    fn charged_to(&self, actor: String, at: Option<f64>) -> Result<u64, Error> {
        checked(|| self.0.charged_to(&actor, at))
    }

    fn admit(
        &self,
        limit: Option<usize>,
        actor: String,
        budget: u64,
        at: Option<f64>,
    ) -> Result<Slot, Error> {
        checked(|| self.0.admit(limit, &actor, budget, at)).map(Slot::from)
    }
}

#[magnus::wrap(class = "Tollgate::Native::Slot", free_immediately)]
struct Slot(Cell<Option<bridge::Slot>>);

impl From<bridge::Slot> for Slot {
    fn from(slot: bridge::Slot) -> Slot {
        Slot(Cell::new(Some(slot)))
    }
}

impl Slot {
    fn release(&self) {
        self.0.take();
    }
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Throttle { slot / 1, in_flight / 0, charge / 3, charged_to / 2, admit / 4 });
    define_class!(native, Slot { release / 0 });
    define_functions!(native, { throttle / 0 });
    Ok(())
}
