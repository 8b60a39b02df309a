//! The ticket that a call issues for itself, when it has no queue to go back to.
//!
//! Nobody else has that ticket. So unless the store has ended it, or a paused run has taken it
//! over, it is cancelled: it would otherwise hold up its line until it had gone silent.

use std::pin::pin;
use std::process;
use std::task::{Context, Waker};

use parking_lot::Mutex;
use tollgate::{Admission, Call, Error, Gate, Guard, Inputs, Ticket};

pub(crate) struct OwnTicket {
    gate: Gate,
    guard: Guard<Inputs>,
    inputs: Inputs,
    /// For as long as it may need cancelling.
    ticket: Mutex<Option<Ticket>>,
    /// A forked child's copy must leave the parent's ticket alone.
    process: u32,
}

impl OwnTicket {
    pub fn new(gate: &Gate, guard: &Guard<Inputs>, inputs: &Inputs) -> OwnTicket {
        OwnTicket {
            gate: gate.clone(),
            guard: guard.clone(),
            inputs: inputs.clone(),
            ticket: Mutex::default(),
            process: process::id(),
        }
    }

    /// Issues the ticket, and makes `call` with it.
    pub async fn acquire(&self, call: Call) -> Result<Admission, Error> {
        let ticket = self.gate.issue(&self.guard, &self.inputs).await?;
        let call = call.ticket(&ticket);
        *self.ticket.lock() = Some(ticket);
        let admission = call.acquire().await;
        match &admission {
            Ok(Admission::Admitted(_)) => {}
            Ok(Admission::Skipped(_)) | Err(Error::Rejected(_)) => self.let_go(),
            Err(_) => self.cancel().await,
        }
        admission
    }

    pub fn let_go(&self) {
        *self.ticket.lock() = None;
    }

    pub async fn cancel(&self) {
        let ticket = self.ticket.lock().take();
        if let Some(ticket) = ticket
            && let Err(error) = self.gate.cancel(&ticket).await
        {
            tracing::warn!(%ticket, %error, "the ticket was not cancelled, and will go silent");
        }
    }
}

impl Drop for OwnTicket {
    fn drop(&mut self) {
        if self.process == process::id() {
            // Once it has begun, the gate's thread sees it through.
            let _ = pin!(self.cancel()).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}
