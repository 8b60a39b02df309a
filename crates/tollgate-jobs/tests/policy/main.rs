//! The policy, with a test standing in for the engine.

mod controls;
mod endings;
mod latest;
mod outages;
mod snoozes;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tollgate::{Gate, Guard, GuardBuilder, ManualClock, OrderedLock, Permit, Reason, Ticket};
use tollgate_jobs::engine::{BoxError, Delivery, Dispatcher, Envelope, Fate, Snooze};
use tollgate_jobs::{JobPolicy, Run};

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn ordered() -> GuardBuilder<()> {
    Guard::builder("job").with_ordered_lock(OrderedLock::new(), |_| "line")
}

/// A delivery of a handler, with the back-off that the engine would take after an error.
struct Attempt<H>(H, Option<Duration>);

impl<H, F> Delivery for Attempt<H>
where
    H: FnMut(Run) -> F + Send,
    F: Future<Output = Result<(), BoxError>> + Send,
{
    type Output = ();

    fn attempts_spent(&self) -> u32 {
        0
    }

    fn work(&mut self, run: Run) -> impl Future<Output = Result<(), BoxError>> + Send {
        (self.0)(run)
    }

    fn back_off(&self, _: &BoxError) -> Option<Duration> {
        self.1
    }
}

struct World {
    clock: ManualClock,
    gate: Gate,
    guard: Guard,
    jobs: Dispatcher<()>,
}

impl World {
    fn new(guard: GuardBuilder<()>, policy: JobPolicy) -> World {
        let clock = ManualClock::new(UNIX_EPOCH + secs(1_800_000_000));
        World::on(Gate::memory_with_clock(&clock), clock, guard, policy)
    }

    fn on(gate: Gate, clock: ManualClock, guard: GuardBuilder<()>, policy: JobPolicy) -> World {
        let guard = guard.build().unwrap();
        let jobs = Dispatcher::new(&gate, &guard).policy(policy);
        World {
            clock,
            gate,
            guard,
            jobs,
        }
    }

    async fn issue(&self) -> (Ticket, Envelope) {
        let ticket = self.gate.issue(&self.guard, &()).await.unwrap();
        let envelope = Envelope::with_ticket(&ticket);
        (ticket, envelope)
    }

    /// Holds the guard, as another worker would.
    async fn hold(&self, ticket: Option<&Ticket>) -> Permit {
        let mut call = self.gate.call(&self.guard, &());
        if let Some(ticket) = ticket {
            call = call.ticket(ticket);
        }
        call.acquire().await.unwrap().permit().unwrap()
    }

    /// Delivers a job whose handler succeeds.
    async fn deliver(&self, envelope: &Envelope) -> Fate<()> {
        self.try_with(envelope, None, |_| async { Ok(()) }).await
    }

    async fn try_with<F>(
        &self,
        envelope: &Envelope,
        back_off: Option<Duration>,
        handler: impl FnMut(Run) -> F + Send,
    ) -> Fate<()>
    where
        F: Future<Output = Result<(), BoxError>> + Send,
    {
        let carried = serde_json::from_value(envelope.to_json()).unwrap();
        let attempt = Attempt(handler, back_off);
        self.jobs.deliver(&(), carried, attempt).await
    }

    /// Delivers a job that must be snoozed, and gives bounds on its delay.
    async fn snooze(&self, envelope: &mut Envelope) -> (Duration, Duration) {
        let before = SystemTime::now();
        let snooze = snoozed(self.deliver(envelope).await);
        *envelope = snooze.envelope().clone();
        let due = UNIX_EPOCH + secs(snooze.due());
        let from = |time| due.duration_since(time).unwrap_or_default();
        (from(SystemTime::now()), from(before))
    }
}

fn impatient() -> JobPolicy {
    JobPolicy::new().wait_in_place(Duration::ZERO)
}

#[track_caller]
fn snoozed(fate: Fate<()>) -> Snooze {
    match fate {
        Fate::Snoozed(snooze) => snooze,
        other => panic!("expected a snooze, got {other:?}"),
    }
}

#[track_caller]
fn assert_done(fate: Fate<()>) {
    assert!(matches!(fate, Fate::Done(())), "{fate:?}");
}

#[track_caller]
fn assert_skipped(fate: Fate<()>, reason: Reason) {
    let is_expected = matches!(&fate, Fate::Skipped(why) if why.reason() == reason);
    assert!(is_expected, "{fate:?}");
}

#[track_caller]
fn assert_dead(fate: Fate<()>, cause: &str) {
    let (Fate::Failed(error) | Fate::Rejected(error)) = fate else {
        panic!("expected a death, got {fate:?}");
    };
    assert!(error.to_string().contains(cause), "{error}");
}
