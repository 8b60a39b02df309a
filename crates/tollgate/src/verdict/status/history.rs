//! What has run, and what should have.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{RunOutcome, instant, millis};
use crate::base::{Micros, duration, system_time};
use crate::protocol::{Remarks, RunEnd, RunStart, StoredRun};

/// One run in a [history](crate::GuardBuilder::history).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The history's name, which is its guard's.
    pub name: String,
    /// How the run ended.
    pub outcome: RunOutcome,
    /// When it was admitted, by the store's clock.
    #[serde(serialize_with = "instant")]
    pub started_at: SystemTime,
    /// How long it ran, or has run so far. If its holder died, that is until it was last heard of.
    #[serde(rename = "length_ms", serialize_with = "millis")]
    pub length: Duration,
    /// The keys of its rules.
    pub keys: Vec<String>,
    /// Its period's bucket.
    pub bucket: Option<String>,
    /// Who ran it, as `guard@host:pid`.
    pub holder: String,
    /// The caller's [label](crate::Call::label).
    pub label: Option<String>,
    /// The work's [exit code](crate::Context::set_exit_code).
    pub exit_code: Option<i32>,
    /// The work's [note](crate::Context::set_note).
    pub note: Option<String>,
}

impl HistoryEntry {
    /// `None` if it cannot be read.
    pub(crate) fn new(name: &str, run: &StoredRun, now: Micros) -> Option<HistoryEntry> {
        let start: RunStart = postcard::from_bytes(&run.start).ok()?;
        let (outcome, remarks, until) = match run.end.as_slice() {
            [] if run.alive_until > now => (RunOutcome::Running, Remarks::default(), now),
            [] => (RunOutcome::Lost, Remarks::default(), run.seen_at),
            bytes => {
                let end: RunEnd = postcard::from_bytes(bytes).ok()?;
                (end.outcome, end.remarks, run.seen_at)
            }
        };
        Some(HistoryEntry {
            name: name.to_owned(),
            outcome,
            started_at: system_time(run.started_at),
            length: duration(until.saturating_sub(run.started_at)),
            keys: start.keys.into_iter().map(String::from).collect(),
            bucket: start.bucket.map(String::from),
            holder: start.holder.into(),
            label: start.label.map(String::from),
            exit_code: remarks.exit_code,
            note: remarks.note.map(String::from),
        })
    }
}

/// The latest bucket of a period whose success is [due](crate::Period::due) by now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Due {
    /// The guard's name.
    pub guard: String,
    /// The period's key.
    pub key: String,
    /// The bucket, such as `2026-05-15`.
    pub bucket: String,
    /// Whether that bucket has had no success.
    pub overdue: bool,
    /// When its success was due.
    #[serde(serialize_with = "instant")]
    pub due_at: SystemTime,
    /// How long ago that was.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
}
