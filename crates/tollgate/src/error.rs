//! Why work did not run, or did not finish.

use std::convert::Infallible;
use std::fmt;

use crate::{Finish, Objection};

/// Everything that can keep a call from giving its work's value.
///
/// `E` is the work's own error, which only [`Call::run`](crate::Call::run) can give.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Error<E = Infallible> {
    /// Not now. The call may pass later.
    Refused(Objection),
    /// The call can never pass, and waiting does not help.
    Rejected(Objection),
    /// The store gave no verdict, so the work did not run.
    Store(StoreError),
    /// The hold on the rules ended before the work did.
    LeaseLost(LeaseLost),
    /// The call was malformed, and nothing was taken.
    Invalid(InvalidInput),
    /// A [detached](crate::Call::detach) permit has ended, so its request cannot be admitted
    /// again, nor can it end in another way.
    #[doc(hidden)]
    AlreadyEnded,
    /// The work ran and returned an error.
    #[non_exhaustive]
    Work {
        /// What the work returned.
        error: E,
        /// Whether the store learned of it.
        finish: Finish,
    },
}

impl<E> Error<E> {
    /// The rule's objection, for a refusal or a rejection.
    pub fn objection(&self) -> Option<&Objection> {
        match self {
            Error::Refused(objection) | Error::Rejected(objection) => Some(objection),
            _ => None,
        }
    }

    /// Converts the work's error, and leaves the others as they are.
    pub fn map_work<F>(self, convert: impl FnOnce(E) -> F) -> Error<F> {
        match self {
            Error::Refused(objection) => Error::Refused(objection),
            Error::Rejected(objection) => Error::Rejected(objection),
            Error::Store(error) => Error::Store(error),
            Error::LeaseLost(loss) => Error::LeaseLost(loss),
            Error::Invalid(error) => Error::Invalid(error),
            Error::AlreadyEnded => Error::AlreadyEnded,
            Error::Work { error, finish } => Error::Work {
                error: convert(error),
                finish,
            },
        }
    }
}

impl Error {
    pub(crate) fn widen<E>(self) -> Error<E> {
        self.map_work(|never| match never {})
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Refused(objection) => write!(f, "refused: {objection}"),
            Error::Rejected(objection) => write!(f, "rejected: {objection}"),
            Error::Store(error) => write!(f, "store error: {error}"),
            Error::LeaseLost(loss) => write!(f, "lease lost: {loss}"),
            Error::Invalid(error) => error.fmt(f),
            Error::AlreadyEnded => f.write_str("this request's permit has already ended"),
            Error::Work { error, .. } => error.fmt(f),
        }
    }
}

// The bound admits work that fails with a `String` or a boxed error.
impl<E: fmt::Display + fmt::Debug> std::error::Error for Error<E> {}

impl<E> From<StoreError> for Error<E> {
    fn from(error: StoreError) -> Self {
        Error::Store(error)
    }
}

impl<E> From<InvalidInput> for Error<E> {
    fn from(error: InvalidInput) -> Self {
        Error::Invalid(error)
    }
}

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
}
