//! The ticket that a call issues for itself, when it has no queue to go back to.
//!
//! Nobody else has that ticket. So unless the store has ended it, or a paused run has taken it
//! over, it is *stray* and is cancelled: it would otherwise hold up its line until it went silent.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{process, thread};

use tollgate::{Admission, Call, Error, Gate, Guard, Inputs, Ticket};

use crate::bell::thread_waker;
use crate::exit;

/// The store refuses to cancel a ticket until it has heard that its lease is given back.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

type Cancelling = Pin<Box<dyn Future<Output = Result<bool, Error>> + Send>>;

/// Dropping it cancels a stray ticket in the background.
pub(crate) struct OwnTicket {
    gate: Gate,
    guard: Guard<Inputs>,
    inputs: Inputs,
    ticket: Option<Ticket>,
    pub is_stray: bool,
    /// A forked child's copy must leave the parent's ticket alone.
    process: u32,
}

impl OwnTicket {
    pub fn new(gate: &Gate, guard: &Guard<Inputs>, inputs: &Inputs) -> OwnTicket {
        OwnTicket {
            gate: gate.clone(),
            guard: guard.clone(),
            inputs: inputs.clone(),
            ticket: None,
            is_stray: true,
            process: process::id(),
        }
    }

    /// Issues the ticket, and makes `call` with it.
    pub async fn acquire(&mut self, call: Call) -> Result<Admission, Error> {
        let ticket = self.gate.issue(&self.guard, &self.inputs).await?;
        let admission = call.ticket(self.ticket.insert(ticket)).acquire().await;
        match &admission {
            Ok(Admission::Admitted(_)) => {}
            Ok(Admission::Skipped(_)) | Err(Error::Rejected(_)) => self.is_stray = false,
            Err(_) => self.cancel_if_stray().await,
        }
        admission
    }

    /// One that is still running is left for the drop.
    pub async fn cancel_if_stray(&mut self) {
        if let (true, Some(ticket)) = (self.is_stray, &self.ticket) {
            match self.gate.cancel(ticket).await {
                Err(Error::Refused(_)) => return,
                result => warn_unless_cancelled(ticket, result),
            }
            self.is_stray = false;
        }
    }
}

impl Drop for OwnTicket {
    fn drop(&mut self) {
        let is_stray = self.is_stray && self.process == process::id();
        let Some(ticket) = self.ticket.take().filter(|_| is_stray) else {
            return;
        };
        // Begun here, so that it is ahead of the caller's next call.
        let mut first = cancelling(&self.gate, &ticket);
        match first.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(_)) => return,
            Poll::Ready(Err(_)) => first = cancelling(&self.gate, &ticket),
            Poll::Pending => {}
        }
        let gate = self.gate.clone();
        exit::in_background(move || insist(&gate, &ticket, first));
    }
}

fn cancelling(gate: &Gate, ticket: &Ticket) -> Cancelling {
    let (gate, ticket) = (gate.clone(), ticket.clone());
    Box::pin(async move { gate.cancel(&ticket).await })
}

fn insist(gate: &Gate, ticket: &Ticket, mut attempt: Cancelling) {
    let (deadline, waker) = (Instant::now() + PATIENCE, thread_waker());
    loop {
        match attempt.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Pending => thread::park(),
            Poll::Ready(Err(Error::Refused(_))) if Instant::now() < deadline => {
                thread::sleep(PAUSE);
                attempt = cancelling(gate, ticket);
            }
            Poll::Ready(result) => return warn_unless_cancelled(ticket, result),
        }
    }
}

fn warn_unless_cancelled(ticket: &Ticket, result: Result<bool, Error>) {
    if let Err(error) = result {
        tracing::warn!(%ticket, %error, "the ticket was not cancelled, and will go silent");
    }
}
