//! What is particular to apalis.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use apalis::prelude::*;
use apalis_sqlite::{SqlitePool, SqlitePoolOptions, SqliteStorage};
use tollgate::{Gate, Guard, GuardBuilder, Lock};
use tollgate_apalis::{EnqueueError, Guarded};
use tollgate_jobkit::{Job, until};

use crate::rig::{account, brisk, ordered};

type Queue = Guarded<Job, SqliteStorage<Job>>;

async fn open(gate: &Gate, guard: GuardBuilder<Job>) -> (Queue, SqlitePool) {
    let pool = SqlitePoolOptions::new().max_connections(1);
    let db = pool.connect("sqlite::memory:").await.unwrap();
    SqliteStorage::setup(&db).await.unwrap();
    let queue = Guarded::new(gate, &guard.build().unwrap(), SqliteStorage::new(&db));
    (queue.policy(brisk()), db)
}

/// Returns the numbers of the jobs that have run.
fn work(queue: &Queue, db: &SqlitePool, result: fn(u32) -> Result<(), BoxDynError>) -> Runs {
    let runs = Runs::default();
    let log = runs.clone();
    let worker = WorkerBuilder::new("worker")
        .backend(SqliteStorage::<Job>::new(db).poll_with_interval(Duration::from_millis(50)))
        .layer(queue.clone())
        .build(move |job: Job| {
            log.lock().unwrap().push(job.number);
            std::future::ready(result(job.number))
        });
    tokio::spawn(worker.run());
    runs
}

type Runs = Arc<Mutex<Vec<u32>>>;

async fn count(db: &SqlitePool, sql: &'static str) -> i64 {
    sqlx::query_scalar(sql).fetch_one(db).await.unwrap()
}

#[tokio::test]
async fn an_abort_is_the_last_attempt() {
    let (queue, db) = open(&Gate::memory(), ordered()).await;
    queue.enqueue(Job::new(0, 1)).await.unwrap();
    queue.enqueue(Job::new(0, 2)).await.unwrap();
    let runs = work(&queue, &db, |_| Err(AbortError::new("no such card").into()));

    let skipped = "SELECT count(*) FROM Jobs WHERE last_result LIKE '%chain_failed%'";
    let killed = "SELECT count(*) FROM Jobs WHERE status = 'Killed'";
    let have_ended = async || count(&db, skipped).await == 1 && count(&db, killed).await == 1;
    until("both have ended", have_ended).await;
    assert_eq!(*runs.lock().unwrap(), [1]);
}

#[tokio::test]
async fn a_snoozed_task_keeps_its_priority_and_metadata_and_is_not_dropped_as_a_repeat() {
    let gate = Gate::memory();
    let locked = || Guard::builder("apply").with_lock(Lock::new(), account);
    let (queue, db) = open(&gate, locked()).await;
    let call = gate.call(&locked().build().unwrap(), &Job::new(0, 0));
    let holder = call.acquire().await.unwrap().permit().unwrap();

    let mut metadata = MetadataStore::new();
    metadata.insert("trace", "abc").unwrap();
    let task = TaskBuilder::new(Job::new(0, 1)).with_metadata(metadata);
    let task = task.priority(7).idempotency_key("once").build();
    queue.enqueue(task).await.unwrap();
    let runs = work(&queue, &db, |_| Ok(()));
    let alike = "SELECT count(*) FROM Jobs WHERE priority = 7 AND metadata ->> 'trace' = 'abc'";
    until("it is copied", async || count(&db, alike).await > 1).await;
    holder.succeed().await;
    until("it has run", async || *runs.lock().unwrap() == [1]).await;
}

#[tokio::test]
async fn an_ordered_task_that_apalis_might_drop_is_refused_before_it_gets_a_ticket() {
    let gate = Gate::memory();
    let (queue, _db) = open(&gate, ordered()).await;
    let task = TaskBuilder::new(Job::new(0, 1)).idempotency_key("once");
    let error = queue.enqueue(task.build()).await.unwrap_err();
    assert!(matches!(error, EnqueueError::Invalid(_)), "{error}");
    assert!(gate.status("").await.unwrap().keys.is_empty());
}

#[tokio::test]
async fn a_delayed_task_is_not_taken_for_silent() {
    let gate = Gate::memory();
    let (queue, _db) = open(&gate, ordered()).await;
    let task = TaskBuilder::new(Job::new(0, 1)).run_in_hours(2).build();
    let ticket = queue.enqueue(task).await.unwrap().unwrap();
    let line = gate.line(&ticket).await.unwrap().unwrap();
    assert!(line.tickets[0].snoozed > Some(Duration::from_secs(3_600)));
}
