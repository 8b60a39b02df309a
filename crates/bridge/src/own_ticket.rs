//! The ticket that a call issues for itself, when it has no queue to go back to.
//!
//! Nobody else has that ticket. So unless the store has ended it, or a paused run has taken it
//! over, it is *stray* and is cancelled: it would otherwise hold up its line until it went silent.

use std::process;

use tollgate::{Admission, Call, Error, Gate, Guard, Inputs, Ticket};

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

    /// What this cannot cancel at once is left for the drop.
    pub async fn cancel_if_stray(&mut self) {
        if let (true, Some(ticket)) = (self.is_stray, &self.ticket) {
            self.is_stray = self.gate.cancel(ticket).await.is_err();
        }
    }
}

impl Drop for OwnTicket {
    fn drop(&mut self) {
        let is_stray = self.is_stray && self.process == process::id();
        if let (true, Some(ticket)) = (is_stray, &self.ticket) {
            self.gate.discard(ticket);
        }
    }
}
