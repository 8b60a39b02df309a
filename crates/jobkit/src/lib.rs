//! Runs guarded jobs on every engine alike, for tests and benchmarks. Whatever fails here panics.

mod apalis;
pub mod ledger;
mod sidekiq;

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;
use tollgate::{Gate, Guard, Paused, Ticket};
use tollgate_jobs::engine::BoxError;
use tollgate_jobs::{EnqueueError, JobPolicy, Run};
use tollgate_testkit::Redis;

/// A job engine and its backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Engine {
    /// apalis on Redis.
    ApalisRedis,
    /// apalis on SQLite.
    ApalisSqlite,
    /// rusty-sidekiq.
    Sidekiq,
}

/// The one kind of job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    /// Whose it is.
    pub account: u32,
    /// Which of that account's it is.
    pub number: u32,
    /// Tells a duplicate from its original.
    pub is_copy: bool,
}

impl Job {
    /// An original.
    pub fn new(account: u32, number: u32) -> Job {
        Job {
            account,
            number,
            is_copy: false,
        }
    }
}

type Handling = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;

/// A job's handler, from [`handler`].
pub type Handler = Arc<dyn Fn(Job, Run) -> Handling + Send + Sync>;

/// Boxes a handler.
pub fn handler<F>(handle: impl Fn(Job, Run) -> F + Send + Sync + 'static) -> Handler
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    Arc::new(move |job, run| Box::pin(handle(job, run)))
}

/// One guarded queue.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Enqueues a job that may be tried `attempts` times.
    async fn enqueue(&self, job: Job, attempts: usize) -> Result<Option<Ticket>, EnqueueError>;

    /// Enqueues a job with a ticket that exists.
    async fn enqueue_with_ticket(&self, job: Job, ticket: &Ticket);

    /// Enqueues the job that takes up a paused run.
    async fn resume(&self, job: Job, paused: &Paused);

    /// Pushes through the engine alone, as another producer would.
    async fn push_bare(&self, job: Job, envelope: Option<Value>);

    /// Starts workers that run `concurrency` jobs at once.
    async fn work(&self, concurrency: usize, handler: Handler) -> Workers;

    /// How many jobs the engine is keeping to run now or later.
    async fn backlog(&self) -> usize;

    /// The error of each job in the dead set.
    async fn dead(&self) -> Vec<String>;

    /// The recorded reason of each skip.
    async fn skipped(&self) -> Vec<String>;

    /// Makes failed jobs due now, where the engine's back-off is too long for a test.
    async fn cut_back_off(&self) {}
}

/// Running workers. Dropped, they finish their jobs and stop.
pub struct Workers(Box<dyn Fn() + Send + Sync>);

impl Drop for Workers {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Where a queue is kept, for any process to open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// Whose queue it is.
    pub engine: Engine,
    /// Its Redis server or SQLite file.
    pub url: String,
}

impl Address {
    /// Connects to the queue.
    pub async fn open(&self, gate: &Gate, guard: Guard<Job>, policy: JobPolicy) -> Arc<dyn Queue> {
        match self.engine {
            Engine::ApalisRedis => apalis::on_redis(&self.url, gate, guard, policy).await,
            Engine::ApalisSqlite => apalis::on_sqlite(&self.url, gate, guard, policy).await,
            Engine::Sidekiq => sidekiq::open(&self.url, gate, guard, policy).await,
        }
    }
}

/// An empty queue, in a server or a file of its own.
pub struct Site {
    /// How to reach it.
    pub address: Address,
    home: Home,
}

enum Home {
    Redis(Box<Redis>),
    Folder(#[expect(dead_code, reason = "it is kept for its drop")] TempDir),
}

impl Site {
    /// Starts what `engine` needs.
    pub fn start(engine: Engine) -> Site {
        let (url, home) = if engine == Engine::ApalisSqlite {
            let folder = TempDir::new().unwrap();
            let url = format!("sqlite:{}/queue.db?mode=rwc", folder.path().display());
            (url, Home::Folder(folder))
        } else {
            let redis = Redis::start();
            (redis.url(), Home::Redis(Box::new(redis)))
        };
        let address = Address { engine, url };
        Site { address, home }
    }

    /// Makes the queue refuse new jobs, as a full one does, or accept them again.
    pub async fn set_full(&self, is_full: bool) {
        match &self.home {
            Home::Redis(redis) => {
                let bytes = if is_full { "1" } else { "0" };
                let reply = redis.command(&["CONFIG", "SET", "maxmemory", bytes]);
                assert_eq!(reply.text(), "OK");
            }
            Home::Folder(_) => apalis::set_sqlite_full(&self.address.url, is_full).await,
        }
    }
}

/// Polls until `condition` holds, and panics, naming `what`, if it does not within five minutes.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
