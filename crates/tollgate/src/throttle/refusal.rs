//! Why a throttle refused.

use std::time::Duration;

use thiserror::Error;

/// This process already has as much work in flight as the limit allows.
///
/// It says nothing about the work's target, so never cache it as the target's failure.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("no slot is free (the limit is {limit} at once)")]
pub struct CapacityExceeded {
    pub(super) limit: usize,
}

impl CapacityExceeded {
    /// The limit that the call gave.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

/// The actor has used up its budget for this minute.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the budget of {budget} a minute is used up")]
pub struct BudgetExceeded {
    pub(super) budget: u64,
    pub(super) retry_after: Option<Duration>,
}

impl BudgetExceeded {
    /// The budget that the call gave.
    pub fn budget(&self) -> u64 {
        self.budget
    }

    /// The time until the window ends, never zero. `None` for a budget of 0, which never refills.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

/// Which bound refused [`Throttle::admit`](super::Throttle::admit).
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Throttled {
    /// No slot was free. Over HTTP this is a 503.
    #[error(transparent)]
    Capacity(#[from] CapacityExceeded),
    /// The actor's budget is used up. Over HTTP this is a 429.
    #[error(transparent)]
    Budget(#[from] BudgetExceeded),
}

impl Throttled {
    /// How long the refusal lasts, where that is known. A slot may be freed at any moment.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Capacity(_) => None,
            Self::Budget(exceeded) => exceeded.retry_after(),
        }
    }
}
