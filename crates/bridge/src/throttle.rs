//! The library's throttle, with a host's times and failures.

use std::time::SystemTime;

use tollgate::Slot;

use crate::Failure;
use crate::data::Instant;

/// Each `at` is in seconds since 1970, and is now if it is absent.
#[derive(Default)]
pub struct Throttle(tollgate::Throttle);

fn time(at: Option<f64>) -> Result<SystemTime, Failure> {
    let at = at.map(Instant::at).transpose();
    let at = at.map_err(|why| Failure::invalid(format_args!("at: {why}")))?;
    Ok(at.map_or_else(SystemTime::now, |Instant(at)| at))
}

impl Throttle {
    /// Takes a slot if fewer than `limit` are in flight.
    pub fn slot(&self, limit: Option<usize>) -> Result<Slot, Failure> {
        let slot = self.0.try_slot(limit);
        slot.map_err(|full| Failure::Throttled(full.into()))
    }

    /// How many slots are taken.
    pub fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    /// Charges one to `actor`, unless it has used up `budget` in that minute.
    pub fn charge(&self, actor: &str, budget: u64, at: Option<f64>) -> Result<bool, Failure> {
        Ok(self.0.charge_at(actor, budget, time(at)?))
    }

    /// What `actor` has been charged in that minute.
    pub fn charged_to(&self, actor: &str, at: Option<f64>) -> Result<u64, Failure> {
        Ok(self.0.charged_to_at(actor, time(at)?))
    }

    /// Takes a slot and then charges `actor`. A refused call holds and is charged nothing.
    pub fn admit(
        &self,
        limit: Option<usize>,
        actor: &str,
        budget: u64,
        at: Option<f64>,
    ) -> Result<Slot, Failure> {
        let slot = self.0.admit_at(limit, actor, budget, time(at)?);
        slot.map_err(Failure::Throttled)
    }
}
