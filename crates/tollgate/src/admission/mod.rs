//! One call, from its first attempt to its verdict, as a state machine: no I/O and no clock.
//!
//! A driver asks an [`Applicant`] for its step, sends that, and tells it what came back. The
//! applicant says whether to send the next step, to sleep or to stop. At the end it names the
//! step, if any, that takes back what the store may still have for it.

mod admitted;
mod applicant;
mod own_request;
mod request_id;
mod restraint;
mod route;
mod shelf;
mod steered;
mod stock;
#[cfg(test)]
mod tests;

pub(crate) use admitted::Admitted;
pub(crate) use applicant::Applicant;
pub(crate) use request_id::digest;
pub(crate) use restraint::CONTROLS_INTERVAL;
pub(crate) use shelf::Shelf;
pub(crate) use steered::Controls;
pub(crate) use stock::{Fetch, SharedShelf, Stock};

use crate::base::{Micros, StoreError, Text};
use crate::protocol::{Name, Plan, Reply};
use crate::verdict::{Decision, Objection};

/// What a caller asks for.
pub(crate) struct Application {
    pub plan: Plan,
    pub owner: Option<Text>,
    pub label: Option<Text>,
    /// With one, other copies of this call may be in progress, here or at any gate.
    pub request_id: Option<Text>,
    pub is_check: bool,
    /// The caller wants to hear its place in line about once a second.
    pub wants_reports: bool,
}

/// What came of sending a step.
pub(crate) struct Sent {
    pub reply: Result<Reply, StoreError>,
    /// A sending went unanswered, so it may have taken effect, or may yet.
    pub is_in_doubt: bool,
    /// When the latest sending left, by the gate's steady clock.
    pub at: Micros,
}

impl Sent {
    #[inline]
    pub fn of(answered: Result<(Reply, Micros), StoreError>, is_in_doubt: bool) -> Sent {
        let (reply, at) = match answered {
            Ok((reply, at)) => (Ok(reply), at),
            Err(error) => (Err(error), 0),
        };
        Sent {
            reply,
            is_in_doubt,
            at,
        }
    }
}

pub(crate) enum Next {
    Step,
    /// As `Step`. The store has said which controls concern the call.
    Steer,
    /// Until this instant or a wake-up. There is no objection while the store is out.
    Sleep(Micros, Option<Objection>),
    Stop(Decision<Admitted>),
}

/// Where a call stands in one line. One that a control bars has only a place at the controls.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Place {
    pub line: Name,
    pub rank: i64,
}
