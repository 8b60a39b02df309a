//! One step on a store at full size, beside the same step on one a tenth of the size.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use pollster::block_on;
use tollgate::{
    Every, Gate, Guard, Lock, OrderedLock, Override, Permit, RateLimit, Semaphore, Ticket,
};

use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};
use crate::steps;
use crate::stores::{Kind, Store};

macro_rules! rows {
    ($($store:literal => $kind:expr, $many:expr;)*) => {
        &[$(
            row(concat!("scale-", $store, "-keys"), || keys($kind, $many)),
            row(concat!("scale-", $store, "-overrides"), || overrides($kind, 100_000)),
            row(concat!("scale-", $store, "-tickets"), || tickets($kind, $many)),
            row(concat!("scale-", $store, "-holders"), || holders($kind, $many / 10)),
            row(concat!("scale-", $store, "-renewals"), || renewals($kind, $many / 10)),
            row(concat!("scale-", $store, "-waiters"), || waiters($kind, line_length($kind))),
            row(concat!("scale-", $store, "-beside-waiters"), || beside_waiters($kind, 10_000)),
        )* row("scale-memory-status", || status_page(Kind::Memory, 1_000_000))]
    };
}

pub const ROWS: &[Row] = rows! {
    "memory" => Kind::Memory, 1_000_000;
    "redis" => Kind::Redis, 1_000_000;
    "sqlite" => Kind::Sqlite, 1_000_000;
    "postgres" => Kind::Postgres, 100_000;
};

const fn row(name: &'static str, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "at the smaller size",
        unit: "µs",
        target: Target::CostAtMost(1.3),
        run,
    }
}

const PAIRS: usize = 21;
const HOUR: Duration = Duration::from_secs(3_600);

/// In one round. Fewer where each takes longer, so that the row ends in time.
fn calls(kind: Kind) -> usize {
    match kind {
        Kind::Postgres => 100,
        _ => 300,
    }
}

/// Of the line that is drained, one hand-off after another.
fn line_length(kind: Kind) -> usize {
    match kind {
        Kind::Postgres => 2_000,
        _ => 10_000,
    }
}

/// Makes `count` calls, enough at a time to fill the store's batches.
fn fill<T, F: Future<Output = Result<T>>>(
    count: usize,
    call: impl FnMut(usize) -> F,
) -> Result<Vec<T>> {
    block_on(stream::iter(0..count).map(call).buffered(256).try_collect())
}

async fn permit(call: tollgate::Call) -> Result<Permit> {
    Ok(call.acquire().await?.permit().ok_or("skipped")?)
}

async fn admit_and_finish(call: tollgate::Call) -> Result<()> {
    let permit = permit(call).await?;
    let finish = permit.succeed().await;
    check_admitted(usize::from(finish.is_recorded()), 1)
}

/// Times calls one after another. Each gets a number that no earlier one got.
fn time_calls(
    count: usize,
    next: &Cell<usize>,
    call: &impl AsyncFn(usize) -> Result<()>,
) -> Result<Round> {
    block_on(async {
        let start = Instant::now();
        for _ in 0..count {
            call(next.replace(next.get() + 1)).await?;
        }
        let micros = start.elapsed().as_secs_f64() * 1e6;
        Ok(Round::costing(micros / count as f64))
    })
}

/// Fills a small and a large store with `prepare`, and interleaves `call` on the two.
fn compare<T>(
    kind: Kind,
    [small, large]: [usize; 2],
    prepare: impl Fn(&Gate, usize) -> Result<T>,
    call: impl AsyncFn(&Gate, &T, usize) -> Result<()>,
) -> Result<Pairs> {
    let filled = |size: usize| -> Result<_> {
        if matches!(kind, Kind::Memory) {
            // An earlier row's gate lives until its keeper and polls next look, and counts as heap.
            std::thread::sleep(Duration::from_secs(2));
        }
        let store = Store::start(kind)?;
        let empty = store.bytes()?;
        let prepared = prepare(&store.gate, size)?;
        let bytes = (store.bytes()? - empty) / size.max(1) as f64;
        Ok((store, prepared, bytes, Cell::new(0)))
    };
    let (at_small, at_large) = (filled(small)?, filled(large)?);
    let time = |(store, prepared, _, next): &(Store, T, f64, Cell<usize>)| {
        time_calls(calls(kind), next, &async |number| {
            call(&store.gate, prepared, number).await
        })
    };
    let mut pairs = interleave(PAIRS, || time(&at_large), || time(&at_small))?;
    pairs.note = format!("{large} against {small}; {:.0} B each", at_large.2);
    if small > 0 {
        pairs.note += &format!(" against {:.0} B", at_small.2);
    }
    for (store, prepared, ..) in [at_small, at_large] {
        drop(prepared);
        block_on(store.gate.clone().close())?;
    }
    Ok(pairs)
}

