//! The server middleware for one worker class.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::json;
use sidekiq::redis_rs::pipe;
use sidekiq::{ChainIter, Error, Job, RedisPool, Result, RetryOpts, ServerMiddleware, WorkerRef};
use tollgate::Objection;
use tollgate_jobs::Run;
use tollgate_jobs::engine::{BoxError, Delivery, Dispatcher, Fate, Snooze};

use crate::job::{self, unix_time};

const SKIPPED_LIST: &str = "tollgate:skipped";
const SKIPS_KEPT: usize = 10_000;

/// A job in hand exists nowhere else, so putting it back is worth a few tries.
const PUT_BACK_TRIES: u32 = 5;

pub(crate) struct Middleware<Args> {
    pub class: String,
    pub coerces: bool,
    pub dispatcher: Dispatcher<Args>,
}

#[async_trait]
impl<Args> ServerMiddleware for Middleware<Args>
where
    Args: DeserializeOwned + Send + Sync + 'static,
{
    async fn call(
        &self,
        chain: ChainIter,
        job: &Job,
        worker: Arc<WorkerRef>,
        redis: RedisPool,
    ) -> Result<()> {
        if job.class != self.class {
            return chain.next(job, worker, redis).await;
        }
        let (bare, envelope) = job::open(job);
        let fate = match (envelope, job::args(&bare, self.coerces)) {
            (Ok(envelope), Ok(args)) => {
                let arrival = Arrival {
                    chain,
                    job: &bare,
                    worker,
                    redis: &redis,
                };
                self.dispatcher.deliver(&args, envelope, arrival).await
            }
            (Ok(envelope), Err(error)) => {
                let why = format!("its arguments are unreadable: {error}");
                self.dispatcher.reject(Some(envelope), why).await
            }
            (Err(error), _) => {
                let why = format!("its \"tollgate\" argument is unreadable: {error}");
                self.dispatcher.reject(None, why).await
            }
        };
        match fate {
            Fate::Done(()) => Ok(()),
            Fate::Skipped(why) => {
                // An error from here would have the engine retry a job that has nothing left to do.
                if let Err(error) = record_skip(&redis, job, &why).await {
                    tracing::warn!(jid = job.jid, %why, %error, "the skip was not recorded");
                }
                Ok(())
            }
            Fate::Snoozed(snooze) => schedule(&redis, bare, &snooze).await,
            Fate::Rejected(why) => bury(&redis, job.clone(), &why).await,
            // The engine counts attempts as `back_off` does, and retries or buries the job itself.
            Fate::Retry(error) | Fate::Failed(error) => {
                Err(error.downcast().map_or_else(Error::Any, |own| *own))
            }
        }
    }
}

struct Arrival<'a> {
    chain: ChainIter,
    job: &'a Job,
    worker: Arc<WorkerRef>,
    redis: &'a RedisPool,
}

impl Delivery for Arrival<'_> {
    type Output = ();

    fn attempts_spent(&self) -> u32 {
        // Sidekiq's count is absent at first, and 0 after one failure.
        let count = self.job.retry_count;
        count.map_or(0, |count| (count as u32).saturating_add(1))
    }

    fn id(&self) -> Option<String> {
        Some(self.job.jid.clone())
    }

    async fn work(&mut self, _: Run) -> std::result::Result<(), BoxError> {
        let (worker, redis) = (self.worker.clone(), self.redis.clone());
        Ok(self.chain.next(self.job, worker, redis).await?)
    }

    fn back_off(&self, _: &BoxError) -> Option<Duration> {
        let retries = match self.job.retry {
            RetryOpts::Yes => self.worker.max_retries(),
            RetryOpts::Max(retries) => retries,
            RetryOpts::Never => 0,
        };
        // The top of the range from which the engine draws.
        let count = u64::from(self.attempts_spent());
        let seconds = count
            .saturating_pow(4)
            .saturating_add(15 + 10 * (count + 1));
        (count < retries as u64).then(|| Duration::from_secs(seconds))
    }
}

async fn schedule(redis: &RedisPool, bare: Job, snooze: &Snooze) -> Result<()> {
    let job = job::seal(bare, snooze.envelope());
    put_back(redis, "schedule", job, snooze.due_in_order()).await
}

async fn bury(redis: &RedisPool, mut job: Job, why: &BoxError) -> Result<()> {
    let now = unix_time();
    job.error_class = Some("Tollgate::Rejected".into());
    job.error_message = Some(why.to_string());
    job.failed_at.get_or_insert(now.as_secs_f64());
    job.retry_count.get_or_insert(0);
    put_back(redis, "dead", job, now.as_secs_f64()).await
}

async fn put_back(redis: &RedisPool, set: &str, job: Job, score: f64) -> Result<()> {
    let job = job::with_times_in_seconds(job);
    let payload = serde_json::to_string(&job)?;
    let add = async || -> Result<()> {
        redis.get().await?.zadd(set.into(), &payload, score).await?;
        Ok(())
    };
    for _ in 1..PUT_BACK_TRIES {
        match add().await {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!(jid = job.jid, set, %error, "the job was not put back"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    add().await
}

/// Sidekiq keeps nothing of a job that is acknowledged, so the latest skips are kept in a list.
async fn record_skip(redis: &RedisPool, job: &Job, why: &Objection) -> Result<()> {
    let record = json!({
        "reason": why.reason(),
        "why": why.to_string(),
        "at": unix_time().as_secs(),
        "job": job,
    });
    let mut connection = redis.get().await?;
    let mut push = connection.cmd_with_key("LPUSH", SKIPPED_LIST.into());
    let mut trim = connection.cmd_with_key("LTRIM", SKIPPED_LIST.into());
    push.arg(record.to_string());
    trim.arg(0).arg(SKIPS_KEPT - 1);
    let mut both = pipe();
    both.add_command(push).add_command(trim);
    Ok(both
        .exec_async(connection.unnamespaced_borrow_mut())
        .await?)
}
