//! Getting one step answered: timeouts, resends, and the store's idea of the time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Core;
use crate::error::Fault;
use crate::limits::{self, MILLISECOND, Micros, SECOND, Text};
use crate::protocol::{Answer, Reply, Request, Step};
use crate::store::Pending;
use crate::{StoreError, telemetry};

/// One step, over as many sendings as it takes.
pub(crate) struct Exchange<'a> {
    core: &'a Core,
    request: Arc<Request>,
    /// A sending went unanswered, so it may have taken effect, or may yet.
    pub is_in_doubt: bool,
    /// When the latest sending left. Each one that is answered starts its leases afresh.
    pub sent_at: Micros,
}

/// Pauses that start at nothing, since one lost reply is the commonest fault, and then double.
pub(crate) struct Backoff {
    next: Micros,
    longest: Micros,
}

impl Backoff {
    pub fn up_to(longest: Micros) -> Backoff {
        Backoff { next: 0, longest }
    }

    pub fn pause(&mut self) -> Micros {
        let pause = self.next;
        self.next = (2 * pause).max(2 * MILLISECOND).min(self.longest);
        pause
    }
}

impl Core {
    pub(crate) fn exchange(&self, namespace: &Text, step: Step) -> Exchange<'_> {
        let request = Request {
            namespace: namespace.clone(),
            gate: self.id.clone(),
            step,
        };
        Exchange {
            core: self,
            request: Arc::new(request),
            is_in_doubt: false,
            sent_at: 0,
        }
    }

    /// The best guess at the store's time, for choosing buckets.
    pub(crate) fn store_time(&self) -> Micros {
        self.executor.clock.wall() + self.store_lead.load(Relaxed)
    }

    /// When a step that starts now must give up, leaving time for its error to reach the caller.
    pub(crate) fn step_deadline(&self) -> Micros {
        self.executor.now() + self.store_timeout - self.store_timeout / 20
    }

    /// Repeats `send` through transient errors. Sets `is_in_doubt` if a sending goes unanswered.
    pub(crate) async fn persist<'a, T>(
        &'a self,
        deadline: Micros,
        is_in_doubt: &mut bool,
        mut send: impl FnMut() -> Pending<'a, T>,
    ) -> Result<T, StoreError> {
        let executor = &self.executor;
        let mut backoff = Backoff::up_to(100 * MILLISECOND);
        let mut cause = None;
        loop {
            let error = match executor.before(deadline, send()).await {
                Some(Ok(value)) => return Ok(value),
                Some(Err(error)) => error,
                None => self.timed_out(cause.take()),
            };
            *is_in_doubt |= error.fault == Fault::InDoubt;
            let resend_at = executor.now() + backoff.pause();
            if !error.is_transient() || resend_at >= deadline {
                telemetry::store_error(&error);
                return Err(error);
            }
            cause = Some(error);
            executor.sleep_until(resend_at).await;
        }
    }

    fn timed_out(&self, cause: Option<StoreError>) -> StoreError {
        let message = match cause {
            Some(cause) => cause.to_string(),
            None => format!(
                "{:?} did not answer within {:?}",
                self.store.describe(),
                limits::duration(self.store_timeout)
            ),
        };
        StoreError::new(Fault::InDoubt, message)
    }
}

impl Exchange<'_> {
    /// Gives an answer or an error within the store timeout.
    pub async fn send(&mut self) -> Result<Reply, StoreError> {
        self.send_by(self.core.step_deadline()).await
    }

    /// Goes on through timeouts and errors for as long as `is_wanted` says so, or up to `deadline`.
    pub async fn insist(
        &mut self,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Reply, StoreError> {
        let executor = &self.core.executor;
        let mut backoff = Backoff::up_to(SECOND);
        loop {
            let error = match self.send_by(deadline.min(self.core.step_deadline())).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let resend_at = executor.now() + backoff.pause();
            if resend_at >= deadline || !is_wanted() {
                return Err(error);
            }
            executor.sleep_until(resend_at).await;
        }
    }

    async fn send_by(&mut self, deadline: Micros) -> Result<Reply, StoreError> {
        let core = self.core;
        loop {
            let send = || {
                self.sent_at = core.executor.now();
                telemetry::step_sent();
                core.store.step(self.request.clone())
            };
            let reply = core.persist(deadline, &mut self.is_in_doubt, send).await?;
            let lead = reply.now - core.executor.clock.wall();
            core.store_lead.store(lead, Relaxed);
            for call in &reply.wakes {
                core.wakes.wake(call);
            }
            if reply.answer != Answer::Again {
                return Ok(reply);
            }
        }
    }
}

/// For an answer that the step cannot have.
pub(crate) fn unexpected(answer: &Answer) -> StoreError {
    let message = format!("the store gave an unexpected answer: {answer:?}");
    StoreError::new(Fault::InDoubt, message)
}
