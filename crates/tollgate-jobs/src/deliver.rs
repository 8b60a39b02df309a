//! One delivery of a job, from the gate's verdict to its fate.

use std::any::Any;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tollgate::{Admission, Error, LeaseLost, Objection, Permit, Reason, RuleKind};

use crate::Run;
use crate::admit::Asked;
use crate::engine::{BoxError, Delivery, Dispatcher, Envelope, Fate, Snooze, unix_time};
use crate::policy::LONGEST_SNOOZE;
use crate::run::{CURRENT, EndOnDrop, PermitState};

impl<I: Sync> Dispatcher<I> {
    /// Asks the gate, runs the handler if it may, and says what is to become of the job.
    ///
    /// Cancelling it frees the permit and keeps the ticket's turn for a redelivery.
    pub async fn deliver<D: Delivery>(
        &self,
        input: &I,
        mut envelope: Envelope,
        delivery: D,
    ) -> Fate<D::Output> {
        envelope.attempts = delivery.attempts_spent();
        self.record(self.decide(input, envelope, delivery).await)
    }

    /// The fate of a job that cannot be read. If its envelope could be, its ticket fails.
    ///
    /// If this is cancelled, the ticket may have failed.
    pub async fn reject<T>(&self, envelope: Option<Envelope>, why: impl Display) -> Fate<T> {
        let fate = Fate::Rejected(self.name_in(why));
        self.record(self.give_up(envelope.unwrap_or_default(), fate).await)
    }

    fn name_in(&self, why: impl Display) -> BoxError {
        format!("the job cannot run under {:?}: {why}", self.guard.name()).into()
    }

    async fn decide<D: Delivery>(
        &self,
        input: &I,
        mut envelope: Envelope,
        delivery: D,
    ) -> Fate<D::Output> {
        if let (true, Some(ticket)) = (envelope.succeeded, &envelope.ticket) {
            // Once the ticket has ended, the gate skips this job as it would any duplicate.
            let ended = match ticket.rule() {
                // Cancelling would restore an older request.
                RuleKind::Latest => self.gate.skip(ticket).await,
                _ => self.gate.cancel(ticket).await,
            };
            if let Err(error) = ended {
                return self.snooze_in_outage(envelope, error);
            }
            envelope.paused = None;
        }
        // A label changes how a holder is shown, so a guard that asks for no history gets none.
        let id = self
            .guard
            .history()
            .filter(|runs| *runs > 0)
            .and_then(|_| delivery.id());
        let label = id.filter(|id| is_fit_for_a_label(id));
        match self.ask(input, &mut envelope, label.as_deref()).await {
            Ok(Asked::Admission(Admission::Admitted(permit))) => {
                self.run(input, permit, envelope, delivery).await
            }
            Ok(Asked::Admission(Admission::Skipped(objection))) => Fate::Skipped(objection),
            Ok(Asked::NotItsTurn(objection, place)) => {
                let (delay, progress) = place.leave(envelope.line, unix_time().as_millis() as u64);
                envelope.line = Some(progress);
                self.snooze(envelope, delay, objection).await
            }
            Err(Error::Refused(objection)) => self.snooze_refused(input, envelope, objection).await,
            // It says nothing of the job, so however long it lasts it kills none.
            Err(error @ Error::Store(_)) => self.snooze_in_outage(envelope, error),
            Err(error) => {
                let fate = Fate::Rejected(self.name_in(error));
                self.give_up(envelope, fate).await
            }
        }
    }

