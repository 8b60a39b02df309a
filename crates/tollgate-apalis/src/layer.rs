//! The layer around a worker's handler.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use apalis_core::error::{AbortError, BoxDynError};
use apalis_core::layers::{Layer, Service};
use apalis_core::task::Task;
use apalis_core::task::status::Status;
use serde::{Deserialize, Serialize};
use tollgate::Reason;
use tollgate_jobs::Run;
use tollgate_jobs::engine::{Delivery, Fate, Snooze};

use crate::{Guarded, Storage, task};

/// What became of an acknowledged task. apalis stores it as the task's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Handled<T> {
    /// The handler returned this.
    Done(T),
    /// The handler was not to be run.
    #[non_exhaustive]
    Skipped {
        /// For programs.
        reason: Reason,
        /// For people.
        why: String,
    },
    /// The task goes on as a copy.
    #[non_exhaustive]
    Snoozed {
        /// The copy's id.
        task_id: String,
        /// The Unix second at which it is due.
        run_at: u64,
        /// For people.
        why: String,
    },
}

/// A handler under a guard, from [`Guarded`] as a layer.
#[derive(Debug, Clone)]
pub struct GuardedService<Args, B, S> {
    guarded: Guarded<Args, B>,
    handler: S,
}

impl<Args, B: Clone, S> Layer<S> for Guarded<Args, B> {
    type Service = GuardedService<Args, B, S>;

    fn layer(&self, handler: S) -> Self::Service {
        GuardedService {
            guarded: self.clone(),
            handler,
        }
    }
}

impl<Args, B, S> Service<Task<Args>> for GuardedService<Args, B, S>
where
    Args: Clone + Send + Sync + 'static,
    B: Storage<Args>,
    S: Service<Task<Args>> + Clone + Send + 'static,
    S::Response: Send,
    S::Error: Into<BoxDynError>,
    S::Future: Send,
{
    type Response = Handled<S::Response>;
    type Error = BoxDynError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxDynError>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxDynError>> {
        self.handler.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, task: Task<Args>) -> Self::Future {
        // The task takes the handler that was found ready, and a clone stays behind.
        let fresh = self.handler.clone();
        let handler = mem::replace(&mut self.handler, fresh);
        let guarded = self.guarded.clone();
        Box::pin(async move {
            let fate = guarded.deliver(&task, handler).await;
            // The backend goes by the status, which apalis sets only around the bare handler.
            let status = task.raw_status().clone();
            let result = guarded.carry_out(fate, task).await;
            status.store(match &result {
                Ok(_) => Status::Done,
                Err(error) if error.is::<AbortError>() => Status::Killed,
                Err(_) => Status::Failed,
            });
            result
        })
    }
}

impl<Args, B> Guarded<Args, B>
where
    Args: Clone + Send + Sync + 'static,
    B: Storage<Args>,
{
    async fn deliver<S>(&self, task: &Task<Args>, handler: S) -> Fate<S::Response>
    where
        S: Service<Task<Args>, Response: Send, Error: Into<BoxDynError>, Future: Send> + Send,
    {
        let envelope = match task::envelope(task) {
            Ok(envelope) => envelope,
            Err(error) => {
                let why = format!("its \"tollgate\" metadata is unreadable: {error}");
                return self.dispatcher.reject(None, why).await;
            }
        };
        let arrival = Arrival {
            task,
            handler,
            spent_by_earlier_copies: envelope.attempts_spent(),
        };
        self.dispatcher.deliver(&task.args, envelope, arrival).await
    }

    async fn carry_out<T>(
        &self,
        fate: Fate<T>,
        task: Task<Args>,
    ) -> Result<Handled<T>, BoxDynError> {
        match fate {
            Fate::Done(output) => Ok(Handled::Done(output)),
            Fate::Skipped(objection) => Ok(Handled::Skipped {
                reason: objection.reason(),
                why: objection.to_string(),
            }),
            Fate::Snoozed(snooze) => self.snooze(task, snooze).await,
            Fate::Retry(error) => Err(error),
            Fate::Failed(error) if error.is::<AbortError>() => Err(error),
            Fate::Failed(error) | Fate::Rejected(error) => Err(AbortError::new(error).into()),
        }
    }

    /// If the copy cannot be pushed, the error has the engine deliver the original again.
    async fn snooze<T>(&self, task: Task<Args>, snooze: Snooze) -> Result<Handled<T>, BoxDynError> {
        let copy = task::copy(task, &snooze);
        let task_id = copy.task_id().map(ToString::to_string).unwrap_or_default();
        let pushed = self.push(copy).await;
        pushed.map_err(|error| format!("the task could not be snoozed: {error}"))?;
        Ok(Handled::Snoozed {
            task_id,
            run_at: snooze.due(),
            why: snooze.why().to_owned(),
        })
    }
}

struct Arrival<'a, Args, S> {
    task: &'a Task<Args>,
    handler: S,
    spent_by_earlier_copies: u32,
}

impl<Args, S> Delivery for Arrival<'_, Args, S>
where
    Args: Clone + Send + Sync,
    S: Service<Task<Args>, Response: Send, Error: Into<BoxDynError>, Future: Send> + Send,
{
    type Output = S::Response;

    fn attempts_spent(&self) -> u32 {
        let own = self.task.attempt() as u32;
        self.spent_by_earlier_copies.saturating_add(own)
    }

    fn id(&self) -> Option<String> {
        self.task.task_id().map(ToString::to_string)
    }

    async fn work(&mut self, run: Run) -> Result<S::Response, BoxDynError> {
        let mut task = self.task.clone();
        task.inject_data(run);
        self.handler.call(task).await.map_err(Into::into)
    }

    fn back_off(&self, error: &BoxDynError) -> Option<Duration> {
        // Clones share the count, so by now it includes the attempt that failed.
        let is_last = error.is::<AbortError>() || task::attempts_left(self.task) == 0;
        // Redis waits a second for each attempt. The SQL backends do not wait.
        (!is_last).then(|| Duration::from_secs(self.task.attempt() as u64))
    }
}
