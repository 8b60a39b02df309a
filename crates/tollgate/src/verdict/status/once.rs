//! The state of a `once`'s key.

use std::time::Duration;

use serde::Serialize;

use super::optional_millis;
use crate::base::{Micros, duration};
use crate::protocol::View;

/// Whether a key has had its success. Its result is not shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OnceStatus {
    /// Whether calls are skipped.
    pub done: bool,
    /// How much longer the success is remembered.
    #[serde(rename = "retained_ms", serialize_with = "optional_millis")]
    pub retained: Option<Duration>,
    /// How much longer a paused run holds it.
    #[serde(rename = "paused_ms", serialize_with = "optional_millis")]
    pub paused: Option<Duration>,
}

impl OnceStatus {
    pub(super) fn new(view: &View, now: Micros) -> OnceStatus {
        OnceStatus {
            done: view.done_until.is_some(),
            retained: view.done_until.map(|at| duration(at - now)),
            paused: view.paused_until.map(|at| duration(at - now)),
        }
    }
}
