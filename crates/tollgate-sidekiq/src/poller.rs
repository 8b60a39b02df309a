//! Moves due jobs to their queues.
//!
//! rusty-sidekiq's own poller moves ten jobs of a set every five seconds, and a throttled backlog
//! is snoozed far faster than that. This one runs beside it, and keeps the jobs' order.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use sidekiq::redis_rs::{Arg, cmd};
use sidekiq::{RedisConnection, RedisPool, Result};
use tokio::sync::Mutex;

use crate::job::unix_time;

const INTERVAL: Duration = Duration::from_millis(100);
const BATCH: usize = 200;

/// KEYS are the set, the set of queue names, and each job's queue. ARGV has three for each job:
/// its member, its queue's name and its new payload. Whoever removes a job pushes it, in one step.
const MOVE: &str = "
for job = 1, #KEYS - 2 do
    if redis.call('ZREM', KEYS[1], ARGV[3 * job - 2]) == 1 then
        redis.call('SADD', KEYS[2], ARGV[3 * job - 1])
        redis.call('LPUSH', KEYS[2 + job], ARGV[3 * job])
    end
end";

pub(crate) struct Poller {
    /// Every guarded worker starts a poll, and the one that holds this does the work for all.
    redis: Mutex<RedisPool>,
}

impl Poller {
    pub fn new(redis: RedisPool) -> Poller {
        Poller {
            redis: Mutex::new(redis),
        }
    }

    pub async fn run_until(&self, is_stopped: impl Fn() -> bool) {
        let redis = self.redis.lock().await;
        while !is_stopped() {
            let pause = match poll(&redis).await {
                Ok(Left::More) => continue,
                Ok(Left::Nothing) => INTERVAL,
                Err(error) => {
                    tracing::warn!(%error, "due jobs were not moved to their queues");
                    10 * INTERVAL
                }
            };
            tokio::time::sleep(pause).await;
        }
    }
}

enum Left {
    More,
    Nothing,
}

async fn poll(redis: &RedisPool) -> Result<Left> {
    let mut connection = redis.get().await?;
    let mut left = Left::Nothing;
    for set in ["retry", "schedule"] {
        if move_due(&mut connection, set).await? == BATCH {
            left = Left::More;
        }
    }
    Ok(left)
}

async fn move_due(connection: &mut RedisConnection, set: &str) -> Result<usize> {
    let now = unix_time();
    let due = connection
        .zrangebyscore_limit(set.into(), "-inf", now.as_secs_f64(), 0, BATCH as isize)
        .await?;

    let (mut queues, mut args) = (Vec::new(), Vec::new());
    for member in due {
        // What cannot be read is left to the engine's poller, which reports it.
        if let Some((queue, payload)) = stamp(&member, now) {
            queues.push(namespaced(connection, &format!("queue:{queue}")));
            args.extend([member, queue, payload]);
        }
    }
    if !queues.is_empty() {
        let mut script = cmd("EVAL");
        script.arg(MOVE).arg(queues.len() + 2);
        script.arg(namespaced(connection, set));
        script.arg(namespaced(connection, "queues"));
        script.arg(&queues).arg(&args);
        let unnamespaced = connection.unnamespaced_borrow_mut();
        script.exec_async(unnamespaced).await?;
    }
    Ok(queues.len())
}

/// Gives a job's queue, and its payload as enqueued now. The job may be anybody's, so every other
/// field keeps its very text.
fn stamp(member: &str, now: Duration) -> Option<(String, String)> {
    let mut job: BTreeMap<String, Box<RawValue>> = serde_json::from_str(member).ok()?;
    let queue = serde_json::from_str(job.get("queue")?.get()).ok()?;
    let enqueued_at = to_raw_value(&(now.as_millis() as u64)).ok()?;
    job.insert("enqueued_at".into(), enqueued_at);
    Some((queue, serde_json::to_string(&job).ok()?))
}

/// The connection tells its namespace only by building a command.
fn namespaced(connection: &mut RedisConnection, key: &str) -> Vec<u8> {
    let command = connection.cmd_with_key("EXISTS", key.into());
    match command.args_iter().nth(1) {
        Some(Arg::Simple(key)) => key.to_vec(),
        _ => unreachable!("the command was built with a key"),
    }
}
