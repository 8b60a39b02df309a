//! Moves due guarded jobs to their queues.
//!
//! rusty-sidekiq's own poller moves ten jobs of a set every five seconds, and a throttled backlog
//! is snoozed far faster than that. This one runs beside it, and keeps the jobs' order.
//!
//! It takes only the jobs of guarded workers, and those that carry an envelope. Any other may be a
//! Ruby worker's, whose own poller runs the application's client middleware on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sidekiq::redis_rs::{Arg, cmd};
use sidekiq::{RedisConnection, RedisPool, Result};
use tokio::sync::Mutex;

use crate::job::{is_envelope, unix_time};

const INTERVAL: Duration = Duration::from_millis(100);
const BATCH: usize = 200;

/// Others' due jobs are read again at each poll, so a backlog of them makes polls rarer.
const PAUSE_PER_JOB_LEFT: Duration = Duration::from_micros(50);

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
    classes: Mutex<Classes>,
}

/// The guarded workers' names.
type Classes = BTreeSet<String>;

impl Poller {
    pub fn new(redis: RedisPool) -> Poller {
        Poller {
            redis: Mutex::new(redis),
            classes: Mutex::default(),
        }
    }

    pub async fn run_until(&self, class: String, is_stopped: impl Fn() -> bool) {
        self.classes.lock().await.insert(class);
        let redis = self.redis.lock().await;
        while !is_stopped() {
            let classes = self.classes.lock().await.clone();
            let pause = match poll(&redis, &classes).await {
                Ok(left) => INTERVAL + PAUSE_PER_JOB_LEFT.mul_f64(left as f64),
                Err(error) => {
                    tracing::warn!(%error, "due jobs were not moved to their queues");
                    10 * INTERVAL
                }
            };
            tokio::time::sleep(pause).await;
        }
    }
}

/// Gives the number of due jobs that it left for others.
async fn poll(redis: &RedisPool, classes: &Classes) -> Result<usize> {
    let mut connection = redis.get().await?;
    let mut left = 0;
    for set in ["retry", "schedule"] {
        left += move_due(&mut connection, set, classes).await?;
    }
    Ok(left)
}

/// Goes through the set's due jobs once, and gives the number that it left.
async fn move_due(connection: &mut RedisConnection, set: &str, classes: &Classes) -> Result<usize> {
    let now = unix_time();
    let mut count = connection.cmd_with_key("ZCOUNT", set.into());
    count.arg("-inf").arg(now.as_secs_f64());
    let mut left = 0;
    loop {
        // Counted afresh, since other pollers take jobs too.
        let due: usize = count
            .query_async(connection.unnamespaced_borrow_mut())
            .await?;
        if due <= left {
            return Ok(left);
        }
        // By rank, since Redis walks past an offset one job at a time.
        let mut range = connection.cmd_with_key("ZRANGE", set.into());
        range.arg(left).arg(due.min(left + BATCH) - 1);
        let page: Vec<(String, f64)> = range
            .arg("WITHSCORES")
            .query_async(connection.unnamespaced_borrow_mut())
            .await?;
        // Ranks may have shifted since the count.
        let is_due = |(_, score): &(String, f64)| *score <= now.as_secs_f64();
        let page = page.into_iter().filter(is_due).map(|(member, _)| member);
        left += move_guarded(connection, set, classes, page.collect()).await?;
    }
}

/// Gives the number of jobs that it left.
async fn move_guarded(
    connection: &mut RedisConnection,
    set: &str,
    classes: &Classes,
    due: Vec<String>,
) -> Result<usize> {
    let (count, now) = (due.len(), unix_time());
    let (mut queues, mut args) = (Vec::new(), Vec::new());
    for member in due {
        if let Some((queue, payload)) = stamp(&member, classes, now) {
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
    Ok(count - queues.len())
}

/// Gives a guarded job's queue, and its payload as enqueued now. Every other field keeps its very
/// text.
fn stamp(member: &str, classes: &Classes, now: Duration) -> Option<(String, String)> {
    let mut job: RawJob = serde_json::from_str(member).ok()?;
    if !is_of_class(&job, classes) && !last_argument(&job).is_some_and(|it| is_envelope(&it)) {
        return None;
    }
    let queue = serde_json::from_str(job.get("queue")?.get()).ok()?;
    let enqueued_at = to_raw_value(&now.as_secs_f64()).ok()?;
    job.insert("enqueued_at".into(), enqueued_at);
    Some((queue, serde_json::to_string(&job).ok()?))
}

/// The fuzzer's way in to [`stamp`], with one guarded worker.
#[cfg(fuzzing)]
pub fn stamp_for(class: &str, member: &str) -> Option<(String, String)> {
    stamp(member, &Classes::from([class.to_owned()]), Duration::ZERO)
}

type RawJob = BTreeMap<String, Box<RawValue>>;

fn is_of_class(job: &RawJob, classes: &Classes) -> bool {
    let class = job
        .get("class")
        .map(|it| serde_json::from_str::<String>(it.get()));
    matches!(class, Some(Ok(class)) if classes.contains(&class))
}

fn last_argument(job: &RawJob) -> Option<Value> {
    let args: Vec<&RawValue> = serde_json::from_str(job.get("args")?.get()).ok()?;
    serde_json::from_str(args.last()?.get()).ok()
}

/// The connection tells its namespace only by building a command.
fn namespaced(connection: &mut RedisConnection, key: &str) -> Vec<u8> {
    let command = connection.cmd_with_key("EXISTS", key.into());
    match command.args_iter().nth(1) {
        Some(Arg::Simple(key)) => key.to_vec(),
        _ => unreachable!("the command was built with a key"),
    }
}
