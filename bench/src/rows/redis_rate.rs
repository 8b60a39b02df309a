//! One hot rate key on Redis with 64 callers, beside the usual script for each algorithm.

use redis::Script;
use tollgate::{Algorithm, Error, Every, Guard, RateLimit};

use crate::compare::{Pairs, Result, Row, Target, check_admitted};
use crate::trial::{Measure, Trial};

pub const ROWS: &[Row] = &[
    row("redis-rate-fixed", 0.5, || {
        hot_key(Algorithm::Fixed, ROOMY, 0)
    }),
    row("redis-rate-refusals", 0.5, || {
        hot_key(Algorithm::Fixed, FULL, 0)
    }),
    row("redis-rate-sliding", 0.5, || {
        hot_key(Algorithm::Sliding, ROOMY, 0)
    }),
    row("redis-rate-paced", 0.5, || {
        hot_key(Algorithm::Paced, ROOMY, 0)
    }),
    row("redis-prefetch-admitted", 10.0, || {
        hot_key(Algorithm::Fixed, ROOMY, 1_000)
    }),
    row("redis-prefetch-refused", 10.0, || {
        hot_key(Algorithm::Fixed, FULL, 1_000)
    }),
];

const fn row(name: &'static str, times_faster: f64, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "a script for each call",
        unit: "µs",
        target: Target::TimesFaster(times_faster),
        run,
    }
}

/// A limit for an hour that the rounds do not reach.
const ROOMY: u64 = 10_000_000;

/// A limit for a year, which one call uses up before the rounds begin.
const FULL: u64 = 1;

/// These take a key, a limit, a window's seconds and a call's id, and say whether it passes.
pub const COUNT: &str = "
    local used = redis.call('INCR', KEYS[1])
    if used == 1 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
    return used <= tonumber(ARGV[1]) and 1 or 0";
const LOG: &str = "
    local time = redis.call('TIME')
    local now = time[1] + time[2] / 1e6
    redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
    if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
    redis.call('ZADD', KEYS[1], now, ARGV[3])
    return redis.call('EXPIRE', KEYS[1], ARGV[2])";
const GCRA: &str = "
    local time = redis.call('TIME')
    local now = time[1] + time[2] / 1e6
    local due = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + ARGV[2] / ARGV[1]
    if due - now > tonumber(ARGV[2]) then return 0 end
    redis.call('SET', KEYS[1], due, 'EX', ARGV[2])
    return 1";

fn hot_key(algorithm: Algorithm, limit: u64, prefetch: u64) -> Result<Pairs> {
    let trial = Trial::start(Measure::Time(64))?;
    let (script, burst) = match algorithm {
        Algorithm::Sliding => (LOG, 1),
        Algorithm::Paced => (GCRA, limit),
        _ => (COUNT, 1),
    };
    let (every, seconds) = match limit {
        FULL => (Every::Year, 365 * 86_400),
        _ => (Every::Hour, 3_600),
    };
    let rate = RateLimit::new(limit, every).algorithm(algorithm);
    let guard = Guard::builder("bench").with_rate_limit(rate.burst(burst), |()| "api");
    let (gate, guard) = (trial.gate()?, guard.prefetch(prefetch).build()?);
    let (connection, script) = (trial.connection()?, Script::new(script));
    pollster::block_on(gate.call(&guard, &()).acquire())?
        .permit()
        .ok_or("skipped")?
        .succeed_in_background();
    trial.server.command(&["SET", "full", "1"]);

    let expected = usize::from(limit != FULL);
    let ours = async move |_| match gate.call(&guard, &()).acquire().await {
        Ok(_) => check_admitted(1, expected),
        Err(Error::Refused(_)) => check_admitted(0, expected),
        Err(error) => Err(error.into()),
    };
    let peer = async move |number: usize| {
        let mut call = script.key(if limit == FULL { "full" } else { "api" });
        call.arg(limit).arg(seconds).arg(number);
        check_admitted(call.invoke_async(&mut connection.clone()).await?, expected)
    };
    trial.compare(12_800, ours, peer)
}
