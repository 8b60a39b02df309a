//! apalis, on Redis and on SQLite.

use std::sync::Arc;
use std::time::Duration;

use apalis::prelude::{
    BackendExt, Data, Task, TaskBuilder, TaskSink, WorkerBuilder, WorkerBuilderExt, WorkerContext,
};
use apalis_redis::{ConnectionManager, RedisStorage};
use apalis_sqlite::{SqlitePool, SqliteStorage};
use async_trait::async_trait;
use redis::AsyncCommands;
use redis::aio::ConnectionManagerConfig;
use serde_json::Value;
use tokio::sync::watch;
use tollgate::{Gate, Guard, Paused, Ticket};
use tollgate_apalis::{EnqueueError, Guarded, Handled, JobPolicy, Run};

use crate::{Handler, Job, Queue, Workers};

const POLL: Duration = Duration::from_millis(100);

/// Short, so that a killed worker's tasks come back within seconds.
const HEARTBEAT: Duration = Duration::from_secs(1);
const MISSED_HEARTBEATS: usize = 6;

struct Apalis<B, Db> {
    guarded: Guarded<Job, B>,
    storage: B,
    db: Db,
}

pub async fn on_redis(
    url: &str,
    gate: &Gate,
    guard: Guard<Job>,
    policy: JobPolicy,
) -> Arc<dyn Queue> {
    // The client's own timeouts are too short for a busy machine.
    let patient = ConnectionManagerConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let client = redis::Client::open(url).unwrap();
    let db = ConnectionManager::new_with_config(client, patient).await;
    let db = db.unwrap();
    let config = apalis_redis::Config::default()
        .queue("jobs")
        .heartbeat_interval(HEARTBEAT)
        .missed_heartbeats(MISSED_HEARTBEATS);
    let storage = RedisStorage::new(db.clone()).with_config(config);
    Arc::new(Apalis {
        guarded: Guarded::new(gate, &guard, storage.clone()).policy(policy),
        storage,
        db,
    })
}

pub async fn on_sqlite(
    url: &str,
    gate: &Gate,
    guard: Guard<Job>,
    policy: JobPolicy,
) -> Arc<dyn Queue> {
    // With one connection, writers queue in the pool and never meet SQLite's busy timeout.
    let pool = apalis_sqlite::SqlitePoolOptions::new().max_connections(1);
    let db = pool.connect(url).await.unwrap();
    SqliteStorage::setup(&db).await.unwrap();
    let storage = SqliteStorage::new(&db);
    Arc::new(Apalis {
        guarded: Guarded::new(gate, &guard, storage.clone()).policy(policy),
        storage,
        db,
    })
}

pub async fn set_sqlite_full(url: &str, is_full: bool) {
    let statement = match is_full {
        true => {
            "CREATE TRIGGER no_room BEFORE INSERT ON Jobs BEGIN SELECT RAISE(FAIL, 'full'); END"
        }
        false => "DROP TRIGGER no_room",
    };
    let db = SqlitePool::connect(url).await.unwrap();
    sqlx::query(statement).execute(&db).await.unwrap();
}

/// Looks inside a backend.
trait Inspect {
    async fn backlog(&self) -> usize;

    /// The stored results of the tasks that are dead, or else of those that are done.
    async fn results(&self, of_dead: bool) -> Vec<String>;
}

impl Inspect for ConnectionManager {
    async fn backlog(&self) -> usize {
        let mut counts = redis::pipe();
        counts.atomic().hlen("jobs:data");
        counts.scard("jobs:done").scard("jobs:dead");
        let counts = counts.query_async(&mut self.clone()).await;
        let (all, done, dead): (usize, usize, usize) = counts.unwrap();
        all.saturating_sub(done + dead)
    }

    async fn results(&self, of_dead: bool) -> Vec<String> {
        let mut db = self.clone();
        let set = if of_dead { "jobs:dead" } else { "jobs:done" };
        let ids: Vec<String> = db.smembers(set).await.unwrap();
        if ids.is_empty() {
            return Vec::new();
        }
        let mut results = redis::pipe();
        for id in ids {
            results.hget(format!("jobs:meta:{id}"), "result");
        }
        results.query_async(&mut db).await.unwrap()
    }
}

impl Inspect for SqlitePool {
    async fn backlog(&self) -> usize {
        let sql = "SELECT count(*) FROM Jobs WHERE status NOT IN ('Done', 'Killed')";
        let count: i64 = sqlx::query_scalar(sql).fetch_one(self).await.unwrap();
        count as usize
    }

    async fn results(&self, of_dead: bool) -> Vec<String> {
        let query = sqlx::query_scalar("SELECT last_result FROM Jobs WHERE status = ?");
        let status = if of_dead { "Killed" } else { "Done" };
        query.bind(status).fetch_all(self).await.unwrap()
    }
}

fn parse(result: &str) -> Result<Handled<()>, String> {
    serde_json::from_str(result).unwrap()
}

/// A macro, because the bounds that a generic worker needs are longer than this.
macro_rules! queue {
    ($storage:ty, $db:ty) => {
        #[async_trait]
        impl Queue for Apalis<$storage, $db> {
            async fn enqueue(
                &self,
                job: Job,
                attempts: usize,
            ) -> Result<Option<Ticket>, EnqueueError> {
                let task = TaskBuilder::new(job).max_attempts(attempts);
                self.guarded.enqueue(task.build()).await
            }

            async fn enqueue_with_ticket(&self, job: Job, ticket: &Ticket) {
                self.guarded.enqueue_with_ticket(job, ticket).await.unwrap();
            }

            async fn resume(&self, job: Job, paused: &Paused) {
                self.guarded.resume(job, paused).await.unwrap();
            }

            async fn push_bare(&self, job: Job, envelope: Option<Value>) {
                let mut metadata = Task::new(job).metadata().clone();
                metadata.extend(envelope.map(|json| ("tollgate", json.to_string())));
                let task = TaskBuilder::new(job).with_metadata(metadata).build();
                self.storage.clone().push_task(task).await.unwrap();
            }

            async fn work(&self, concurrency: usize, handler: Handler) -> Workers {
                let context = WorkerContext::new(&format!("worker-{}", fastrand::u64(..)));
                let worker = WorkerBuilder::new(context)
                    .backend(self.storage.clone().poll_with_interval(POLL))
                    .concurrency(concurrency)
                    .layer(self.guarded.clone())
                    .build(move |job: Job, run: Data<Run>| handler(job, run.0));
                let (stop, mut stopped) = watch::channel(());
                let signal = async move {
                    let _ = stopped.changed().await;
                    Ok::<_, std::io::Error>(())
                };
                let running = tokio::spawn(worker.run_until(signal));
                tokio::spawn(async {
                    if let Ok(Err(error)) = running.await {
                        eprintln!("an apalis worker has stopped: {error}");
                    }
                });
                Workers(Box::new(move || stop.send_replace(())))
            }

            async fn backlog(&self) -> usize {
                self.db.backlog().await
            }

            async fn dead(&self) -> Vec<String> {
                let results = self.db.results(true).await;
                results.iter().map(|it| parse(it).unwrap_err()).collect()
            }

            async fn skipped(&self) -> Vec<String> {
                let reason = |result: String| match parse(&result) {
                    Ok(Handled::Skipped { reason, .. }) => Some(reason.to_string()),
                    _ => None,
                };
                let results = self.db.results(false).await;
                results.into_iter().filter_map(reason).collect()
            }
        }
    };
}

queue!(RedisStorage<Job>, ConnectionManager);
queue!(SqliteStorage<Job>, SqlitePool);
