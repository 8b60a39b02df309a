#![doc = include_str!("../README.md")]

mod job;
mod middleware;
mod poller;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sidekiq::{EnqueueOpts, Job, Processor, RedisPool, UnitOfWork, Worker};
use tollgate::{Gate, Guard, Paused, Ticket};
use tollgate_jobs::engine::{BoxError, Dispatcher, Envelope};
pub use tollgate_jobs::{EnqueueError, JobPolicy, PauseError, Run};

use middleware::Middleware;
use poller::Poller;
#[cfg(fuzzing)]
pub use poller::stamp_for;

/// A gate, and the Redis in which Sidekiq keeps its jobs. Make one and clone it, which is cheap.
#[derive(Clone)]
pub struct Sidekiq {
    gate: Gate,
    redis: RedisPool,
    poller: Arc<Poller>,
}

impl Sidekiq {
    /// `redis` must reach the same server and namespace as the processor's pool.
    pub fn new(gate: &Gate, redis: &RedisPool) -> Sidekiq {
        Sidekiq {
            gate: gate.clone(),
            redis: redis.clone(),
            poller: Arc::new(Poller::new(redis.clone())),
        }
    }

    /// Puts the jobs of the worker `W` under `guard`.
    pub fn guard<W: Worker<Args>, Args>(&self, guard: &Guard<Args>) -> Guarded<W, Args> {
        Guarded {
            sidekiq: self.clone(),
            dispatcher: Dispatcher::new(&self.gate, guard),
            opts: Arc::new(W::opts().into_opts()),
            delay: Duration::ZERO,
            worker: PhantomData,
        }
    }
}

impl fmt::Debug for Sidekiq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The pool's own output may show its password.
        f.debug_struct("Sidekiq")
            .field("gate", &self.gate)
            .finish_non_exhaustive()
    }
}

/// A worker whose jobs run under a guard. It enqueues them, and registers the worker and its
/// middleware with a processor. Cloning is cheap.
pub struct Guarded<W, Args> {
    sidekiq: Sidekiq,
    dispatcher: Dispatcher<Args>,
    opts: Arc<EnqueueOpts>,
    delay: Duration,
    worker: PhantomData<fn() -> W>,
}

impl<W, Args> Guarded<W, Args>
where
    W: Worker<Args> + 'static,
    Args: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    /// Replaces the default policy.
    #[must_use]
    pub fn policy(mut self, policy: JobPolicy) -> Self {
        self.dispatcher = self.dispatcher.policy(policy);
        self
    }

    /// A handle that enqueues with `opts` in place of the worker's own.
    #[must_use]
    pub fn with_opts(&self, opts: EnqueueOpts) -> Self {
        Guarded {
            opts: Arc::new(opts),
            ..self.clone()
        }
    }

    /// A handle whose jobs are held back for `delay`, as by `perform_in`.
    #[must_use]
    pub fn after(&self, delay: Duration) -> Self {
        Guarded {
            delay,
            ..self.clone()
        }
    }

    /// Registers `worker`, and adds the middleware that guards its jobs.
    ///
    /// It also spawns the task that moves due guarded jobs to their queues until the processor is
    /// cancelled. If this is cancelled, the worker is not registered.
    pub async fn register(&self, processor: &mut Processor, worker: W) {
        let middleware = Middleware {
            class: W::class_name(),
            coerces: !worker.disable_argument_coercion(),
            dispatcher: self.dispatcher.clone(),
        };
        processor.using(middleware).await;
        processor.register(worker);

        let poller = self.sidekiq.poller.clone();
        let stop = processor.get_cancellation_token();
        let class = W::class_name();
        tokio::spawn(async move { poller.run_until(class, || stop.is_cancelled()).await });
    }

    /// Pushes a job, with a new ticket under an ordered lock or a latest.
    ///
    /// If the push fails, or this is cancelled, the ticket is cancelled.
    pub async fn enqueue(&self, args: &Args) -> Result<Option<Ticket>, EnqueueError> {
        let job = self.job(args)?;
        let push = |envelope| self.push(job, envelope);
        self.dispatcher.enqueue(args, self.delay, push).await
    }

    /// Pushes a job with a ticket that was issued earlier, as when its first job was lost. A
    /// duplicate does no harm.
    ///
    /// If this fails or is cancelled, the job may have been pushed. The ticket stays in line.
    pub async fn enqueue_with_ticket(
        &self,
        args: &Args,
        ticket: &Ticket,
    ) -> Result<(), EnqueueError> {
        let pushed = self.push(self.job(args)?, Envelope::with_ticket(ticket));
        pushed.await.map_err(EnqueueError::Push)
    }

    /// Pushes the job that takes up a [paused](Run::pause) run, on whichever worker gets it.
    ///
    /// If this fails or is cancelled, the job may have been pushed. A duplicate does no harm.
    pub async fn resume(&self, args: &Args, paused: &Paused) -> Result<(), EnqueueError> {
        let pushed = self.push(self.job(args)?, Envelope::resuming(paused));
        pushed.await.map_err(EnqueueError::Push)
    }

    fn job(&self, args: &Args) -> Result<Job, EnqueueError> {
        let job = self.opts.create_job(W::class_name(), args);
        let job = job.map_err(|error| EnqueueError::Invalid(error.into()))?;
        if job.unique_for.is_some() && self.dispatcher.has_tickets() {
            let why = "a job with a ticket cannot use unique_for: that makes every job unique";
            return Err(EnqueueError::Invalid(why.into()));
        }
        Ok(job)
    }

    async fn push(&self, job: Job, envelope: Envelope) -> Result<(), BoxError> {
        let job = job::with_times_in_seconds(job::seal(job, &envelope));
        let mut work = UnitOfWork::from_job(job);
        match self.delay {
            Duration::ZERO => work.enqueue(&self.sidekiq.redis).await?,
            delay => work.schedule(&self.sidekiq.redis, delay).await?,
        }
        Ok(())
    }
}

impl<W, Args> Clone for Guarded<W, Args> {
    fn clone(&self) -> Self {
        Guarded {
            sidekiq: self.sidekiq.clone(),
            dispatcher: self.dispatcher.clone(),
            opts: self.opts.clone(),
            delay: self.delay,
            worker: PhantomData,
        }
    }
}

impl<W, Args> fmt::Debug for Guarded<W, Args> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guarded")
            .field("dispatcher", &self.dispatcher)
            .field("delay", &self.delay)
            .finish_non_exhaustive()
    }
}
