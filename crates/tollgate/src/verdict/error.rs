//! Why work did not run, or did not finish.

use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use super::{Finish, Objection};
use crate::base::{InvalidInput, LeaseLost, StoreError};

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

    /// How long until a rate limit that refused the call has room. See [`Objection::retry_after`].
    pub fn retry_after(&self) -> Option<Duration> {
        self.objection()?.retry_after()
    }

    /// Takes the work's own error out, or else gives the gate's.
    pub fn into_work_error(self) -> Result<E, Error> {
        match self {
            Error::Work { error, .. } => Ok(error),
            other => Err(other.map_work(|_| unreachable!("it is not the work's"))),
        }
    }

    /// Makes one error of the work's and the gate's, such as a boxed one or your own.
    ///
    /// Unlike `?` alone, this keeps the work's error whole, with its type and its causes.
    pub fn flatten<F: From<E> + From<Error>>(self) -> F {
        self.into_work_error().map_or_else(F::from, F::from)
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
    /// The same error, for a function that also gives the errors of some work.
    pub fn widen<E>(self) -> Error<E> {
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
