//! A ledger on apalis and SQLite, which needs no server:
//!
//!     cargo run -p tollgate-apalis --example ledger
//!
//! Entries for many accounts are shuffled over a pool of workers. They are applied in order under
//! the bank's shared quota, although the bank fails now and then, and each account gets its monthly
//! statement once, although it is asked for three times.

mod bank;

use std::path::Path;
use std::time::Duration;

use apalis::prelude::*;
use apalis_sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions, SqliteStorage};
use serde::{Deserialize, Serialize};
use tollgate::{Algorithm, Every, Gate, Guard, OrderedLock, Period, RateLimit};
use tollgate_apalis::{Guarded, Run};

use bank::Bank;

const ACCOUNTS: u32 = 10;
const ENTRIES_EACH: u32 = 20;
const WORKERS: usize = 3;
const CALLS_A_SECOND: u64 = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry {
    account: u32,
    number: u32,
    cents: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Statement {
    account: u32,
}

type Queue<Args> = Guarded<Args, SqliteStorage<Args>>;

#[tokio::main]
async fn main() -> Result<(), BoxDynError> {
    let folder = tempfile::tempdir()?;
    print!("{}", keep_the_books(folder.path()).await?.report());
    Ok(())
}

async fn keep_the_books(folder: &Path) -> Result<Bank, BoxDynError> {
    let gate = Gate::open(&format!("sqlite:{}", folder.join("gate.db").display())).await?;
    let db = open_queue(&folder.join("queue.db")).await?;
    let (entries, statements) = guard_queues(&gate, &db)?;
    enqueue_entries(&entries).await?;

    let bank = Bank::default();
    let poll = Duration::from_millis(100);
    for number in 0..WORKERS {
        let worker = WorkerBuilder::new(format!("entries-{number}"))
            .backend(SqliteStorage::new(&db).poll_with_interval(poll))
            .concurrency(2)
            .layer(entries.clone())
            .data(bank.clone())
            .build(apply);
        tokio::spawn(worker.run());

        let worker = WorkerBuilder::new(format!("statements-{number}"))
            .backend(SqliteStorage::new(&db).poll_with_interval(poll))
            .concurrency(1)
            .layer(statements.clone())
            .data(bank.clone())
            .build(send_statement);
        tokio::spawn(worker.run());
    }
    drained(&db).await?;

    // As when cron fires on every host of a fleet.
    for _host in 0..3 {
        for account in 0..ACCOUNTS {
            statements.enqueue(Statement { account }).await?;
        }
    }
    drained(&db).await?;
    gate.close().await?;
    Ok(bank)
}

fn guard_queues(
    gate: &Gate,
    db: &SqlitePool,
) -> Result<(Queue<Entry>, Queue<Statement>), BoxDynError> {
    // Room is never far off, so waiting for it is cheaper than a trip through the queue.
    let quota = RateLimit::new(CALLS_A_SECOND, Every::Second)
        .algorithm(Algorithm::Paced)
        .wait(Duration::from_secs(1));
    gate.register_rate_limit("bank", quota)?;

    let in_order = Guard::builder("apply")
        .with_ordered_lock(OrderedLock::new().halt(true), |entry: &Entry| {
            format!("account:{}", entry.account)
        })
        .with_named_rate_limit("bank")
        .build()?;
    let monthly = Period::new(Every::Month).wait(Duration::from_secs(1));
    let once = Guard::builder("statement")
        .with_period(monthly, |statement: &Statement| {
            format!("statement:{}", statement.account)
        })
        .with_named_rate_limit("bank")
        .build()?;
    Ok((
        Guarded::new(gate, &in_order, SqliteStorage::new(db)),
        Guarded::new(gate, &once, SqliteStorage::new(db)),
    ))
}

async fn enqueue_entries(entries: &Queue<Entry>) -> Result<(), BoxDynError> {
    let mut accounts = Vec::from_iter(0..ACCOUNTS).repeat(ENTRIES_EACH as usize);
    fastrand::shuffle(&mut accounts);
    let mut counts = [0; ACCOUNTS as usize];
    for account in accounts {
        counts[account as usize] += 1;
        let entry = Entry {
            account,
            number: counts[account as usize],
            cents: fastrand::i64(-5_000..10_000),
        };
        entries.enqueue(entry).await?;
    }
    Ok(())
}

async fn apply(entry: Entry, bank: Data<Bank>) -> Result<(), bank::Unavailable> {
    bank.post(&entry).await
}

async fn send_statement(statement: Statement, bank: Data<Bank>, run: Data<Run>) {
    let month = run.bucket().expect("the guard has a period");
    bank.send_statement(statement.account, month);
}

async fn open_queue(path: &Path) -> Result<SqlitePool, BoxDynError> {
    let file = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true);
    let pool = SqlitePoolOptions::new().max_connections(1);
    let db = pool.connect_with(file).await?;
    SqliteStorage::setup(&db).await?;
    Ok(db)
}

async fn drained(db: &SqlitePool) -> Result<(), BoxDynError> {
    let any_left = "SELECT EXISTS (SELECT 1 FROM Jobs WHERE status NOT IN ('Done', 'Killed'))";
    while sqlx::query_scalar(any_left).fetch_one(db).await? {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

#[tokio::test]
async fn entries_are_applied_in_order_and_each_statement_is_sent_once() {
    let folder = tempfile::tempdir().unwrap();
    let bank = keep_the_books(folder.path()).await.unwrap();
    let books = bank.books();
    assert!(books.errors > 0);
    assert_eq!(books.accounts.len(), ACCOUNTS as usize);
    for account in books.accounts.values() {
        assert_eq!(account.entries, Vec::from_iter(1..=ENTRIES_EACH));
        // There are two only if the month ends during the test.
        assert!(!account.statements.is_empty());
        assert!(account.statements.is_sorted_by(|a, b| a < b));
    }
}
