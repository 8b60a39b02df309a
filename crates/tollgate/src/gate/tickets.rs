//! Tickets and paused runs, outside any call.

use std::time::Duration;

use super::{Admission, Call, Gate};
use crate::admission::digest;
use crate::base::{InvalidInput, limits};
use crate::guard::Guard;
use crate::protocol::{Answer, Cancel, Step};
use crate::rules::PAGE;
use crate::token::{Paused, Ticket};
use crate::verdict::status::{KeyStatus, Line};
use crate::verdict::{Error, Objection};

impl Gate {
    /// Issues the next ticket of `guard`'s ordered lock or latest. Do it when the work is enqueued,
    /// and [`cancel`](Gate::cancel) the ticket if the enqueueing fails.
    ///
    /// If this is cancelled or fails, any ticket that it caused is cancelled too.
    pub fn issue<I: ?Sized>(
        &self,
        guard: &Guard<I>,
        input: &I,
    ) -> impl Future<Output = Result<Ticket, Error>> + Send + use<I> {
        self.issue_under(guard, input, Ok(None))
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
        let checked = limits::check_key("a request id", request_id);
        self.issue_under(guard, input, checked.map(|()| Some(request_id.to_owned())))
    }

    fn issue_under<I: ?Sized>(
        &self,
        guard: &Guard<I>,
        input: &I,
        request_id: Result<Option<String>, InvalidInput>,
    ) -> impl Future<Output = Result<Ticket, Error>> + Send + use<I> {
        let (gate, rule) = (self.clone(), guard.plan_ticket(input));
        async move {
            let (request_id, blank) = (request_id?, rule?.ticket);
            let receipt = request_id.map(|id| match blank.latest {
                Some(_) => digest(&(id, blank.line())),
                None => digest(&(id, &blank.key)),
            });
            Ok(Ticket(gate.scope.here().issue(blank, receipt).await?))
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
    /// Gives `None` if the store has no record of that line, or for a latest's request.
    /// Cancelling costs nothing.
    pub async fn line(&self, ticket: &Ticket) -> Result<Option<Line>, Error> {
        let status = self.inspect(ticket.0.line(), PAGE, KeyStatus::new).await?;
        Ok(status.and_then(|status| status.ordered_lock))
    }

    /// Ends a ticket without running it and without failing the chain. Earlier ones still run.
    /// Under a latest, the newest earlier request that has not been skipped is restored.
    ///
    /// Gives false if it had already ended, and is refused while it runs. If cancelled, it still
    /// takes effect.
    pub async fn cancel(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Done).await
    }

    /// As [`Gate::cancel`], in the background. It outlasts an outage, or a run that is about to end.
    #[doc(hidden)]
    pub fn discard(&self, ticket: &Ticket) {
        self.scope.here().discard(ticket.0.clone());
    }

    /// As [`Gate::cancel`], but the ticket counts as failed. Under `halt` it keeps its turn.
    ///
    /// If cancelled, it still takes effect.
    pub async fn cancel_as_failed(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Failed).await
    }

    /// Moves a line past a ticket, as an operator: cancels it if it is in line, or clears its
    /// failure from the chain. A latest's request counts as served, so it restores none.
    ///
    /// Gives false if there was nothing to do, and is refused while the ticket runs. If cancelled,
    /// it still takes effect.
    pub async fn skip(&self, ticket: &Ticket) -> Result<bool, Error> {
        self.end_ticket(ticket, Cancel::Skip).await
    }

    async fn end_ticket(&self, ticket: &Ticket, how: Cancel) -> Result<bool, Error> {
        let step = Step::Cancel {
            receipt: self.scope.here().new_id(),
            ticket: ticket.0.clone(),
            how,
        };
        match self.ask(step).await?.answer {
            Answer::Found(found) => Ok(found),
            Answer::Running(by) => Err(Error::Refused(Objection::ticket_running(&ticket.0, by))),
            answer => Err(answer.unexpected().into()),
        }
    }

    /// Ends a paused run as a failure: its period is open again, and its ticket fails.
    ///
    /// Gives false if it had already ended, and is refused while a resume runs. If cancelled, the
    /// run is either ended or still paused.
    pub async fn cancel_paused(&self, paused: &Paused) -> Result<bool, Error> {
        let mut plan = *paused.0.clone();
        plan.retain(|rule| !rule.is_lock_or_semaphore());
        let call = Call::new(self, Ok(plan)).wait(Duration::ZERO);
        let Admission::Admitted(permit) = call.acquire().await? else {
            return Ok(false);
        };
        permit.fail().await.require_clean().map(|()| true)
    }
}
