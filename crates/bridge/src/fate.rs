//! A job's fate, as data for the host to carry out.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tollgate_jobs::engine::Fate;

/// For how long a job is snoozed that asks to run again with no attempt left.
pub(crate) const PUT_BACK_FOR: Duration = Duration::from_secs(1);

/// `envelope` is the one that the job arrived with.
pub(crate) fn fate_data(fate: Fate<()>, envelope: Value, is_put_back: bool) -> Value {
    match fate {
        Fate::Done(()) => json!({ "fate": "done" }),
        Fate::Skipped(why) => {
            json!({ "fate": "skipped", "reason": why.reason(), "why": why.to_string() })
        }
        Fate::Snoozed(snooze) => json!({
            "fate": "snoozed",
            "why": snooze.why(),
            "due": snooze.due_in_order(),
            "envelope": snooze.envelope(),
        }),
        Fate::Retry(error) if is_put_back => json!({
            "fate": "snoozed",
            "why": error.to_string(),
            "due": nearest_second(SystemTime::now() + PUT_BACK_FOR),
            "envelope": envelope,
        }),
        Fate::Retry(error) => json!({ "fate": "retry", "why": error.to_string() }),
        Fate::Failed(error) => json!({ "fate": "failed", "why": error.to_string() }),
        Fate::Rejected(error) => json!({
            "fate": "rejected",
            "why": error.to_string(),
            "envelope": as_enqueued(envelope),
        }),
    }
}

/// A fraction would be taken for a ticket's number.
fn nearest_second(time: SystemTime) -> f64 {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_secs_f64().round()
}

/// A dead job that is retried by hand would otherwise die again at its first refusal.
fn as_enqueued(mut envelope: Value) -> Option<Value> {
    let fields = envelope.as_object_mut()?;
    fields.retain(|name, _| name == "ticket" || name == "paused");
    Some(envelope)
}
