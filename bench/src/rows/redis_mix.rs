//! A period, three windows, a lock and a semaphore on Redis, admitted and finished, beside the
//! same as eight round trips that each do the least they can.

use std::time::Duration;

use redis::Script;
use redis::aio::MultiplexedConnection;
use tollgate::{Every, Guard, Lock, Period, RateLimit, Semaphore};

use super::redis_rate::COUNT;
use crate::compare::Target::{CostAtMost, TimesFaster};
use crate::compare::{Pairs, Result, Row, Target, check_admitted};
use crate::trial::{Measure, Trial};

pub const ROWS: &[Row] = &[
    row("redis-mix-1-caller", TimesFaster(1.6), || {
        mix(Measure::Time(1), 300)
    }),
    row("redis-mix-64-callers", TimesFaster(2.0), || {
        mix(Measure::Time(64), 3_200)
    }),
    row("redis-mix-1-ms-away", TimesFaster(3.0), || {
        mix(Measure::TimeFromAfar, 20)
    }),
    row("redis-mix-cpu", CostAtMost(0.75), || {
        mix(Measure::RedisCpu, 500)
    }),
];

const fn row(name: &'static str, target: Target, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "8 round trips",
        unit: "µs",
        target,
        run,
    }
}

const RATE_LIMIT: u64 = 1_000_000_000;
const SLOTS: u64 = 100;
const TTL: Duration = Duration::from_secs(60);

fn mix(measure: Measure, calls: usize) -> Result<Pairs> {
    let trial = Trial::start(measure)?;
    let windows = RateLimit::new(RATE_LIMIT, Every::Second)
        .and(RATE_LIMIT, Every::Minute)
        .and(RATE_LIMIT, Every::Hour);
    let guard = Guard::builder("bench")
        .with_period(Period::new(Every::Day), |number: &usize| {
            format!("bill:{number}")
        })
        .with_rate_limit(windows, |_| "stripe")
        .with_lock(Lock::new(), |number| format!("order:{number}"))
        .with_semaphore(Semaphore::new(SLOTS), |_| "stripe")
        .build()?;
    let stack = Stack::new(trial.connection()?);
    let peer = async move |number| stack.admit_and_finish(number).await;
    trial.compare(calls, trial.run_of(guard)?, peer)
}

/// What separate libraries for each rule would send.
struct Stack {
    connection: MultiplexedConnection,
    count: Script,
    take_slot: Script,
    unlock: Script,
}

impl Stack {
    fn new(connection: MultiplexedConnection) -> Stack {
        Stack {
            connection,
            count: Script::new(COUNT),
            take_slot: Script::new(
                "local now = redis.call('TIME')[1]
                 redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
                 if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
                 redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[3])
                 return redis.call('EXPIRE', KEYS[1], ARGV[2])",
            ),
            unlock: Script::new(
                "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
                 return redis.call('DEL', KEYS[1])",
            ),
        }
    }

    async fn admit_and_finish(&self, number: usize) -> Result<()> {
        let redis = &mut self.connection.clone();
        let (lock, owner) = (format!("order:{number}"), format!("{number:024x}"));
        let set_if_absent = |key: &str, value: &str, seconds: u64| {
            let mut set = redis::cmd("SET");
            set.arg(key).arg(value).arg("NX").arg("EX").arg(seconds);
            set
        };
        let mut passed = Vec::<bool>::with_capacity(8);

        let mark = set_if_absent(&format!("bill:{number}"), "1", 172_800);
        passed.push(mark.query_async(redis).await?);
        for (key, seconds) in [("second", 1), ("minute", 60), ("hour", 3_600)] {
            let mut count = self.count.key(key);
            passed.push(
                count
                    .arg(RATE_LIMIT)
                    .arg(seconds)
                    .invoke_async(redis)
                    .await?,
            );
        }
        let take_lock = set_if_absent(&lock, &owner, TTL.as_secs());
        passed.push(take_lock.query_async(redis).await?);
        let mut take_slot = self.take_slot.key("slots");
        take_slot.arg(SLOTS).arg(TTL.as_secs()).arg(&owner);
        passed.push(take_slot.invoke_async(redis).await?);

        passed.push(redis::Cmd::zrem("slots", &owner).query_async(redis).await?);
        passed.push(
            self.unlock
                .key(&lock)
                .arg(&owner)
                .invoke_async(redis)
                .await?,
        );
        check_admitted(passed.iter().filter(|passed| **passed).count(), 8)
    }
}
