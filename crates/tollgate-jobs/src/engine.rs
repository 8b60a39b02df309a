//! The half of an integration that is the same for every engine.
//!
//! An integration pushes jobs through [`Dispatcher::enqueue`], each with its [`Envelope`]. It
//! hands each one that arrives to [`Dispatcher::deliver`], and carries out the [`Fate`].

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tollgate::{Gate, Guard, Objection, RuleKind, Ticket};

use crate::JobPolicy;
use crate::Run;
use crate::admit::Silence;
use crate::backlog::Backlog;
pub use crate::envelope::Envelope;
use crate::held::Looks;
use crate::trust::Trust;

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Applies a [`JobPolicy`] to the jobs of one guard. Cloning is cheap.
pub struct Dispatcher<I> {
    pub(crate) gate: Gate,
    pub(crate) guard: Guard<I>,
    pub(crate) policy: JobPolicy,
    /// The latest report of each silent ticket.
    pub(crate) reported: Arc<Mutex<HashMap<Ticket, Silence>>>,
    pub(crate) backlog: Arc<Mutex<Backlog>>,
    pub(crate) looks: Arc<Mutex<Looks>>,
    pub(crate) trust: Arc<Mutex<Trust>>,
}

impl<I> Dispatcher<I> {
    /// With the default policy.
    pub fn new(gate: &Gate, guard: &Guard<I>) -> Self {
        Dispatcher {
            gate: gate.clone(),
            guard: guard.clone(),
            policy: JobPolicy::new(),
            reported: Arc::default(),
            backlog: Arc::default(),
            looks: Arc::default(),
            trust: Arc::default(),
        }
    }

    /// Replaces the policy.
    #[must_use]
    pub fn policy(mut self, policy: JobPolicy) -> Self {
        self.policy = policy;
        self
    }

    /// Whether the guard has an ordered lock.
    pub fn is_ordered(&self) -> bool {
        self.has(RuleKind::OrderedLock)
    }

    /// Whether the guard has an ordered lock or a latest, so that its jobs carry tickets.
    pub fn has_tickets(&self) -> bool {
        self.is_ordered() || self.has(RuleKind::Latest)
    }

    pub(crate) fn has(&self, kind: RuleKind) -> bool {
        self.guard.rules().any(|rule| rule.kind() == kind)
    }
}

impl<I> Clone for Dispatcher<I> {
    fn clone(&self) -> Self {
        Dispatcher {
            gate: self.gate.clone(),
            guard: self.guard.clone(),
            policy: self.policy.clone(),
            reported: self.reported.clone(),
            backlog: self.backlog.clone(),
            looks: self.looks.clone(),
            trust: self.trust.clone(),
        }
    }
}

impl<I> fmt::Debug for Dispatcher<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("guard", &self.guard.name())
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

/// One arrival of a job at a worker.
pub trait Delivery: Send {
    /// What the handler returns.
    type Output: Send;

    /// How many times the job's handler has been started and has not succeeded.
    fn attempts_spent(&self) -> u32;

    /// The engine's id for the job, which is its call's [label](tollgate::Call::label) if the guard
    /// keeps a history.
    fn id(&self) -> Option<String> {
        None
    }

    /// Runs the handler. It is called once at most, and dropped if the lease is lost.
    fn work(&mut self, run: Run) -> impl Future<Output = Result<Self::Output, BoxError>> + Send;

    /// Whether dropping `work`'s future stops the handler, as it does not one on another thread.
    ///
    /// If not, the handler's own result counts even after a lost lease.
    #[doc(hidden)]
    fn stops_when_dropped(&self) -> bool {
        true
    }

    /// The longest that the engine will wait to retry after `error`, or `None` if it will not.
    fn back_off(&self, error: &BoxError) -> Option<Duration>;
}

/// What the engine must do with a job. It is exhaustive, since an engine must carry out each.
#[derive(Debug)]
#[must_use]
pub enum Fate<T> {
    /// Acknowledge it: the handler succeeded, or paused its run.
    Done(T),
    /// Acknowledge it, and record why it did not run.
    Skipped(Objection),
    /// Schedule it again without spending an attempt.
    Snoozed(Snooze),
    /// Retry it: the handler failed, with attempts left.
    Retry(BoxError),
    /// Send it to the dead set: the handler failed for the last time.
    Failed(BoxError),
    /// Send it to the dead set: it cannot run.
    Rejected(BoxError),
}

/// When, why and with what a job is to come back.
#[derive(Debug)]
pub struct Snooze {
    pub(crate) envelope: Box<Envelope>,
    pub(crate) due: u64,
    pub(crate) why: String,
}

impl Snooze {
    /// Replaces the job's envelope.
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// The Unix second at which it is due. Jobs of one second should return in ticket order.
    pub fn due(&self) -> u64 {
        self.due
    }

    /// As [`due`](Snooze::due), plus a fraction that sorts the jobs of that second by ticket.
    pub fn due_in_order(&self) -> f64 {
        let number = self.envelope.ticket().map_or(0, Ticket::number);
        // A float of this size is precise to under a microsecond.
        self.due as f64 + (number % 100_000) as f64 / 1e6
    }

    /// The cause, for people.
    pub fn why(&self) -> &str {
        &self.why
    }
}

pub(crate) fn unix_time() -> Duration {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default()
}