fn key(number: &usize) -> String {
    format!("user:{number}")
}

fn yearly_rate() -> Result<Guard<usize>> {
    let rate = Guard::builder("rate").with_rate_limit(RateLimit::new(1_000, Every::Year), key);
    Ok(rate.build()?)
}

fn charge_keys(gate: &Gate, size: usize) -> Result<usize> {
    let rate = yearly_rate()?;
    fill(size, |n| admit_and_finish(gate.call(&rate, &n))).map(|_| size)
}

/// A lock and a charge on a key drawn from all over the store.
fn keys(kind: Kind, size: usize) -> Result<Pairs> {
    let both = Guard::builder("both").extends(&yearly_rate()?);
    let both = both.with_lock(Lock::new(), key).build()?;
    compare(
        kind,
        [size / 10, size],
        charge_keys,
        async |gate, size, n| admit_and_finish(gate.call(&both, &(n * 7_919 % size))).await,
    )
}

/// A lock and a charge for a tenant drawn from all of those that have an override. The gate has
/// met none of them before, so each call also learns of its override.
fn overrides(kind: Kind, size: usize) -> Result<Pairs> {
    let both = Guard::builder("both").extends(&yearly_rate()?);
    let both = both.with_lock(Lock::new(), key).build()?;
    let set = async |gate: &Gate, n| -> Result<()> {
        gate.set_override(Override::rate(key(&n), [(500, Every::Year)]))
            .await?;
        Ok(())
    };
    compare(
        kind,
        [size / 10, size],
        |gate, size| fill(size, |n| set(gate, n)).map(|_| size),
        async |gate, size, n| {
            let permit = permit(gate.call(&both, &(n * 7_919 % size))).await?;
            check_admitted(permit.windows()[0].limit() as usize, 500)?;
            check_admitted(usize::from(permit.succeed().await.is_recorded()), 1)
        },
    )
}

/// A page of ten keys, from all over the store.
fn status_page(kind: Kind, size: usize) -> Result<Pairs> {
    compare(kind, [size / 10, size], charge_keys, async |gate, _, n| {
        let page = gate.status_page(&key(&(1 + n % 999)), None, 10).await?;
        check_admitted(page.keys.len(), 10)
    })
}

/// Running the first ticket of one long line, and issuing another.
fn tickets(kind: Kind, size: usize) -> Result<Pairs> {
    let guard = Guard::builder("line").with_ordered_lock(OrderedLock::new(), |_| "line");
    let guard = guard.build()?;
    let issue = async |gate: &Gate| -> Result<Ticket> { Ok(gate.issue(&guard, &()).await?) };
    let prepare = |gate: &Gate, size| {
        let run = (PAIRS + 1) * calls(kind);
        let mut first = fill(run, |_| issue(gate))?;
        first.sort_by_key(Ticket::number);
        fill(size - run, |_| async { issue(gate).await.map(drop) })?;
        Ok(first)
    };
    compare(kind, [size / 10, size], prepare, async |gate, first, n| {
        admit_and_finish(gate.call(&guard, &()).ticket(&first[n])).await?;
        issue(gate).await.map(drop)
    })
}

