//! Permits that live in a token rather than in a process, and requests that are safe to repeat.
//!
//! They serve `tollgate serve`, and are not part of the supported API.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::admission::Admitted;
use crate::base::{InvalidInput, LeaseLost, limits};
use crate::protocol::{Answer, Ending, Granted};
use crate::telemetry;
use crate::token::{Paused, printed_as_token};
use crate::verdict::Error;

/// The right to run, from [`Call::detach`](crate::Call::detach).
///
/// Nothing renews it and dropping it frees nothing. Its [token](DetachedPermit::token) does both,
/// in any process.
#[derive(Debug, Clone)]
#[must_use = "its leases stay taken until they are ended or expire"]
pub struct DetachedPermit {
    token: PermitToken,
    admitted: Admitted,
}

impl DetachedPermit {
    pub(super) fn new(admitted: Admitted) -> DetachedPermit {
        let token = PermitToken(admitted.granted.clone());
        DetachedPermit { token, admitted }
    }

    /// What renews, settles and ends the permit.
    pub fn token(&self) -> &PermitToken {
        &self.token
    }

    /// For how long the hold lasts unless it is renewed, or `None` if the permit holds no lease.
    ///
    /// It counts from the store's answer. After a wait the caller cannot know when that was, so
    /// it should [renew](PermitToken::renew) at once, and count from the sending of that.
    pub fn ttl(&self) -> Option<Duration> {
        let time_left = self.token.0.time_left(self.admitted.answered_at);
        time_left.map(limits::duration)
    }
}

impl std::ops::Deref for DetachedPermit {
    type Target = Admitted;

    fn deref(&self) -> &Admitted {
        &self.admitted
    }
}

/// Stands for a [`DetachedPermit`], and prints and serializes as one string.
///
/// Any gate on the same store and namespace can act on it. Each action is safe to repeat within
/// five minutes, so repeat it after a store error. The first ending counts, and another kind gets
/// [`Error::AlreadyEnded`]. An action that is cancelled may still take effect.
///
/// It is not signed. Whoever can write one can end others' leases, mark periods and refund quota,
/// so sign it before it goes to a party that you would not trust with the store.
#[derive(Debug, Clone)]
pub struct PermitToken(Arc<Granted>);

printed_as_token!(PermitToken(Granted));

impl PermitToken {
    /// The name of the permit's guard.
    pub fn guard(&self) -> &str {
        &self.0.plan.guard
    }

    /// Extends the leases, and says for how long the hold now lasts, counted from this call.
    ///
    /// Renew after a third of that, and stop the work if five sixths pass without a renewal or if
    /// this gives [`Error::LeaseLost`]. Stopped work ends with a retry. `None` means that the permit holds no lease.
    pub async fn renew(&self, gate: &Gate) -> Result<Option<Duration>, Error> {
        let time_left = self.renew_leases(gate).await?;
        if self.0.has_side_steps() {
            drop(gate.scope.here().renew_side_steps(&self.0));
        }
        Ok(time_left)
    }

    async fn renew_leases(&self, gate: &Gate) -> Result<Option<Duration>, Error> {
        if !self.0.has_lease() {
            return Ok(None);
        }
        let reply = gate.ask(self.0.renewal(false)).await?;
        if reply.answer != Answer::Found(true) {
            let cause = self.0.cause_of_loss(&reply);
            telemetry::lease_lost(self.guard(), cause);
            return Err(Error::LeaseLost(cause));
        }
        Ok(self.0.time_left(reply.now).map(limits::duration))
    }

    /// As [`Context::settle`](crate::Context::settle). The store remembers a correction for five
    /// minutes, and one that is sent after that counts again.
    pub async fn settle(&self, gate: &Gate, key: &str, actual: u64) -> Result<(), Error> {
        let actual = self.0.check_settlement(key, actual)?;
        Ok(gate.scope.here().settle(&self.0, key, actual).await?)
    }

    /// As [`Context::set_exit_code`](crate::Context::set_exit_code), for an ending of this value.
    pub fn set_exit_code(&self, code: i32) {
        self.0.set_exit_code(code);
    }

    /// As [`Context::set_note`](crate::Context::set_note), for an ending of this value.
    pub fn set_note(&self, note: &str) -> Result<(), InvalidInput> {
        self.0.set_note(note)
    }

    /// As [`Context::set_result`](crate::Context::set_result), for an ending of this value.
    pub fn set_result(&self, result: &[u8]) {
        self.0.set_result(result);
    }

    /// As [`Permit::succeed`](crate::Permit::succeed). Gives the loss, if the hold had ended early.
    pub async fn succeed(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Success).await
    }

    /// As [`Permit::fail`](crate::Permit::fail). Gives the loss, if the hold had ended early.
    pub async fn fail(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Failure).await
    }

    /// Ends for another attempt, which needs a new request id. Gives the loss, if there was one.
    pub async fn retry(&self, gate: &Gate) -> Result<Option<LeaseLost>, Error> {
        self.end(gate, Ending::Retry).await
    }

    /// As [`Permit::pause`](crate::Permit::pause). A repeat gives the same paused run.
    pub async fn pause(&self, gate: &Gate, max: Duration) -> Result<Paused, Error> {
        let (ending, resume) = self.0.pause(max)?;
        match self.end(gate, ending).await? {
            Some(cause) => Err(Error::LeaseLost(cause)),
            None => Ok(Paused(Box::new(resume))),
        }
    }

    async fn end(&self, gate: &Gate, ending: Ending) -> Result<Option<LeaseLost>, Error> {
        let finish = gate.scope.here().finish(&self.0, None, ending);
        let finish = finish.await.ok_or(Error::AlreadyEnded)?;
        match finish.store_error {
            Some(error) => Err(error.into()),
            None => Ok(finish.lease_lost),
        }
    }
}