    async fn run<D: Delivery>(
        &self,
        input: &I,
        permit: Permit,
        mut envelope: Envelope,
        mut delivery: D,
    ) -> Fate<D::Output> {
        let attempt = envelope.attempts.saturating_add(1);
        let run = EndOnDrop(Run::new(permit, attempt, envelope.paused.is_some()));
        let result = self.work(&run.0, &mut delivery).await;
        let (error, hold) = match (result, run.0.end()) {
            (Ok(output), PermitState::Permit(permit)) => {
                return match permit.succeed().await.store_error() {
                    // An acknowledged job would leave its ticket in the line's way.
                    Some(error) if envelope.ticket.is_some() => {
                        envelope.succeeded = true;
                        self.snooze_in_outage(envelope, error)
                    }
                    _ => Fate::Done(output),
                };
            }
            (Ok(output), PermitState::Paused(_)) => return Fate::Done(output),
            (Ok(_), hold) => ("the job's pause did not complete".into(), hold),
            (Err(error), hold) => (error, hold),
        };

        let is_superseded = run.0.lost().now_or_never() == Some(LeaseLost::Superseded);
        if is_superseded {
            return self.make_way(input, hold, envelope).await;
        }
        if let Some(back_off) = delivery.back_off(&error) {
            self.announce_absence(&envelope, back_off).await;
            if let PermitState::Permit(permit) = hold {
                permit.retry().await;
            }
            return Fate::Retry(error);
        }
        match hold {
            PermitState::Permit(permit) => {
                let finish = permit.fail().await;
                if finish.is_recorded() && finish.lease_lost().is_none() {
                    return Fate::Failed(error);
                }
            }
            PermitState::Paused(paused) => envelope.paused = Some(paused),
            PermitState::Unheard(cause) => return self.snooze_in_outage(envelope, cause),
            PermitState::Nothing => {}
        }
        // Such an attempt says nothing of the job.
        if run.0.is_lost_to_outage() {
            return self.snooze_in_outage(envelope, "the store did not renew the job's lease");
        }
        self.give_up(envelope, Fate::Failed(error)).await
    }

    /// Ends a job that a newer one has stopped. Only the gate's skip acknowledges it, since the
    /// newer one may have been cancelled meanwhile.
    async fn make_way<T>(&self, input: &I, hold: PermitState, envelope: Envelope) -> Fate<T> {
        if let PermitState::Permit(permit) = hold {
            permit.retry().await;
        }
        let call = self.call(input, &envelope).wait(Duration::ZERO);
        match call.acquire().await {
            Ok(Admission::Skipped(objection)) => Fate::Skipped(objection),
            _ => self.snooze_in_outage(envelope, "it was stopped for a newer request"),
        }
    }

    /// Runs the handler. A panic or a lost lease is an error like any other.
    async fn work<D: Delivery>(&self, run: &Run, delivery: &mut D) -> Result<D::Output, BoxError> {
        let can_stop = delivery.stops_when_dropped();
        let work = CURRENT.scope(run.clone(), async { delivery.work(run.clone()).await });
        let work = AssertUnwindSafe(work).catch_unwind();
        let result = match can_stop {
            true => run.cover(work).await,
            false => Ok(work.await),
        };
        match result {
            Ok(result) => result.map_err(describe_panic)?,
            Err(loss) => Err(format!("lease lost: {loss}").into()),
        }
    }

    async fn snooze_refused<T>(
        &self,
        input: &I,
        mut envelope: Envelope,
        objection: Objection,
    ) -> Fate<T> {
        let delay = if let Some(control) = objection.control() {
            let held = envelope.held;
            envelope.held = held.saturating_add(1);
            self.delay_when_held(input, &objection, control, held)
        } else if awaits_its_own_key(&objection) {
            self.policy.delay(objection.retry_after(), 0)
        } else {
            return self.snooze_counted(input, envelope, objection).await;
        };
        self.snooze(envelope, delay, objection).await
    }

    async fn snooze_counted<T>(
        &self,
        input: &I,
        mut envelope: Envelope,
        objection: Objection,
    ) -> Fate<T> {
        let snoozes = envelope.snoozes;
        if self.policy.max_snoozes.is_some_and(|max| snoozes >= max) {
            let why = self.name_in(format!(
                "gave up after {snoozes} snoozes; refused: {objection}"
            ));
            return self.give_up(envelope, Fate::Rejected(why)).await;
        }
        let turn_after = self.book_turn(input, &mut envelope, &objection);
        envelope.snoozes = snoozes.saturating_add(1);
        let delay = self.policy.delay(turn_after, snoozes);
        self.snooze(envelope, delay, objection).await
    }

