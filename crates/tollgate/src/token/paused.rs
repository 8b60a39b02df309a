//! A run that has let go of its locks and slots, but keeps its bucket and its turn.

use super::{Ticket, printed_as_token};
use crate::protocol::{KeyedRule, Plan};

/// A paused run, from [`Permit::pause`](crate::Permit::pause).
///
/// It prints and serializes as one string, with which any process can
/// [`resume`](crate::Gate::resume) it in the same store and namespace.
#[derive(Debug, Clone)]
#[must_use = "without this value the run cannot be resumed or cancelled"]
pub struct Paused(pub(crate) Box<Plan>);

impl Paused {
    /// The name of the run's guard.
    pub fn guard(&self) -> &str {
        &self.0.guard
    }

    /// The ticket whose turn the run keeps, if its guard has an ordered lock or a `latest`.
    pub fn ticket(&self) -> Option<Ticket> {
        let ticket = self.0.rules.iter().find_map(KeyedRule::ticket)?;
        Some(Ticket(ticket.clone()))
    }
}

printed_as_token!(Paused(Plan));