/// Taking and freeing one more slot of a semaphore with many holders.
fn holders(kind: Kind, size: usize) -> Result<Pairs> {
    let slots = Semaphore::new(size as u64 + 1).ttl(HOUR);
    let guard = Guard::builder("slot").with_semaphore(slots, |_| "slots");
    let guard = guard.build()?;
    compare(
        kind,
        [size / 10, size],
        |gate, size| fill(size, |_| permit(gate.call(&guard, &()))),
        async |gate, _, _| admit_and_finish(gate.call(&guard, &())).await,
    )
}

fn lock_of(ttl: Duration) -> Result<Guard<usize>> {
    let builder = Guard::builder("lock").with_lock(Lock::new().ttl(ttl), |key: &usize| *key);
    Ok(builder.build()?)
}

/// This process's CPU time for each renewal, over one round of renewing every lease.
fn renewals(kind: Kind, size: usize) -> Result<Pairs> {
    let ttl = Duration::from_secs(30);
    let guard = lock_of(ttl)?;
    let renew = |size| -> Result<Round> {
        let store = Store::start(kind)?;
        let permits = fill(size, |key| permit(store.gate.call(&guard, &key)))?;
        let (steps, cpu) = (steps::sent(), cpu_time::ProcessTime::now());
        std::thread::sleep(ttl / 3 + Duration::from_secs(2));
        let micros = cpu.elapsed().as_secs_f64() * 1e6 / (steps::sent() - steps) as f64;
        let is_renewed = |permit: &&Permit| permit.time_left() > Some(ttl * 3 / 5);
        check_admitted(permits.iter().filter(is_renewed).count(), size)?;
        drop(permits);
        block_on(store.gate.clone().close())?;
        Ok(Round::costing(micros))
    };
    Ok(Pairs {
        peer: vec![renew(size / 10)?],
        ours: vec![renew(size)?],
        note: format!("{size} against {}; none lost", size / 10),
    })
}

/// Holds lock 0, and puts `size` tasks in its line.
fn queue(gate: &Gate, size: usize) -> Result<Queue> {
    let guard = lock_of(HOUR)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .build()?;
    let holder = block_on(permit(gate.call(&guard, &0)))?;
    let wait = |_| {
        let call = gate.call(&guard, &0).wait(Duration::MAX);
        runtime.spawn(async { admit_and_finish(call).await.is_ok() })
    };
    let waiters = (0..size).map(wait).collect();
    tollgate_testkit::wait_until("everyone is in line", || {
        let status = block_on(gate.status("0"));
        status.is_ok_and(|status| status.keys[0].waiter_count == size as u64)
    });
    Ok(Queue {
        runtime,
        holder,
        waiters,
    })
}

struct Queue {
    runtime: tokio::runtime::Runtime,
    holder: Permit,
    waiters: Vec<tokio::task::JoinHandle<bool>>,
}

/// A hand-off, while a whole line drains through one lock.
fn waiters(kind: Kind, size: usize) -> Result<Pairs> {
    let store = Store::start(kind)?;
    let drain = |size, steps_each: &Cell<f64>| -> Result<Round> {
        let steps = steps::sent();
        let queue = queue(&store.gate, size)?;
        let start = Instant::now();
        drop(queue.holder);
        let served = queue.runtime.block_on(join_all(queue.waiters));
        let micros = start.elapsed().as_secs_f64() * 1e6;
        check_admitted(served.into_iter().flatten().filter(|ok| *ok).count(), size)?;
        steps_each.set((steps::sent() - steps) as f64 / size as f64);
        Ok(Round::costing(micros / size as f64))
    };
    let (large, small) = (Cell::new(0.0), Cell::new(0.0));
    let mut pairs = interleave(3, || drain(size, &large), || drain(size / 10, &small))?;
    pairs.note = format!(
        "{size} against {}; {:.2} store steps each against {:.2}",
        size / 10,
        large.get(),
        small.get()
    );
    Ok(pairs)
}

/// A lock on another key, beside a long line and beside none.
fn beside_waiters(kind: Kind, size: usize) -> Result<Pairs> {
    let guard = lock_of(HOUR)?;
    compare(kind, [0, size], queue, async |gate, _, _| {
        admit_and_finish(gate.call(&guard, &1)).await
    })
}
