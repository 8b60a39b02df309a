//! Times calls on whichever revision of the library it is built with: see `scripts/timed-calls`.
//! So it uses only what release 0.1 has.
//!
//! Its arguments are a store's URL, a guard, the number of callers and the calls of each. It makes
//! one round for each line of its input, and prints the microseconds that a call took.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tollgate::{Every, Gate, Guard, Lock, Period, RateLimit, Semaphore};

fn guard(name: &str) -> Guard<u64> {
    let rate = RateLimit::new(1 << 40, Every::Second).and(1 << 40, Every::Minute);
    let (builder, own) = (Guard::builder(name), |call: &u64| format!("own:{call}"));
    let builder = match name {
        "lock" => builder.with_lock(Lock::new(), own),
        "rate" => builder.with_rate_limit(rate, |_| "shared"),
        _ => builder
            .with_lock(Lock::new(), own)
            .with_semaphore(Semaphore::new(1_000), |_| "shared")
            .with_rate_limit(rate, |_| "shared")
            .with_period(Period::new(Every::Day), own),
    };
    builder.build().unwrap()
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [callers, calls] = [2, 3].map(|index| arguments[index].parse::<u64>().unwrap());
    let gate = Gate::builder(&arguments[0]).namespace(format!("{:08}", std::process::id()));
    let gate = gate.store_timeout(Duration::from_secs(60)).build().unwrap();
    let (guard, next) = (guard(&arguments[1]), AtomicU64::new(0));

    let make_calls = async || {
        let first = next.fetch_add(calls, Relaxed);
        for call in first..first + calls {
            let admission = gate.call(&guard, &call).acquire().await.unwrap();
            assert!(admission.permit().unwrap().succeed().await.is_recorded());
        }
    };
    for _ in io::stdin().lines() {
        let start = Instant::now();
        thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| pollster::block_on(make_calls()));
            }
        });
        println!(
            "{}",
            start.elapsed().as_secs_f64() * 1e6 / (callers * calls) as f64
        );
    }
}
