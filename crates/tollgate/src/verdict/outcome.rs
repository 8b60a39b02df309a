//! What comes of a check, and of a run.

use super::{Error, Objection, Window};
use crate::base::{LeaseLost, StoreError};

/// How a call's admission ended: with a permit, with a rule's objection, or with neither.
pub(crate) type Decision<P> = Result<Result<P, Objection>, Error>;

/// What [`Call::check`](crate::Call::check) found. There will never be a fifth kind.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "a check gives a refusal as a verdict, not as an error"]
pub enum Verdict {
    /// The call would be admitted. These are its windows, with nothing charged.
    Admitted(Vec<Window>),
    /// The work is not to be run, which counts as success.
    Skipped(Objection),
    /// Not now.
    Refused(Objection),
    /// Never.
    Rejected(Objection),
}

/// What [`Call::run`](crate::Call::run) gives when nothing went wrong.
#[derive(Debug, Clone)]
pub enum Outcome<T> {
    /// The work ran and succeeded.
    Done(Done<T>),
    /// The work was not to be run, which counts as success.
    Skipped(Objection),
}

impl<T> Outcome<T> {
    /// The work's value, unless it was skipped. Locks and limits never skip it.
    pub fn into_value(self) -> Option<T> {
        match self {
            Outcome::Done(done) => Some(done.value),
            Outcome::Skipped(_) => None,
        }
    }
}

/// The value of work that succeeded, and whether the store learned of it.
#[derive(Debug, Clone)]
pub struct Done<T> {
    pub(crate) value: T,
    pub(crate) finish: Finish,
}

impl<T> Done<T> {
    /// What the work returned.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// What the work returned.
    pub fn into_value(self) -> T {
        self.value
    }

    /// How the permit's end went.
    pub fn finish(&self) -> &Finish {
        &self.finish
    }
}

/// How the end of a permit went.
#[derive(Debug, Clone)]
pub struct Finish {
    pub(crate) store_error: Option<StoreError>,
    pub(crate) lease_lost: Option<LeaseLost>,
}

impl Finish {
    pub(crate) const CLEAN: Finish = Finish::new(None, None);

    pub(crate) const fn new(
        lease_lost: Option<LeaseLost>,
        store_error: Option<StoreError>,
    ) -> Finish {
        Finish {
            store_error,
            lease_lost,
        }
    }

    /// The first thing that went wrong, for an ending that is of no use unless it went well.
    pub(crate) fn require_clean(self) -> Result<(), Error> {
        match (self.lease_lost, self.store_error) {
            (Some(loss), _) => Err(Error::LeaseLost(loss)),
            (None, Some(error)) => Err(Error::Store(error)),
            (None, None) => Ok(()),
        }
    }

    /// Whether the store confirmed the end. If not, the period or ticket may run again.
    pub fn is_recorded(&self) -> bool {
        self.store_error.is_none()
    }

    /// Why the end was not confirmed.
    pub fn store_error(&self) -> Option<&StoreError> {
        self.store_error.as_ref()
    }

    /// Set if the hold ended before the work did, so that another run may have overlapped it.
    pub fn lease_lost(&self) -> Option<LeaseLost> {
        self.lease_lost
    }
}
