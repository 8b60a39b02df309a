//! A period, three rate windows, a lock and a semaphore on PostgreSQL, admitted and finished by
//! 16 callers, beside one prepared statement a guard on a connection for each caller.
//!
//! Both sides commit durably. The peer has no fencing, lines or cleanup, and a refusal by one of
//! its guards would leave the earlier ones spent.

use std::cell::Cell;
use std::time::Instant;

use futures_util::future::try_join_all;
use tokio_postgres::{Client, NoTls, Statement};
use tollgate::{Every, Gate, Guard, Lock, Period, RateLimit, Semaphore};
use tollgate_testkit::Postgres;

use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};

pub const ROWS: &[Row] = &[
    row("postgres-mix-shared-keys", || mix(1)),
    row("postgres-mix-own-keys", || mix(CALLERS)),
];

const fn row(name: &'static str, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "one statement a guard",
        unit: "µs",
        target: Target::TimesFaster(1.5),
        run,
    }
}

const CALLERS: usize = 16;
const CALLS_EACH: usize = 25;
const PAIRS: usize = 9;
const LIMIT: u64 = 1_000_000;

struct Job {
    /// Of the period and the lock, and new for each call.
    order: String,
    /// Of the rate limit and the semaphore.
    upstream: String,
}

const TABLES: &str = "
    CREATE TABLE periods (key text PRIMARY KEY, done boolean, expires timestamptz);
    CREATE TABLE rates (key text, span text, start timestamptz, used int, PRIMARY KEY (key, span));
    CREATE TABLE locks (key text PRIMARY KEY, expires timestamptz);
    CREATE TABLE slots (key text PRIMARY KEY, used int)";

/// Each statement, whether its key is the order's, and how many rows it changes when it admits.
const STATEMENTS: [(&str, bool, u64); 7] = [
    (
        "INSERT INTO periods VALUES ($1, false, now() + '1 min') ON CONFLICT (key) DO UPDATE
         SET expires = excluded.expires WHERE NOT periods.done AND periods.expires < now()",
        true,
        1,
    ),
    (
        "INSERT INTO rates SELECT $1, span, date_trunc(span, now()), 1
         FROM unnest('{second,minute,hour}'::text[]) span ON CONFLICT (key, span) DO UPDATE
         SET used = CASE WHEN rates.start < excluded.start THEN 1 ELSE rates.used + 1 END,
             start = greatest(rates.start, excluded.start)
         WHERE rates.start < excluded.start OR rates.used < 1000000",
        false,
        3,
    ),
    (
        "INSERT INTO locks VALUES ($1, now() + '1 min') ON CONFLICT (key) DO UPDATE
         SET expires = excluded.expires WHERE locks.expires < now()",
        true,
        1,
    ),
    (
        "INSERT INTO slots VALUES ($1, 1) ON CONFLICT (key) DO UPDATE
         SET used = slots.used + 1 WHERE slots.used < 1000000",
        false,
        1,
    ),
    ("UPDATE periods SET done = true WHERE key = $1", true, 1),
    ("UPDATE slots SET used = used - 1 WHERE key = $1", false, 1),
    ("DELETE FROM locks WHERE key = $1", true, 1),
];

struct Peer {
    client: Client,
    prepared: Vec<Statement>,
}

impl Peer {
    async fn connect(url: &str) -> Result<Peer> {
        let (client, socket) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(socket);
        let prepared = try_join_all(STATEMENTS.map(|(sql, ..)| client.prepare(sql))).await?;
        Ok(Peer { client, prepared })
    }

    async fn run(&self, job: &Job) -> Result<()> {
        for (statement, (_, is_orders, rows)) in self.prepared.iter().zip(STATEMENTS) {
            let key = if is_orders { &job.order } else { &job.upstream };
            let changed = self.client.execute(statement, &[key]).await?;
            check_admitted(usize::from(changed == rows), 1)?;
        }
        Ok(())
    }
}

fn guard() -> Result<Guard<Job>> {
    let windows = RateLimit::new(LIMIT, Every::Second)
        .and(LIMIT, Every::Minute)
        .and(LIMIT, Every::Hour);
    let guard = Guard::builder("mix")
        .with_period(Period::new(Every::Day), |job: &Job| job.order.clone())
        .with_rate_limit(windows, |job| job.upstream.clone())
        .with_lock(Lock::new(), |job| job.order.clone())
        .with_semaphore(Semaphore::new(LIMIT), |job| job.upstream.clone());
    Ok(guard.build()?)
}

/// The cost is the round's length over its number of calls.
async fn round(
    upstreams: usize,
    orders: &Cell<usize>,
    run: impl AsyncFn(usize, &Job) -> Result<()>,
) -> Result<Round> {
    let caller = async |caller: usize| -> Result<_> {
        let mut latencies = Vec::new();
        for _ in 0..CALLS_EACH {
            let job = Job {
                order: format!("order:{}", orders.replace(orders.get() + 1)),
                upstream: format!("upstream:{}", caller % upstreams),
            };
            let start = Instant::now();
            run(caller, &job).await?;
            latencies.push(start.elapsed());
        }
        Ok(latencies)
    };
    let start = Instant::now();
    let latencies = try_join_all((0..CALLERS).map(caller)).await?.concat();
    let cost = start.elapsed().as_secs_f64() * 1e6 / latencies.len() as f64;
    Ok(Round { cost, latencies })
}

fn mix(upstreams: usize) -> Result<Pairs> {
    let server = Postgres::start();
    let url = server.url();
    server.sql(TABLES);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (gate, guard) = (runtime.block_on(Gate::open(&url))?, guard()?);
    let peers = runtime.block_on(try_join_all((0..CALLERS).map(|_| Peer::connect(&url))))?;

    let ours = async |_, job: &Job| {
        let permit = gate.call(&guard, job).acquire().await?.permit();
        let finish = permit.ok_or("skipped")?.succeed().await;
        check_admitted(usize::from(finish.is_recorded()), 1)
    };
    let peer = async |caller: usize, job: &Job| peers[caller].run(job).await;
    let orders = Cell::new(0);
    interleave(
        PAIRS,
        || runtime.block_on(round(upstreams, &orders, &ours)),
        || runtime.block_on(round(upstreams, &orders, &peer)),
    )
}
