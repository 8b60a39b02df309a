//! Asking the gate, and waiting in place for a turn that is near.

use std::time::{Duration, Instant};

use tollgate::status::{QueuedTicket, TicketState};
use tollgate::{Admission, Call, Error, Objection, Reason};

use crate::engine::{Dispatcher, Envelope};
use crate::turn::{self, Place};

/// Bounds the memory of what has been reported. Forgetting only repeats a report.
const MOST_REMEMBERED: usize = 10_000;

pub(crate) enum Asked {
    Admission(Admission),
    NotItsTurn(Objection, Place),
}

impl<I: Sync> Dispatcher<I> {
    pub(crate) async fn ask(&self, input: &I, envelope: &Envelope) -> Result<Asked, Error> {
        let mut first_look: Option<(Instant, Place)> = None;
        let mut wait = None;
        loop {
            let call = self.call(input, envelope);
            let call = match wait {
                Some(slice) => call.wait(slice),
                None => call,
            };
            let objection = match call.acquire().await {
                Err(Error::Refused(objection)) => objection,
                decision => return decision.map(Asked::Admission),
            };
            let (Reason::NotYourTurn, Some(ticket)) = (objection.reason(), &envelope.ticket) else {
                // The turn has come, and the slice must not cut the other rules' own waits short.
                match wait.take() {
                    Some(_) => continue,
                    None => return Err(Error::Refused(objection)),
                }
            };

            let line = self.gate.line(ticket).await?;
            self.report_silent(turn::ahead(line.as_ref(), ticket));
            let place = Place::new(line.as_ref(), ticket);
            let waited = first_look.map_or(Duration::ZERO, |(at, _)| at.elapsed());
            let (_, first) = first_look.get_or_insert((Instant::now(), place));
            wait = place.wait(first, waited, self.policy.wait_in_place);
            if wait.is_none() {
                return Ok(Asked::NotItsTurn(objection, place));
            }
        }
    }

    fn call(&self, input: &I, envelope: &Envelope) -> Call {
        match (&envelope.paused, &envelope.ticket) {
            (Some(paused), _) => self.gate.resume(paused),
            (None, Some(ticket)) => self.gate.call(&self.guard, input).ticket(ticket),
            (None, None) => self.gate.call(&self.guard, input),
        }
    }

    fn report_silent(&self, ahead: &[QueuedTicket]) {
        let is_silent = |other: &&QueuedTicket| {
            other.state == TicketState::Queued && other.silent >= other.ticket.poison_pill_timeout()
        };
        for QueuedTicket { ticket, halt, .. } in ahead.iter().filter(is_silent) {
            {
                let mut reported = self.reported.lock();
                if reported.len() >= MOST_REMEMBERED {
                    reported.clear();
                }
                if !reported.insert(ticket.clone()) {
                    continue;
                }
            }
            tracing::warn!(
                guard = self.guard.name(),
                key = ticket.key(),
                number = ticket.number(),
                %ticket,
                halt,
                "a ticket has gone silent; the engine may have lost its job"
            );
            if let Some(report) = &self.policy.on_silent {
                report(ticket);
            }
        }
    }
}
