//! A three-window rate on the memory gate, beside three of governor's keyed limiters.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::Instant;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tollgate::{Every, Gate, Guard, RateLimit};

use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};

pub const ROWS: &[Row] = &[Row {
    name: "memory-three-windows",
    beside: "three governor limiters",
    unit: "ns",
    target: Target::TimesFaster(1.7),
    run: three_windows,
}];

/// High enough that every timed call is admitted.
const LIMIT: u32 = 500_000_000;
const CALLS: usize = 200_000;
const KEY: &str = "user:1";

fn guard(limit: u32) -> Result<Guard<&'static str>> {
    let rate = RateLimit::new(LIMIT.into(), Every::Second)
        .and(LIMIT.into(), Every::Minute)
        .and(limit.into(), Every::Hour);
    let builder = Guard::builder("request").with_rate_limit(rate, |user: &&str| *user);
    Ok(builder.build()?)
}

fn limiters(limit: u32) -> [DefaultKeyedRateLimiter<String>; 3] {
    let count = |limit| NonZeroU32::new(limit).expect("a limit above zero");
    let quotas = [
        Quota::per_second(count(LIMIT)),
        Quota::per_minute(count(LIMIT)),
        Quota::per_hour(count(limit)),
    ];
    quotas.map(RateLimiter::keyed)
}

fn ours(gate: &Gate, guard: &Guard<&'static str>, calls: usize) -> usize {
    pollster::block_on(async {
        let mut admitted = 0;
        for _ in 0..calls {
            let call = gate.call(guard, black_box(&KEY));
            admitted += usize::from(call.acquire().await.is_ok());
        }
        admitted
    })
}

fn peer(limiters: &[DefaultKeyedRateLimiter<String>], calls: usize) -> usize {
    let key = KEY.to_owned();
    let passes = |limiter: &DefaultKeyedRateLimiter<_>| limiter.check_key(black_box(&key)).is_ok();
    (0..calls).filter(|_| limiters.iter().all(passes)).count()
}

fn timed(run: impl FnOnce() -> usize) -> Result<Round> {
    let start = Instant::now();
    check_admitted(run(), CALLS)?;
    Ok(Round::costing(
        start.elapsed().as_nanos() as f64 / CALLS as f64,
    ))
}

fn three_windows() -> Result<Pairs> {
    check_admitted(ours(&Gate::memory(), &guard(7)?, 20), 7)?;
    check_admitted(peer(&limiters(7), 20), 7)?;

    let (gate, guard, limiters) = (Gate::memory(), guard(LIMIT)?, limiters(LIMIT));
    interleave(
        31,
        || timed(|| ours(&gate, &guard, CALLS)),
        || timed(|| peer(&limiters, CALLS)),
    )
}
