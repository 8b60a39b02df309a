//! A guard's history of runs. A store keeps each run's times, and the rest as bytes.

use serde::{Deserialize, Serialize};

use crate::base::{Micros, Text};

/// How a guard keeps its history.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct HistoryTerms {
    pub keep: i64,
    /// Nobody asked for `keep`, so it must not trim a longer history.
    pub is_default: bool,
    /// It goes under the period's key and lasts as long as the marker, since there may be many.
    pub follows_period: bool,
}

/// Adds a run, or updates it unless it has ended. So a run's steps may come in any order.
#[derive(Debug, Clone)]
pub(crate) struct RunStep {
    pub name: Text,
    pub id: Text,
    pub started_at: Micros,
    /// An encoded [`RunStart`].
    pub start: Vec<u8>,
    /// An encoded [`RunEnd`], or nothing while it runs.
    pub end: Vec<u8>,
    pub is_success: bool,
    /// It counts as lost if it is not heard of for this long.
    pub alive_for: Micros,
    pub keep: i64,
    pub is_default: bool,
    /// The history lasts for this long from now, at least.
    pub life: Micros,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct StoredHistory {
    pub last_success: Option<Micros>,
    /// Oldest first.
    pub runs: Vec<StoredRun>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredRun {
    pub started_at: Micros,
    /// When it ended, or was last heard of.
    pub seen_at: Micros,
    pub alive_until: Micros,
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

/// It is stored by the order of its fields, on every store, as [`RunEnd`] is.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunStart {
    pub holder: Text,
    pub label: Option<Text>,
    pub keys: Vec<Text>,
    pub bucket: Option<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RunEnd {
    pub outcome: RunOutcome,
    pub remarks: Remarks,
}

/// What the work says of its own run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Remarks {
    pub exit_code: Option<i32>,
    pub note: Option<Text>,
}

/// How a run in a history has ended, or that it has not.
// It is stored by the order of its variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunOutcome {
    /// It holds its permit.
    Running,
    /// It succeeded.
    Success,
    /// It failed.
    Failure,
    /// It ended for another attempt, or its permit was dropped.
    Retry,
    /// It paused. Its resume is a run of its own.
    Paused,
    /// Its holder died, or it lost its lease and did not succeed.
    Lost,
}

impl std::fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            RunOutcome::Running => "running",
            RunOutcome::Success => "success",
            RunOutcome::Failure => "failure",
            RunOutcome::Retry => "retry",
            RunOutcome::Paused => "paused",
            RunOutcome::Lost => "lost",
        })
    }
}