    /// How long until a rate has room for this job, after those that it refused earlier.
    fn book_turn(&self, input: &I, envelope: &mut Envelope, why: &Objection) -> Option<Duration> {
        let (now, retry_after) = (unix_time(), why.retry_after()?);
        let booked = Duration::from_secs(envelope.booked).saturating_sub(now);
        // A job that has come back early still has its booking.
        if !booked.is_zero() {
            return Some(booked.min(retry_after + LONGEST_SNOOZE).max(retry_after));
        }
        let Some(pace) = self.pace(input, why) else {
            return Some(retry_after);
        };
        let room_at = now + retry_after;
        let later = self.backlog.lock().book(pace, room_at, envelope.snoozes);
        envelope.booked = (room_at + later).as_secs();
        Some(retry_after + later)
    }

    async fn snooze<T>(&self, envelope: Envelope, delay: Duration, why: Objection) -> Fate<T> {
        let snooze = Snooze::new(envelope, delay, why);
        let absence = Duration::from_secs(snooze.due).saturating_sub(unix_time());
        self.announce_absence(&snooze.envelope, absence).await;
        Fate::Snoozed(snooze)
    }

    /// Snoozes without telling the store, which would only keep the worker for another timeout.
    fn snooze_in_outage<T>(&self, envelope: Envelope, why: impl Display) -> Fate<T> {
        Fate::Snoozed(Snooze::new(envelope, self.policy.delay(None, 0), why))
    }

    /// Keeps the ticket from being passed over, and later ones from waiting in place for it.
    async fn announce_absence(&self, envelope: &Envelope, length: Duration) {
        if let Some(ticket) = &envelope.ticket
            && let Err(error) = self.gate.snooze(ticket, length).await
        {
            tracing::warn!(%ticket, %error, "the ticket's absence was not recorded");
        }
    }

    /// Fails the job's ticket or paused run, and only then lets the job die. A ticket that outlived
    /// its job would be passed over without failing the chain.
    async fn give_up<T>(&self, envelope: Envelope, fate: Fate<T>) -> Fate<T> {
        match self.fail(&envelope).await {
            Ok(_) => fate,
            Err(error) => self.snooze_in_outage(envelope, error),
        }
    }

    async fn fail(&self, envelope: &Envelope) -> Result<bool, Error> {
        if let Some(paused) = &envelope.paused {
            match self.gate.cancel_paused(paused).await {
                // The pause has expired, which leaves its ticket in line.
                Err(Error::Rejected(_)) => {}
                result => return result,
            }
        }
        match &envelope.ticket {
            Some(ticket) => self.gate.cancel_as_failed(ticket).await,
            None => Ok(false),
        }
    }

    fn record<T>(&self, fate: Fate<T>) -> Fate<T> {
        let guard = self.guard.name();
        let name = match &fate {
            Fate::Done(_) => "done",
            Fate::Retry(_) => "retry",
            Fate::Skipped(why) => {
                tracing::info!(guard, reason = why.reason().as_str(), %why, "job skipped");
                "skipped"
            }
            Fate::Snoozed(Snooze { due, why, .. }) => {
                tracing::debug!(guard, due, why, "job snoozed");
                "snoozed"
            }
            Fate::Failed(error) | Fate::Rejected(error) => {
                tracing::error!(guard, %error, "job failed for good");
                "dead"
            }
        };
        metrics::counter!("tollgate_jobs_total", "guard" => guard.to_owned(), "fate" => name)
            .increment(1);
        fate
    }
}

impl Snooze {
    fn new(envelope: Envelope, delay: Duration, why: impl Display) -> Snooze {
        Snooze {
            envelope: Box::new(envelope),
            // Engines schedule in whole seconds, and an early job would only be refused again.
            due: (unix_time() + delay).as_secs() + 1,
            why: why.to_string(),
        }
    }
}

/// Whether a latest or another delivery of the same job is in the way, which is waiting for a turn too.
fn awaits_its_own_key(objection: &Objection) -> bool {
    let rules = [RuleKind::OrderedLock, RuleKind::Latest, RuleKind::Pause];
    rules.contains(&objection.rule()) && objection.reason() != Reason::NotYourTurn
}

/// The gate takes any other for bad input, and no job should die of its id.
fn is_fit_for_a_label(id: &str) -> bool {
    id.len() <= 1_024 && !id.contains('\0')
}

fn describe_panic(payload: Box<dyn Any + Send>) -> BoxError {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref::<&str>().copied());
    format!("the handler panicked: {}", message.unwrap_or("no message")).into()
}
