//! The state of a `latest`'s key.

use std::time::Duration;

use serde::Serialize;

use super::optional_millis;
use crate::base::{Micros, duration};
use crate::protocol::View;
use crate::token::Ticket;

/// Whether a key's requests have had their success.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LatestStatus {
    /// A request awaits its success, and nothing is running, paused, waiting or debouncing. Its job
    /// is then still in a queue, or has failed or been lost.
    pub unserved: bool,
    /// For how long requests have awaited a success.
    #[serde(rename = "pending_ms", serialize_with = "optional_millis")]
    pub pending: Option<Duration>,
    /// The newest request, unless it has ended. Presenting it runs the work.
    pub newest: Option<Ticket>,
    /// How much longer that is debouncing.
    #[serde(rename = "debouncing_ms", serialize_with = "optional_millis")]
    pub debouncing: Option<Duration>,
    /// How much longer a paused run holds the key.
    #[serde(rename = "paused_ms", serialize_with = "optional_millis")]
    pub paused: Option<Duration>,
}

impl LatestStatus {
    pub(super) fn new(view: View, now: Micros) -> LatestStatus {
        let (newest, ready_at) = view.newest.unzip();
        let debounced_until = ready_at.filter(|at| *at > now);
        let has_callers = view.holder_count > 0 || view.waiter_count > 0;
        let is_in_hand = has_callers || view.paused_until.or(debounced_until).is_some();
        LatestStatus {
            unserved: view.unserved_since.is_some() && !is_in_hand,
            pending: view.unserved_since.map(|since| duration(now - since)),
            newest: newest.map(Ticket),
            debouncing: debounced_until.map(|at| duration(at - now)),
            paused: view.paused_until.map(|at| duration(at - now)),
        }
    }
}
