//! A throttle's budgets, beside governor's keyed limiter with `String` keys and its defaults.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::SystemTime;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tollgate::Throttle;

use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};
use crate::load::all_admitted;
use crate::memory::heap_growth;

pub const ROWS: &[Row] = &[
    speed("throttle-hot-key-1-thread", 1.5, || charge(1, 1)),
    speed("throttle-hot-key-2-threads", 1.5, || charge(1, 2)),
    speed("throttle-100k-keys-1-thread", 1.2, || charge(100_000, 1)),
    speed("throttle-100k-keys-2-threads", 1.2, || charge(100_000, 2)),
    Row {
        name: "throttle-bytes-per-actor",
        beside: "governor",
        unit: "B",
        target: Target::CostAtMost(0.75),
        run: bytes_per_actor,
    },
];

/// High enough that every timed call is admitted.
const BUDGET: u32 = 100_000_000;
const CALLS: usize = 300_000;

const fn speed(name: &'static str, times_faster: f64, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "governor",
        unit: "ns",
        target: Target::TimesFaster(times_faster),
        run,
    }
}

fn limiter(budget: u32) -> DefaultKeyedRateLimiter<String> {
    let budget = NonZeroU32::new(budget).expect("a budget above zero");
    RateLimiter::keyed(Quota::per_minute(budget))
}

fn actors(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("user:{number}")).collect()
}

fn charge(actor_count: usize, threads: usize) -> Result<Pairs> {
    let actors = actors(actor_count);
    // Drawn beforehand, so that neither side is timed on choosing. Threads start far apart.
    let order: Vec<_> = (0..threads * CALLS)
        .map(|call| &actors[(call + call / CALLS * actor_count / threads) % actor_count])
        .collect();
    let throttle = Throttle::new();
    let limiter = limiter(BUDGET);
    let ours = |call: usize| throttle.charge(order[call], black_box(BUDGET.into()));
    let peer = |call: usize| limiter.check_key(order[call]).is_ok();
    interleave(
        31,
        || all_admitted(threads, CALLS, ours),
        || all_admitted(threads, CALLS, peer),
    )
}

/// With a budget of one, so that each side shows that it remembers an actor by refusing it.
fn bytes_per_actor() -> Result<Pairs> {
    let actors = actors(1_000_000);
    let now = SystemTime::now();
    let ours = |throttle: &Throttle, actor: &String| throttle.charge_at(actor, 1, now);
    let peer =
        |limiter: &DefaultKeyedRateLimiter<_>, actor: &String| limiter.check_key(actor).is_ok();
    interleave(
        3,
        || fill(&actors, Throttle::new, ours),
        || fill(&actors, || limiter(1), peer),
    )
}

fn fill<T>(
    actors: &[String],
    new: impl FnOnce() -> T,
    charge: impl Fn(&T, &String) -> bool,
) -> Result<Round> {
    let charge_all = |side: &T| actors.iter().filter(|actor| charge(side, actor)).count();
    let ((side, admitted), bytes) = heap_growth(|| {
        let side = new();
        let admitted = charge_all(&side);
        (side, admitted)
    })?;
    check_admitted(admitted, actors.len())?;
    check_admitted(charge_all(&side), 0)?;
    Ok(Round::costing(bytes / actors.len() as f64))
}
