//! A period, three windows, a lock and a semaphore on Redis, admitted and finished, beside the
//! same as eight round trips that each do the least they can.

use std::rc::Rc;
use std::time::Duration;

use redis::Script;
use redis::aio::MultiplexedConnection;
use tollgate::{Every, Gate, Guard, Lock, Period, RateLimit, Semaphore};
use tollgate_testkit::Redis;

use crate::callers::Callers;
use crate::compare::{Pairs, Result, Row, Target, check_admitted, interleave};

pub const ROWS: &[Row] = &[
    row("redis-mix-1-caller", || mix(1, 300)),
    row("redis-mix-64-callers", || mix(64, 3_200)),
];

const fn row(name: &'static str, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "8 round trips",
        unit: "µs",
        target: Target::TimesFaster(2.0),
        run,
    }
}

const RATE_LIMIT: u64 = 1_000_000_000;
const SLOTS: u64 = 100;
const TTL: Duration = Duration::from_secs(60);

fn mix(callers: usize, calls: usize) -> Result<Pairs> {
    let server = Redis::start();
    let callers = Callers::new(callers)?;
    let gate = pollster::block_on(Gate::open(&server.url()))?;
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
    let ours = Rc::new(async move |number| {
        let admission = gate.call(&guard, &number).acquire().await?;
        let finish = admission.permit().ok_or("skipped")?.succeed().await;
        check_admitted(usize::from(finish.is_recorded()), 1)
    });

    let client = redis::Client::open(server.url())?;
    let connecting = client.get_multiplexed_async_connection();
    let stack = Stack::new(callers.runtime.block_on(connecting)?);
    let peer = Rc::new(async move |number| stack.admit_and_finish(number).await);
    interleave(
        15,
        || callers.round(calls, &ours),
        || callers.round(calls, &peer),
    )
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
            count: Script::new(
                "local used = redis.call('INCR', KEYS[1])
                 if used == 1 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
                 return used <= tonumber(ARGV[1]) and 1 or 0",
            ),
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
