//! Asking the gate, and waiting in place for a turn that is near.

use std::time::{Duration, Instant};

use tollgate::status::{QueuedTicket, TicketState};
use tollgate::{Admission, Call, Error, Objection, Reason, RuleKind, Ticket};

use crate::engine::{Dispatcher, Envelope};
use crate::turn::{self, Place};

/// Bounds the memory of what has been reported. Forgetting only repeats a report.
const MOST_REMEMBERED: usize = 10_000;

/// When a job looked at its line, and where it stood.
type Look = (Instant, Place);

pub(crate) enum Asked {
    Admission(Admission),
    NotItsTurn(Objection, Place),
}

/// What a report was about. Whoever hears one may enqueue the job again and lose that too, so each
/// new silence of a ticket is reported, and so is each further timeout of the same one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Silence {
    began_at_age: Duration,
    timeouts: u128,
}

impl Silence {
    fn of(queued: &QueuedTicket) -> Option<Silence> {
        let timeout = queued.ticket.poison_pill_timeout();
        (queued.state == TicketState::Queued && queued.silent >= timeout).then(|| Silence {
            began_at_age: queued.age.saturating_sub(queued.silent),
            timeouts: queued.silent.as_micros() / timeout.as_micros(),
        })
    }
}

impl<I: Sync> Dispatcher<I> {
    pub(crate) async fn ask(
        &self,
        input: &I,
        envelope: &mut Envelope,
        label: Option<&str>,
    ) -> Result<Asked, Error> {
        // A call that issued its own request would keep its worker for as long as it waits.
        if envelope.ticket.is_none() && envelope.paused.is_none() && self.has(RuleKind::Latest) {
            envelope.ticket = Some(self.gate.issue(&self.guard, input).await?);
        }
        let mut first_look: Option<Look> = None;
        let mut wait = None;
        loop {
            let mut call = self.call(input, envelope);
            if let Some(label) = label {
                call = call.label(label);
            }
            if let Some(slice) = wait {
                call = call.wait(slice);
            }
            let objection = match call.acquire().await {
                Err(Error::Refused(objection)) => objection,
                decision => {
                    if let (Some(_), Some(ticket)) = (first_look, &envelope.ticket) {
                        self.trust.lock().note_wait(ticket.key(), true);
                    }
                    return decision.map(Asked::Admission);
                }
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
            wait = self.next_wait(ticket.key(), &place, first_look);
            first_look.get_or_insert((Instant::now(), place));
            if wait.is_none() {
                return Ok(Asked::NotItsTurn(objection, place));
            }
        }
    }

    fn next_wait(&self, line: &str, place: &Place, first_look: Option<Look>) -> Option<Duration> {
        let (mut trust, most) = (self.trust.lock(), self.policy.wait_in_place);
        let Some((at, first)) = first_look else {
            let usual = place.wait(place, Duration::ZERO, most)?;
            return Some(trust.first_wait(line, usual));
        };
        trust.note_wait(line, place.is_alive_since(&first));
        place.wait(&first, at.elapsed(), most)
    }

    pub(crate) fn call(&self, input: &I, envelope: &Envelope) -> Call {
        match (&envelope.paused, &envelope.ticket) {
            (Some(paused), _) => self.gate.resume(paused),
            (None, Some(ticket)) => self.gate.call(&self.guard, input).ticket(ticket),
            (None, None) => self.gate.call(&self.guard, input),
        }
    }

    fn report_silent(&self, ahead: &[QueuedTicket]) {
        for queued @ QueuedTicket { ticket, halt, .. } in ahead {
            if !Silence::of(queued).is_some_and(|silence| self.is_news(ticket, silence)) {
                continue;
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

    fn is_news(&self, ticket: &Ticket, silence: Silence) -> bool {
        let mut reported = self.reported.lock();
        if reported.len() >= MOST_REMEMBERED {
            reported.clear();
        }
        reported.insert(ticket.clone(), silence) != Some(silence)
    }
}
