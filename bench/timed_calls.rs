//! Times calls on whichever revision of the library it is built with: see `scripts/build-revision`.
//! So it uses only what release 0.1 has.
//!
//! Its arguments are a store's URL, a guard, the number of callers and the calls of each. It makes
//! one round for each line of its input, and prints the microseconds that a call took. Under the
//! guard `line`, the callers all wait for one lock, and the time is that of a hand-off.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tokio::runtime::Builder;
use tokio::task::JoinSet;
use tollgate::{Call, Every, Gate, Guard, Lock, Period, RateLimit, Semaphore};

fn guard(name: &str) -> Guard<u64> {
    let rate = RateLimit::new(1 << 40, Every::Second).and(1 << 40, Every::Minute);
    let (builder, own) = (Guard::builder(name), |call: &u64| format!("own:{call}"));
    let builder = match name {
        "lock" => builder.with_lock(Lock::new(), own),
        "line" => builder.with_lock(Lock::new(), |_| "shared"),
        "rate" => builder.with_rate_limit(rate, |_| "shared"),
        _ => builder
            .with_lock(Lock::new(), own)
            .with_semaphore(Semaphore::new(1_000), |_| "shared")
            .with_rate_limit(rate, |_| "shared")
            .with_period(Period::new(Every::Day), own),
    };
    builder.build().unwrap()
}

async fn admit_and_finish(call: Call) {
    let permit = call.acquire().await.unwrap().permit().unwrap();
    assert!(permit.succeed().await.is_recorded());
}

fn time_calls(gate: &Gate, guard: &Guard<u64>, callers: u64, calls: u64) -> Duration {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let make_calls = async || {
        let first = NEXT.fetch_add(calls, Relaxed);
        for call in first..first + calls {
            admit_and_finish(gate.call(guard, &call)).await;
        }
    };
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..callers {
            scope.spawn(|| pollster::block_on(make_calls()));
        }
    });
    start.elapsed()
}

/// Puts the waiters in line behind a holder, and times them all from its release.
async fn time_line(gate: &Gate, guard: &Guard<u64>, waiters: u64) -> Duration {
    let holder = gate.call(guard, &0).acquire().await.unwrap();
    let wait = |_| admit_and_finish(gate.call(guard, &0).wait(Duration::MAX));
    let line = JoinSet::from_iter((0..waiters).map(wait));
    while gate.status("shared").await.unwrap().keys[0].waiter_count < waiters {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let start = Instant::now();
    drop(holder);
    line.join_all().await;
    start.elapsed()
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [callers, calls] = [2, 3].map(|index| arguments[index].parse::<u64>().unwrap());
    let gate = Gate::builder(&arguments[0]).namespace(format!("{:08}", std::process::id()));
    let gate = gate.store_timeout(Duration::from_secs(60)).build().unwrap();
    let guard = guard(&arguments[1]);
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();

    for _ in io::stdin().lines() {
        let time = match arguments[1].as_str() {
            "line" => runtime.block_on(time_line(&gate, &guard, callers * calls)),
            _ => time_calls(&gate, &guard, callers, calls),
        };
        println!("{}", time.as_secs_f64() * 1e6 / (callers * calls) as f64);
    }
}
