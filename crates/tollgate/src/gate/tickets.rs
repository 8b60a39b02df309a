//! Tickets and paused runs, outside any call.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use super::link::unexpected;
use crate::detached::request;
use crate::limits;
use crate::protocol::{Answer, Cancel, Step, TicketRef};
use crate::rules::RECEIPT_LIFE;
use crate::status::{KeyStatus, Line};
use crate::{Admission, Call, Error, Guard, Objection, Paused, StoreError, Ticket};

/// A ticket that has not reached its caller. Dropped, it is cancelled so as not to block its line.
struct Undelivered {
    gate: Gate,
    ticket: Option<TicketRef>,
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket.take() else {
            return;
        };
        let (core, namespace) = (Arc::clone(&self.gate.core), self.gate.namespace.clone());
        let unflushed = core.executor.unflushed();
        self.gate.core.executor.start(async move {
            let deadline = core.executor.now() + RECEIPT_LIFE;
            let step = Step::Cancel {
                request: core.new_id(),
                ticket,
                how: Cancel::Done,
            };
            // Each error has been logged, and nobody is left to return it to.
            let _ = core
                .exchange(&namespace, step)
                .insist(deadline, || true)
                .await;
            drop(unflushed);
        });
    }
}

impl Gate {
    /// Issues the next ticket of `guard`'s ordered lock. Do it when the work is enqueued, and
    /// [`cancel`](Gate::cancel) the ticket if the enqueueing fails.
    ///
    /// If this is cancelled or fails, any ticket that it caused is cancelled too.
    pub fn issue<I: ?Sized>(
        &self,
        guard: &Guard<I>,
        input: &I,
    ) -> impl Future<Output = Result<Ticket, Error>> + Send + use<I> {
        let (gate, rule) = (self.clone(), guard.plan_ticket(input));
        async move {
            let (send, receive) = tokio::sync::oneshot::channel();
            let task = gate.clone().issue_for(rule?.ticket, send);
            gate.core.executor.start(task);
            let mut issued = receive.await.expect("the gate's task panicked")?;
            Ok(Ticket(issued.ticket.take().expect("it was just issued")))
        }
    }

    /// As [`Gate::issue`], but for five minutes a repeat of `request_id` for the same key gives the
    /// same ticket, at any gate.
    ///
    /// If this is cancelled or fails, a ticket may be in line all the same, so repeat it.
    #[doc(hidden)]
    pub fn issue_once<I: ?Sized>(
        &self,
        guard: &Guard<I>,
        input: &I,
        request_id: &str,
    ) -> impl Future<Output = Result<Ticket, Error>> + Send + use<I> {
        let gate = self.clone();
        let planned = limits::check_key("a request id", request_id).and_then(|()| {
            let blank = guard.plan_ticket(input)?.ticket;
            Ok((request::digest(&(request_id, &blank.key)), blank))
        });
        async move {
            let (receipt, blank) = planned?;
            let step = Step::Issue {
                receipt,
                key: blank.key.clone(),
                terms: blank.terms,
            };
            match gate.ask(step).await?.answer {
                Answer::Issued { id, number } => Ok(Ticket(TicketRef {
                    id,
                    number,
                    ..blank
                })),
                answer => Err(unexpected(&answer).into()),
            }
        }
    }

    fn issue_for(
        self,
        blank: TicketRef,
        caller: tokio::sync::oneshot::Sender<Result<Undelivered, StoreError>>,
    ) -> impl Future<Output = ()> + Send {
        let unflushed = self.core.executor.unflushed();
        async move {
            let _unflushed = unflushed;
            let step = Step::Issue {
                receipt: self.core.new_id(),
                key: blank.key.clone(),
                terms: blank.terms,
            };
            let issued = |answer| match answer {
                Answer::Issued { id, number } => Ok(Undelivered {
                    gate: self.clone(),
                    ticket: Some(TicketRef {
                        id,
                        number,
                        ..blank.clone()
                    }),
                }),
                answer => Err(unexpected(&answer)),
            };
            // Past its receipt's life, a resend would issue a second ticket.
            let deadline = self.core.executor.now() + RECEIPT_LIFE / 2;
            let mut exchange = self.core.exchange(&self.namespace, step);
            let result = exchange.send().await.and_then(|reply| issued(reply.answer));
            let is_in_doubt = result.is_err() && exchange.is_in_doubt;
            drop(caller.send(result));
            if is_in_doubt && let Ok(reply) = exchange.insist(deadline, || true).await {
                drop(issued(reply.answer));
            }
        }
    }

    /// Says that a ticket will be back after `delay`, so that it is not passed over meanwhile.
    ///
    /// Gives false if it is no longer in line. If cancelled, it still takes effect.
    pub async fn snooze(&self, ticket: &Ticket, delay: Duration) -> Result<bool, Error> {
        let step = Step::Snooze {
            ticket: ticket.0.clone(),
            delay: limits::check_delay("a snooze", delay)?,
        };
        Ok(self.ask(step).await?.answer == Answer::Found(true))
    }

    /// The line that `ticket` was issued in, as [`Gate::status`] shows it, in one step.
    ///
    /// Gives `None` if the store has no record of that line. Cancelling costs nothing.
    pub async fn line(&self, ticket: &Ticket) -> Result<Option<Line>, Error> {
        let name = ticket.0.line();
        let reply = self.ask(Step::Inspect { name: name.clone() }).await?;
        match reply.answer {
            Answer::Inspected(view) => {
                Ok(view.and_then(|view| KeyStatus::new(&name, *view, reply.now).ordered_lock))
            }
            answer => Err(unexpected(&answer).into()),
        }
    }

    /// Ends a ticket without running it and without failing the chain. Earlier ones still run.
    ///
    /// Gives false if it had already ended, and is refused while it runs. If cancelled, it still
    /// takes effect.
    pub async fn cancel(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Done).await
    }

    /// As [`Gate::cancel`], but the ticket counts as failed. Under `halt` it keeps its turn.
    ///
    /// If cancelled, it still takes effect.
    pub async fn cancel_as_failed(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Failed).await
    }

    /// Moves a line past a ticket, as an operator: cancels it if it is in line, or clears its
    /// failure from the chain.
    ///
    /// Gives false if there was nothing to do, and is refused while the ticket runs. If cancelled,
    /// it still takes effect.
    pub async fn skip(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Skip).await
    }

    async fn end_ticket(&self, ticket: &Ticket, how: Cancel) -> Result<bool, Error> {
        let step = Step::Cancel {
            request: self.core.new_id(),
            ticket: ticket.0.clone(),
            how,
        };
        match self.ask(step).await?.answer {
            Answer::Found(found) => Ok(found),
            Answer::Running(by) => Err(Error::Refused(Objection::ticket_running(ticket, by))),
            answer => Err(unexpected(&answer).into()),
        }
    }

    /// Ends a paused run as a failure: its period is open again, and its ticket fails.
    ///
    /// Gives false if it had already ended, and is refused while a resume runs. If cancelled, the
    /// run is either ended or still paused.
    pub async fn cancel_paused(&self, paused: &Paused) -> Result<bool, Error> {
        let plan = paused.plan(|rule| !rule.is_lock_or_semaphore());
        let call = Call::new(self, Ok(plan)).wait(Duration::ZERO);
        let Admission::Admitted(permit) = call.acquire().await? else {
            return Ok(false);
        };
        let finish = permit.fail().await;
        match (finish.store_error, finish.lease_lost) {
            (Some(error), _) => Err(error.into()),
            (None, Some(loss)) => Err(Error::LeaseLost(loss)),
            (None, None) => Ok(true),
        }
    }
}
