//! Issuing a ticket and pushing its job, as one act.

use std::time::Duration;

use futures_util::FutureExt;
use tollgate::{Gate, Ticket};

use crate::engine::{BoxError, Dispatcher, Envelope};

/// Why a job was not enqueued.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnqueueError {
    /// The job cannot be enqueued as it is. No ticket was issued.
    #[error("{0}")]
    Invalid(BoxError),
    /// The gate gave no ticket, so nothing was pushed.
    #[error("the job got no ticket: {0}")]
    Gate(tollgate::Error),
    /// The push failed. A ticket that was issued for it is cancelled, so if the job did reach the
    /// queue it will be skipped.
    #[error("the job was not pushed: {0}")]
    Push(BoxError),
    /// The push failed, and its ticket could not be cancelled. The job may have arrived and run.
    /// If it has not, push it again with this ticket, or cancel the ticket.
    #[error("the push failed, and its ticket {ticket} could not be cancelled: {error}")]
    #[non_exhaustive]
    InDoubt {
        /// The job's ticket.
        ticket: Ticket,
        /// Why the push failed.
        error: BoxError,
    },
}

/// A ticket whose job has not been pushed. Dropped, it is cancelled so as not to block its line.
struct Unpushed<'a> {
    gate: &'a Gate,
    ticket: Option<&'a Ticket>,
}

impl Drop for Unpushed<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            // Once polled, a cancellation goes ahead on the gate's thread.
            self.gate.cancel(ticket).now_or_never();
        }
    }
}

impl<I: Sync> Dispatcher<I> {
    /// Issues a ticket if the guard has an ordered lock or a latest, and has `push` enqueue the job
    /// with it. `delay` is how long the engine will hold the job back.
    ///
    /// If the push fails, or this is cancelled, the ticket is cancelled.
    pub async fn enqueue<F>(
        &self,
        input: &I,
        delay: Duration,
        push: impl FnOnce(Envelope) -> F,
    ) -> Result<Option<Ticket>, EnqueueError>
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        if !self.has_tickets() {
            let pushed = push(Envelope::default()).await;
            return pushed.map(|()| None).map_err(EnqueueError::Push);
        }
        let ticket = self.gate.issue(&self.guard, input).await;
        let ticket = ticket.map_err(EnqueueError::Gate)?;
        let mut unpushed = Unpushed {
            gate: &self.gate,
            ticket: Some(&ticket),
        };
        if !delay.is_zero() {
            let snoozed = self.gate.snooze(&ticket, delay).await;
            snoozed.map_err(EnqueueError::Gate)?;
        }
        let pushed = push(Envelope::with_ticket(&ticket)).await;
        unpushed.ticket = None;
        drop(unpushed);

        let Err(error) = pushed else {
            return Ok(Some(ticket));
        };
        match self.gate.cancel(&ticket).await {
            Ok(true) => Err(EnqueueError::Push(error)),
            Ok(false) | Err(_) => Err(EnqueueError::InDoubt { ticket, error }),
        }
    }
}
