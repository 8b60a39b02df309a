//! The choices that guards, stores and verdicts all speak of.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of rule.
///
/// They are judged in the order: ordered lock or latest, once, period, rate limits, locks, semaphores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RuleKind {
    /// The paused run that a resume takes up. No guard declares one.
    Pause,
    /// An [`OrderedLock`](crate::OrderedLock).
    OrderedLock,
    /// A [`Period`](crate::Period).
    Period,
    /// A [`RateLimit`](crate::RateLimit) or a [`NamedRateLimit`](crate::NamedRateLimit).
    RateLimit,
    /// A [`Lock`](crate::Lock).
    Lock,
    /// A [`Semaphore`](crate::Semaphore).
    Semaphore,
    /// No rule, but a suspended guard that enforces none for this call.
    Guard,
    /// A [`Once`](crate::Once).
    Once,
    /// A [`Latest`](crate::Latest).
    Latest,
}

impl RuleKind {
    /// Its place in the order of judging.
    pub(crate) fn order(self) -> u8 {
        match self {
            RuleKind::Pause => 0,
            RuleKind::OrderedLock => 1,
            RuleKind::Latest => 2,
            RuleKind::Once => 3,
            RuleKind::Period => 4,
            RuleKind::RateLimit => 5,
            RuleKind::Lock => 6,
            RuleKind::Semaphore => 7,
            RuleKind::Guard => 8,
        }
    }

    /// Whether a guard may have only one.
    pub(crate) fn is_single(self) -> bool {
        self.has_tickets() || matches!(self, RuleKind::Once | RuleKind::Period)
    }

    /// Whether its calls come with a ticket.
    #[doc(hidden)]
    pub fn has_tickets(self) -> bool {
        matches!(self, RuleKind::OrderedLock | RuleKind::Latest)
    }
}

impl fmt::Display for RuleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            RuleKind::Pause => "pause",
            RuleKind::OrderedLock => "ordered lock",
            RuleKind::Period => "period",
            RuleKind::RateLimit => "rate limit",
            RuleKind::Lock => "lock",
            RuleKind::Semaphore => "semaphore",
            RuleKind::Guard => "guard",
            RuleKind::Once => "once",
            RuleKind::Latest => "latest",
        })
    }
}

/// How a rate limit's windows are metered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Algorithm {
    /// At most the limit in each calendar bucket. Twice that can pass around a boundary.
    #[default]
    Fixed,
    /// At most the limit in any span of that length. It may refuse for a 64th of the span longer.
    Sliding,
    /// Evenly spaced, apart from a [burst](crate::RateLimit::burst).
    Paced,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Algorithm::Fixed => "fixed",
            Algorithm::Sliding => "sliding",
            Algorithm::Paced => "paced",
        })
    }
}

/// What [`Call::run`](crate::Call::run) does with work whose lease is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnLost {
    /// Drop the work, and return [`Error::LeaseLost`](crate::Error::LeaseLost).
    #[default]
    Stop,
    /// Let the work finish, and report the loss with its result.
    Continue,
}
