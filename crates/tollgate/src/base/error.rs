//! The failures that any layer can meet.

/// A key, limit, guard, ticket or URL that cannot be used. Its message names the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct InvalidInput {
    message: String,
}

impl InvalidInput {
    pub(crate) fn new(message: impl Into<String>) -> InvalidInput {
        InvalidInput {
            message: message.into(),
        }
    }
}

/// An [`InvalidInput`] with a message as `format!` makes it.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::base::InvalidInput::new(format!($($message)*)) };
}
pub(crate) use invalid;

/// The store did not answer, or cannot be used. Its message never holds a password.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    pub(crate) fault: Fault,
}

/// What a store error means for the step that met it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The step did not take effect, and may work if sent again.
    Unavailable,
    /// As `Unavailable`, because others have all of the store's connections, or the key's lock.
    #[cfg_attr(not(any(feature = "postgres", feature = "redis")), allow(dead_code))]
    Crowded,
    /// The step was not sent, because the store could not have answered it in time.
    Shed,
    /// The step may or may not have taken effect, and may work if sent again.
    InDoubt,
    /// The step did not take effect, and will not until somebody mends the cause.
    Unusable,
}

impl StoreError {
    pub(crate) fn new(fault: Fault, message: impl Into<String>) -> StoreError {
        StoreError {
            message: message.into(),
            fault,
        }
    }

    /// Whether the cause may pass by itself, as an outage does and a wrong password does not.
    pub fn is_transient(&self) -> bool {
        self.fault != Fault::Unusable
    }
}

/// Why a holder can no longer count on its lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LeaseLost {
    /// It was not renewed in time, or was not to be renewed.
    #[error("the lease ran out")]
    Expired,
    /// An operator released it, or the store no longer has it.
    #[error("the store no longer holds the lease for this run")]
    Revoked,
    /// The work ran for longer than its guard's `max_hold`.
    #[error("the work ran for longer than max_hold")]
    MaxHold,
    /// The permit came through a fork. It stays the parent's, and does nothing in the child.
    #[error("the permit belongs to the process that forked this one")]
    Forked,
    /// A newer request has come, under [`stop_older`](crate::Latest::stop_older).
    #[error("it was superseded by a newer request")]
    Superseded,
}
