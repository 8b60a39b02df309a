//! A clock for the tests of a host's users.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use crate::Failure;
use crate::data::{self, Instant, Length};

/// It moves only when it is told to.
pub struct ManualClock(pub(crate) tollgate::ManualClock);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Move {
    Advance(Length),
    Jump(Length),
    Set(Instant),
}

impl Default for ManualClock {
    fn default() -> ManualClock {
        ManualClock(tollgate::ManualClock::new(SystemTime::now()))
    }
}

impl ManualClock {
    /// In seconds since 1970.
    pub fn now(&self) -> f64 {
        let since = self.0.now().duration_since(UNIX_EPOCH);
        since.unwrap_or_default().as_secs_f64()
    }

    /// Carries out `{"advance": 5}`, `{"jump": "1m"}` or `{"set": 1800000000}`.
    ///
    /// It blocks until the gates have done all that is due.
    pub fn make_move(&self, request: &str) -> Result<(), Failure> {
        match data::read(request)? {
            Move::Advance(Length(by)) => self.0.advance(by),
            Move::Jump(Length(by)) => self.0.jump(by),
            Move::Set(Instant(now)) => self.0.set(now),
        }
        Ok(())
    }
}
