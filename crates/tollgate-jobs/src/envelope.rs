//! What travels with a job.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tollgate::{Paused, Ticket};

use crate::turn::Progress;

/// What travels with a job from one delivery to the next, as a JSON object.
///
/// A producer in another language writes `{"ticket": "tgt1_…"}`. The other fields are private.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object such as {\"ticket\": \"tgt1_…\"}")]
pub struct Envelope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ticket: Option<Ticket>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) paused: Option<Paused>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) snoozes: u32,
    /// How many times a control has refused it, which `snoozes` leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) held: u32,
    /// How many times the handler has failed, as of the latest snooze.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<Progress>,
    /// The Unix second for which it has booked its share of a rate.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) booked: u64,
    /// The work has succeeded, and only the store has yet to hear of it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) succeeded: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Envelope {
    /// The name under which an engine's job carries it.
    pub const KEY: &str = "tollgate";

    /// For a job whose ticket has been issued already.
    pub fn with_ticket(ticket: &Ticket) -> Envelope {
        Envelope {
            ticket: Some(ticket.clone()),
            ..Envelope::default()
        }
    }

    /// For the job that takes up a paused run.
    pub fn resuming(paused: &Paused) -> Envelope {
        Envelope {
            ticket: paused.ticket(),
            paused: Some(paused.clone()),
            ..Envelope::default()
        }
    }

    /// The job's ticket.
    pub fn ticket(&self) -> Option<&Ticket> {
        self.ticket.as_ref()
    }

    /// The attempts that the job had spent when it was last snoozed, for an engine that forgets.
    pub fn attempts_spent(&self) -> u32 {
        self.attempts
    }

    /// The form in which to carry it.
    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("an envelope is plain data")
    }
}
