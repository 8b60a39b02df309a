//! The job policy of `tollgate-jobs`, for an engine whose jobs run in the host.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tollgate::{Inputs, Paused, Ticket};
use tollgate_jobs::engine::{BoxError, Delivery, Dispatcher, Envelope, Fate};
use tollgate_jobs::{EnqueueError, JobPolicy, Run};

use crate::data::{self, Length};
use crate::fate::{PUT_BACK_FOR, fate_data};
use crate::nesting::PermitOrigin;
use crate::operation::{Dialogue, start_dialogue};
use crate::{Failure, Gate, Guard, HostAnswer, HostReply, Permit};

/// The jobs of one guard. Cloning is cheap.
#[derive(Clone)]
pub struct Jobs {
    gate: Gate,
    guard: tollgate::Guard<Inputs>,
    dispatcher: Dispatcher<Inputs>,
    /// The silent tickets that the host has yet to hear of.
    silent: Arc<Mutex<Vec<Ticket>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JobSettings {
    /// Null is never, and an absent one is the default.
    #[serde(default, deserialize_with = "present")]
    max_snoozes: Option<Option<u32>>,
    snooze: Option<Length>,
    wait_in_place: Option<Length>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<u32>>, D::Error> {
    Option::deserialize(from).map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Enqueueing {
    /// How long the engine will hold the job back.
    delay: Option<Length>,
    /// One that has been issued already.
    ticket: Option<Ticket>,
    /// The run that the job is to take up.
    paused: Option<Paused>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arrival {
    /// As the job carried it, which may be anything.
    envelope: Value,
    attempts_spent: u32,
    /// The engine's id for the job.
    id: Option<String>,
    /// How the job's own code failed to give its inputs, if it did.
    report: Option<Report>,
}

/// How the host's push or handler went.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Report {
    error: Option<String>,
    /// How long the engine will wait to retry the handler, if it will.
    back_off: Option<Length>,
    /// The handler has asked to run again, or was cancelled.
    wants_retry: bool,
}

impl Report {
    async fn ask_for(host: &mut Dialogue, question: HostAnswer) -> Report {
        data::read(&host.ask(question).await).unwrap_or_else(|failure| Report {
            error: Some(failure.to_string()),
            ..Report::default()
        })
    }

    /// The engine would not retry it, so the back-off is a snooze.
    fn is_put_back(&self) -> bool {
        self.wants_retry && self.back_off.is_none()
    }

    fn back_off(&self) -> Option<Duration> {
        match self.back_off {
            Some(Length(length)) => Some(length),
            None => self.wants_retry.then_some(PUT_BACK_FOR),
        }
    }

    fn result(self) -> Result<(), BoxError> {
        self.error.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Jobs {
    /// The settings are `{"max_snoozes", "snooze", "wait_in_place"}`.
    pub fn new(guard: &Guard, settings: &str) -> Result<Jobs, Failure> {
        let settings: JobSettings = data::read(settings)?;
        let silent: Arc<Mutex<Vec<Ticket>>> = Arc::default();
        let noted = silent.clone();
        let mut policy = JobPolicy::new().on_silent(move |it| noted.lock().push(it.clone()));
        if let Some(max) = settings.max_snoozes {
            policy = policy.max_snoozes(max);
        }
        if let Some(Length(length)) = settings.snooze {
            policy = policy.snooze(length);
        }
        if let Some(Length(most)) = settings.wait_in_place {
            policy = policy.wait_in_place(most);
        }
        Ok(Jobs {
            gate: guard.gate.clone(),
            guard: guard.rules()?.clone(),
            dispatcher: Dispatcher::new(guard.gate.inner(), guard.rules()?).policy(policy),
            silent,
        })
    }

    /// Gives a job's envelope first. The host pushes the job with it, and responds `{"error"}`.
    ///
    /// The last answer is `{"ticket", "in_doubt"}`: the job's ticket if it has one, and whether
    /// that is still in line after a failed push. The options are `{"delay", "ticket", "paused"}`.
    pub fn enqueue(&self, inputs: Inputs, options: &str) -> HostReply {
        let (jobs, options): (_, Enqueueing) = (self.clone(), data::read(options)?);
        let given = match (&options.ticket, &options.paused) {
            (Some(_), Some(_)) => Err(Failure::invalid("give a ticket or a paused run, not both"))?,
            (Some(ticket), None) => Some(Envelope::with_ticket(ticket)),
            (None, paused) => paused.as_ref().map(Envelope::resuming),
        };
        let delay = options.delay.map_or(Duration::ZERO, |Length(delay)| delay);
        start_dialogue(async move |mut host| {
            let push = async |envelope: Envelope| {
                let question = HostAnswer::Data(envelope.to_json());
                Report::ask_for(&mut host, question).await.result()
            };
            let (ticket, is_in_doubt) = match given {
                Some(envelope) => (jobs.push_given(envelope, delay, push).await?, false),
                None => match jobs.dispatcher.enqueue(&inputs, delay, push).await {
                    Ok(ticket) => (ticket, false),
                    Err(EnqueueError::Gate(error)) => return Err(error.into()),
                    Err(EnqueueError::InDoubt { ticket, .. }) => (Some(ticket), true),
                    // The host has its own error to raise.
                    Err(_) => (None, false),
                },
            };
            let data = json!({ "ticket": ticket, "in_doubt": is_in_doubt });
            Ok(HostAnswer::Data(data))
        })
    }

    /// If the push fails, the ticket or the paused run is still its caller's.
    async fn push_given<F: Future>(
        &self,
        envelope: Envelope,
        delay: Duration,
        push: impl FnOnce(Envelope) -> F,
    ) -> Result<Option<Ticket>, Failure> {
        let ticket = envelope.ticket().cloned();
        if let Some(ticket) = ticket.as_ref().filter(|_| !delay.is_zero()) {
            self.gate.inner().snooze(ticket, delay).await?;
        }
        push(envelope).await;
        Ok(ticket)
    }

    /// A key may come from a database that is down, so its error is treated as the handler's is.
    async fn fail_unread(
        &self,
        envelope: Option<Envelope>,
        report: &Report,
        why: String,
    ) -> Fate<()> {
        let Some(back_off) = report.back_off() else {
            return match self.dispatcher.reject(envelope, why).await {
                Fate::Rejected(error) => Fate::Failed(error),
                fate => fate,
            };
        };
        if let Some(ticket) = envelope.as_ref().and_then(Envelope::ticket)
            && let Err(error) = self.gate.inner().snooze(ticket, back_off).await
        {
            tracing::warn!(%ticket, %error, "the ticket's absence was not recorded");
        }
        Fate::Retry(why.into())
    }

    /// Judges a job that has arrived as `{"envelope", "attempts_spent", "id", "report"}`, and
    /// gives its fate.
    ///
    /// If it may run, a permit comes first. The host runs the handler, and responds
    /// `{"error", "back_off", "wants_retry"}`. `inputs` is an error if the job's arguments do not
    /// give them, and `report` is such a response if the job's own code raised it. A fate that has
    /// an `envelope` replaces the job's.
    pub fn deliver(&self, inputs: Result<Inputs, String>, arrival: &str) -> HostReply {
        let (jobs, arrival): (_, Arrival) = (self.clone(), data::read(arrival)?);
        let envelope = Option::<Envelope>::deserialize(&arrival.envelope);
        start_dialogue(async move |host| {
            let (dispatcher, mut is_put_back) = (&jobs.dispatcher, false);
            let fate = match (envelope, inputs) {
                (Ok(envelope), Ok(inputs)) => {
                    let handler = Handler {
                        jobs: &jobs,
                        inputs: &inputs,
                        host,
                        attempts_spent: arrival.attempts_spent,
                        id: arrival.id,
                        back_off: None,
                        is_put_back: &mut is_put_back,
                    };
                    let envelope = envelope.unwrap_or_default();
                    dispatcher.deliver(&inputs, envelope, handler).await
                }
                (Ok(envelope), Err(why)) => match &arrival.report {
                    Some(report) => {
                        is_put_back = report.is_put_back();
                        jobs.fail_unread(envelope, report, why).await
                    }
                    None => dispatcher.reject(envelope, why).await,
                },
                (Err(error), _) => {
                    let why = format!("its \"{}\" field is unreadable: {error}", Envelope::KEY);
                    dispatcher.reject(None, why).await
                }
            };
            let mut data = fate_data(fate, arrival.envelope, is_put_back);
            data["silent"] = json!(std::mem::take(&mut *jobs.silent.lock()));
            Ok(HostAnswer::Data(data))
        })
    }
}

struct Handler<'a> {
    jobs: &'a Jobs,
    inputs: &'a Inputs,
    host: Dialogue,
    attempts_spent: u32,
    id: Option<String>,
    back_off: Option<Duration>,
    is_put_back: &'a mut bool,
}

impl Delivery for Handler<'_> {
    type Output = ();

    fn attempts_spent(&self) -> u32 {
        self.attempts_spent
    }

    fn id(&self) -> Option<String> {
        self.id.clone()
    }

    async fn work(&mut self, run: Run) -> Result<(), BoxError> {
        let (guard, inputs) = (self.jobs.guard.clone(), self.inputs.clone());
        let permit = Permit::of_job(self.jobs.gate.clone(), run, PermitOrigin { guard, inputs });
        let permit = HostAnswer::Permit(permit);
        let report = Report::ask_for(&mut self.host, permit).await;
        (*self.is_put_back, self.back_off) = (report.is_put_back(), report.back_off());
        report.result()
    }

    fn stops_when_dropped(&self) -> bool {
        false
    }

    fn back_off(&self, _: &BoxError) -> Option<Duration> {
        self.back_off
    }
}
