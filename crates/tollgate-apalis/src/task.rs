//! How a task carries its envelope, and how it is copied for a snooze.

use std::time::Duration;

use apalis_core::task::Task;
use apalis_core::task::builder::TaskBuilder;
use apalis_core::task::task_id::TaskId;
use tollgate_jobs::engine::{Envelope, Snooze};
use ulid::Ulid;

/// The backends' default, and where the Redis one stops whatever the task says.
const MOST_ATTEMPTS: usize = 25;

pub(crate) fn envelope<Args>(task: &Task<Args>) -> serde_json::Result<Envelope> {
    serde_json::from_str(task.metadata().get(Envelope::KEY).unwrap_or("{}"))
}

/// How many attempts the task has, counting the next one.
pub(crate) fn attempts_left<Args>(task: &Task<Args>) -> usize {
    let most = task.max_attempts().unwrap_or(MOST_ATTEMPTS);
    most.min(MOST_ATTEMPTS).saturating_sub(task.attempt())
}

/// Readies a task for its first push.
pub(crate) fn first<Args>(task: Task<Args>, envelope: &Envelope, now: Duration) -> Task<Args> {
    let id = task.task_id().cloned();
    let id = id.unwrap_or_else(|| sortable_id(now, envelope));
    seal(task, envelope).task_id(id).build()
}

/// apalis cannot put a task back, so a snooze is a new task. It has no idempotency key, or it
/// would be dropped as a repeat, and it counts its attempts from zero, as the SQL backends insist.
pub(crate) fn copy<Args>(task: Task<Args>, snooze: &Snooze) -> Task<Args> {
    let attempts = attempts_left(&task).max(1);
    let (args, original) = task.take();
    let copy = TaskBuilder::new(args)
        .with_metadata(original.metadata().clone())
        .priority(original.priority().unwrap_or_default())
        .max_attempts(attempts)
        .run_at_timestamp(snooze.due())
        .build();
    first(copy, snooze.envelope(), Duration::from_secs(snooze.due()))
}

fn seal<Args>(task: Task<Args>, envelope: &Envelope) -> TaskBuilder<Args> {
    let mut metadata = task.metadata().clone();
    metadata.replace(Envelope::KEY, envelope.to_json().to_string());
    task.into_builder().with_metadata(metadata)
}

/// Backends hand out the tasks of one second by id, so the ticket's number comes before chance.
fn sortable_id(time: Duration, envelope: &Envelope) -> TaskId {
    let number = envelope.ticket().map_or(0, |ticket| ticket.number() as u32);
    let rest = u128::from(number) << 48 | fastrand::u128(..1 << 48);
    TaskId::from_ulid(Ulid::from_parts(time.as_millis() as u64, rest))
}
