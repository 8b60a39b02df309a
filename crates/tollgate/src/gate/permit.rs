//! The right to run, and how it ends.

use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Context;
use super::short_cut::RateCall;
use crate::base::debug_fields;
use crate::protocol::Ending;
use crate::token::Paused;
use crate::verdict::{Done, Error, Finish, Outcome};

/// The right to run, from [`Call::acquire`](crate::Call::acquire). It has a [`Context`]'s methods.
///
/// Its leases are renewed for as long as it lives. Dropping it counts as a retry, so end it with
/// [`succeed`](Permit::succeed) to mark a period or advance a line.
///
/// If the store is down, each ending tries until the lease would have expired. An ending that is
/// never polled only drops the permit.
#[must_use = "dropping a permit frees it at once"]
pub struct Permit {
    held: Held,
    has_ended: bool,
}

pub(super) enum Held {
    Context(Context),
    Rate(Box<RateCall>),
}

impl Permit {
    #[inline]
    pub(super) fn new(held: Held) -> Permit {
        let has_ended = false;
        Permit { held, has_ended }
    }

    /// A handle to lend to the work.
    pub fn context(&self) -> Context {
        Context::clone(self)
    }

    /// Ends in success: the period or once is marked done and the line advances.
    ///
    /// If cancelled, it still takes effect.
    pub async fn succeed(self) -> Finish {
        self.finish(Ending::Success).await
    }

    /// Ends in failure: the period stays open, and the line advances with its chain failed, or
    /// under [`halt`](crate::OrderedLock::halt) stops at this ticket.
    ///
    /// After a lost lease it counts as a retry. If cancelled, it still takes effect.
    pub async fn fail(self) -> Finish {
        self.finish(Ending::Failure).await
    }

    /// Ends for another attempt: the period stays open and the ticket keeps its turn.
    ///
    /// If cancelled, it still takes effect.
    pub async fn retry(self) -> Finish {
        self.finish(Ending::Retry).await
    }

    /// As [`Permit::succeed`], without waiting for the store, as in a `Drop`.
    ///
    /// [`Gate::close`](crate::Gate::close) waits for it.
    pub fn succeed_in_background(mut self) {
        drop(self.end(Ending::Success));
    }

    /// As [`Permit::fail`], without waiting for the store. For a retry, just drop the permit.
    pub fn fail_in_background(mut self) {
        drop(self.end(Ending::Failure));
    }

    /// Frees the locks and slots, and keeps the bucket and the ticket's turn for up to `max`.
    ///
    /// If it is cancelled or meets a store error, the run may stay paused until `max` with no way
    /// to resume it. Any other error counts as a retry.
    pub async fn pause(self, max: Duration) -> Result<Paused, Error> {
        let (ending, resume) = self.0.admitted.granted.pause(max)?;
        self.finish(ending).await.require_clean()?;
        Ok(Paused(Box::new(resume)))
    }

    async fn finish(mut self, ending: Ending) -> Finish {
        let Some(finish) = self.end(ending) else {
            return Finish::CLEAN;
        };
        finish.await.unwrap_or(Finish::CLEAN)
    }

    /// Ends the permit at once, unless it has ended. The future only waits for the store's word.
    #[inline]
    fn end(&mut self, ending: Ending) -> Option<impl Future<Output = Option<Finish>> + use<>> {
        let is_needed =
            matches!(self.held, Held::Context(_)) || matches!(ending, Ending::Pause { .. });
        if std::mem::replace(&mut self.has_ended, true) || !is_needed {
            return None;
        }
        let (holding, granted) = (&self.0, &self.0.admitted.granted);
        Some(holding.scope.finish(granted, Some(holding), ending))
    }

    /// Ends as the work's result says.
    pub(super) async fn conclude<T, E>(self, result: Result<T, E>) -> Result<Outcome<T>, Error<E>> {
        let ending = match &result {
            Ok(_) => Ending::Success,
            Err(_) if self.0.wants_retry.load(SeqCst) => Ending::Retry,
            Err(_) => Ending::Failure,
        };
        let finish = self.finish(ending).await;
        match result {
            Ok(value) => Ok(Outcome::Done(Done { value, finish })),
            Err(error) => Err(Error::Work { error, finish }),
        }
    }
}

impl Deref for Permit {
    type Target = Context;

    fn deref(&self) -> &Context {
        match &self.held {
            Held::Context(context) => context,
            Held::Rate(call) => call.context(),
        }
    }
}

debug_fields! { Permit, |it| context = **it }

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        drop(self.end(Ending::Retry));
    }
}
