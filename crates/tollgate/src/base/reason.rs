//! Why a rule objects.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($(#[$doc:meta])* $reason:ident = $name:literal, $class:ident;)*) => {
        /// Why a call was skipped, refused or rejected.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $reason,)*
        }

        impl Reason {
            /// The name used in JSON, logs and metrics, such as `lock_held`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Reason::$reason => $name,)*
                }
            }

            pub(crate) fn class(self) -> ReasonClass {
                match self {
                    $(Reason::$reason => ReasonClass::$class,)*
                }
            }

            pub(crate) fn is_refusal(self) -> bool {
                self.class() == ReasonClass::Refusal
            }
        }
    };
}

reasons! {
    /// Skipped: the period's bucket has had its success.
    PeriodDone = "period_done", Skip;
    /// Skipped: the ticket has already ended without failing.
    TicketDone = "ticket_done", Skip;
    /// Skipped: the paused run has been resumed and has ended.
    AlreadyResumed = "already_resumed", Skip;
    /// Skipped: an earlier ticket of a strict line failed.
    OrderedLockChainFailed = "ordered_lock_chain_failed", Skip;
    /// Refused: the lock is held, or earlier callers wait for it.
    LockHeld = "lock_held", Refusal;
    /// Refused: the semaphore has no room.
    SemaphoreFull = "semaphore_full", Refusal;
    /// Refused: a window has no room, or the key is cooling down.
    RateLimited = "rate_limited", Refusal;
    /// Refused: another run has claimed the period's bucket.
    PeriodRunning = "period_running", Refusal;
    /// Refused: an earlier ticket has not ended.
    NotYourTurn = "not_your_turn", Refusal;
    /// Refused: another delivery of the ticket is running.
    TicketRunning = "ticket_running", Refusal;
    /// Refused: a paused run holds the bucket or ticket, or is being resumed by another caller.
    Paused = "paused", Refusal;
    /// Rejected: a cost or weight is above its limit.
    CostOverLimit = "cost_over_limit", Rejection;
    /// Rejected: the ticket was passed over or forgotten, with no record that its work ran.
    TicketExpired = "ticket_expired", Rejection;
    /// Rejected: the ticket has already failed.
    TicketFailed = "ticket_failed", Rejection;
    /// Rejected: the pause has outlived its `max`.
    PauseExpired = "pause_expired", Rejection;
    /// Refused: an operator has suspended one of the call's keys, or its guard.
    Suspended = "suspended", Refusal;
    /// Skipped: the key has had its success within `retain`.
    OnceDone = "once_done", Skip;
    /// Refused: another run has claimed the key.
    OnceRunning = "once_running", Refusal;
    /// Rejected: the key's running or stored fingerprint is another than the call's.
    FingerprintMismatch = "fingerprint_mismatch", Rejection;
    /// Skipped: the key has a newer request.
    Superseded = "superseded", Skip;
    /// Refused: another request of the key is running.
    LatestRunning = "latest_running", Refusal;
    /// Refused: the request must wait for its `debounce`.
    Debouncing = "debouncing", Refusal;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReasonClass {
    Skip,
    Refusal,
    Rejection,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
