//! A place in an ordered lock's line, or a request of a `latest`.

use std::time::Duration;

use super::printed_as_token;
use crate::base::{RuleKind, limits};
use crate::protocol::{Mode, TicketRef};

/// A place in an ordered lock's line or a request of a [`Latest`](crate::Latest), from [`Gate::issue`](crate::Gate::issue).
///
/// It prints and serializes as a short string that is safe in a job's payload or as a shell word.
/// It carries its key, and the settings by which it is judged.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[must_use = "a ticket that is neither run nor cancelled holds up its line"]
pub struct Ticket(pub(crate) TicketRef);

impl Ticket {
    /// The kind of rule that it is for.
    pub fn rule(&self) -> RuleKind {
        self.0.kind()
    }

    /// That rule's key.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Its number in line, which restarts at 1 each time the line drains. A request's
    /// restarts when its key has been forgotten.
    pub fn number(&self) -> u64 {
        self.0.number as u64
    }

    /// Whether an earlier ticket's failure keeps it from running.
    #[doc(hidden)]
    pub fn heeds_failures(&self) -> bool {
        self.0.terms.mode != Mode::Lenient
    }

    /// For how long it may be silent before it can be passed over, or as a request forgotten.
    pub fn poison_pill_timeout(&self) -> Duration {
        limits::duration(self.0.terms.poison_pill_timeout)
    }
}

printed_as_token!(Ticket(TicketRef));
