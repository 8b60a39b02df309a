#![doc = include_str!("../README.md")]

mod layer;
mod task;

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use apalis_core::backend::finalize::Durable;
use apalis_core::backend::{BackendConfig, TaskSink};
use apalis_core::error::BoxDynError;
use apalis_core::task::Task;
use tollgate::{Gate, Guard, Paused, Ticket};
use tollgate_jobs::engine::{Dispatcher, Envelope};
pub use tollgate_jobs::{EnqueueError, JobPolicy, PauseError, Run};
use ulid::Ulid;

pub use layer::{GuardedService, Handled};

/// A backend that keeps tasks until they are due, such as apalis's Redis or SQLite.
pub trait Storage<Args>:
    TaskSink<Args, Durable> + BackendConfig<Id = Ulid> + Clone + Send + Sync + 'static
{
}

impl<Args, B> Storage<Args> for B where
    B: TaskSink<Args, Durable> + BackendConfig<Id = Ulid> + Clone + Send + Sync + 'static
{
}

/// A queue whose tasks run under a guard. It enqueues them, and is the layer for their worker.
///
/// Cloning is cheap.
pub struct Guarded<Args, B> {
    dispatcher: Dispatcher<Args>,
    storage: B,
}

impl<Args, B> Guarded<Args, B>
where
    Args: Clone + Send + Sync + 'static,
    B: Storage<Args>,
{
    /// Guards the tasks of `storage`, which must be on the same queue as the worker's backend.
    pub fn new(gate: &Gate, guard: &Guard<Args>, storage: B) -> Self {
        Guarded {
            dispatcher: Dispatcher::new(gate, guard),
            storage,
        }
    }

    /// Replaces the default policy.
    #[must_use]
    pub fn policy(mut self, policy: JobPolicy) -> Self {
        self.dispatcher = self.dispatcher.policy(policy);
        self
    }

    /// Pushes a task, or bare arguments, with a new ticket under an ordered lock or a latest.
    ///
    /// If the push fails, or this is cancelled, the ticket is cancelled.
    pub async fn enqueue(
        &self,
        task: impl Into<Task<Args>>,
    ) -> Result<Option<Ticket>, EnqueueError> {
        let task = task.into();
        let may_be_dropped = task.idempotency_key().is_some() || task.task_id().is_some();
        if may_be_dropped && self.dispatcher.has_tickets() {
            let why = "a task with a ticket cannot have an idempotency key or an id of its own: \
                apalis drops a repeat in silence, and its ticket would block the line";
            return Err(EnqueueError::Invalid(why.into()));
        }
        let due = Duration::from_secs(task.run_at().unwrap_or(0));
        let push = |envelope| self.push(task::first(task.clone(), &envelope, unix_time()));
        let delay = due.saturating_sub(unix_time());
        self.dispatcher.enqueue(&task.args, delay, push).await
    }

    /// Pushes a task with a ticket that was issued earlier, as when its first task was lost or has
    /// halted its line. A duplicate does no harm.
    ///
    /// If this fails or is cancelled, the task may have been pushed. The ticket stays in line.
    pub async fn enqueue_with_ticket(
        &self,
        task: impl Into<Task<Args>>,
        ticket: &Ticket,
    ) -> Result<(), EnqueueError> {
        let task = task::first(task.into(), &Envelope::with_ticket(ticket), unix_time());
        self.push(task).await.map_err(EnqueueError::Push)
    }

    /// Pushes the task that takes up a [paused](Run::pause) run, on whichever worker gets it.
    ///
    /// If this fails or is cancelled, the task may have been pushed. A duplicate does no harm.
    pub async fn resume(
        &self,
        task: impl Into<Task<Args>>,
        paused: &Paused,
    ) -> Result<(), EnqueueError> {
        let task = task::first(task.into(), &Envelope::resuming(paused), unix_time());
        self.push(task).await.map_err(EnqueueError::Push)
    }

    async fn push(&self, task: Task<Args>) -> Result<(), BoxDynError> {
        Ok(self.storage.clone().push_task(task).await?)
    }
}

fn unix_time() -> Duration {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default()
}

impl<Args, B: Clone> Clone for Guarded<Args, B> {
    fn clone(&self) -> Self {
        Guarded {
            dispatcher: self.dispatcher.clone(),
            storage: self.storage.clone(),
        }
    }
}

impl<Args, B> fmt::Debug for Guarded<Args, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A storage's own output may show its password.
        f.debug_struct("Guarded")
            .field("dispatcher", &self.dispatcher)
            .finish_non_exhaustive()
    }
}
