//! A lone lock on Redis, beside `rslock`: taking and freeing it, and handing it to a waiter.

use std::time::{Duration, Instant};

use rslock::LockManager;
use tollgate::{Gate, Guard, Lock};
use tollgate_testkit::Redis;

use crate::callers::Callers;
use crate::compare::Target::{CostAtMost, TimesFaster};
use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};
use crate::trial::{Measure, Trial};

pub const ROWS: &[Row] = &[
    row("redis-lock-1-caller", TimesFaster(0.55), || {
        take_and_free(Measure::Time(1), 500)
    }),
    row("redis-lock-64-callers", TimesFaster(1.0), || {
        take_and_free(Measure::Time(64), 6_400)
    }),
    row("redis-lock-1-ms-away", TimesFaster(0.9), || {
        take_and_free(Measure::TimeFromAfar, 60)
    }),
    row("redis-lock-cpu", CostAtMost(2.1), || {
        take_and_free(Measure::RedisCpu, 1_000)
    }),
    row("redis-hand-off", TimesFaster(50.0), hand_off),
];

const fn row(name: &'static str, target: Target, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "rslock",
        unit: "µs",
        target,
        run,
    }
}

const TTL: Duration = Duration::from_secs(60);

/// Long enough for the waiter to have been refused.
const HOLD: Duration = Duration::from_millis(10);

fn guard() -> Result<Guard<usize>> {
    let key = |number: &usize| format!("order:{number}");
    Ok(Guard::builder("bench")
        .with_lock(Lock::new(), key)
        .build()?)
}

fn take_and_free(measure: Measure, calls: usize) -> Result<Pairs> {
    let trial = Trial::start(measure)?;
    let manager = LockManager::new(vec![trial.url.as_str()]);
    let peer = async move |number| {
        let lock = manager
            .lock(format!("order:{number}").as_str(), TTL)
            .await?;
        manager.unlock(&lock).await;
        Ok(())
    };
    let pairs = trial.compare(calls, trial.run_of(guard()?)?, peer)?;
    // Every lock was freed, which leaves the key that holds the last fence.
    check_admitted(trial.server.command(&["DBSIZE"]).integer() as usize, 1)?;
    Ok(pairs)
}

/// From when one client starts to release until another, which was waiting, has the lock.
fn hand_off() -> Result<Pairs> {
    let server = Redis::start();
    let runtime = Callers::new(1)?.runtime;
    let open = || pollster::block_on(Gate::open(&server.url()));
    let (holder, waiter, guard) = (open()?, open()?, guard()?);
    let ours = async || {
        let held = holder.call(&guard, &0).acquire().await?;
        let held = held.permit().ok_or("skipped")?;
        let waiting = waiter.call(&guard, &0).wait(TTL).acquire();
        let (round, admission) = time_hand_off(held.succeed(), waiting).await?;
        admission?.permit().ok_or("skipped")?.succeed().await;
        Ok(round)
    };
    let [holder, waiter] = [(); 2].map(|()| LockManager::new(vec![server.url()]));
    let peer = async || {
        let held = holder.lock("order:0", TTL).await?;
        let waiting = waiter.acquire_no_guard("order:0", TTL);
        let (round, lock) = time_hand_off(holder.unlock(&held), waiting).await?;
        waiter.unlock(&lock?).await;
        Ok(round)
    };
    interleave(61, || runtime.block_on(ours()), || runtime.block_on(peer()))
}

async fn time_hand_off<T>(
    release: impl Future,
    wait: impl Future<Output = T>,
) -> Result<(Round, T)> {
    let releasing = async {
        tokio::time::sleep(HOLD).await;
        let released_at = Instant::now();
        release.await;
        released_at
    };
    let waiting = async { (wait.await, Instant::now()) };
    let (released_at, (lock, taken_at)) = tokio::join!(releasing, waiting);
    let delay = taken_at.checked_duration_since(released_at);
    let delay = delay.ok_or("the waiter did not wait for the release")?;
    Ok((Round::costing(delay.as_secs_f64() * 1e6), lock))
}
