//! A place in an ordered lock's line.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::InvalidInput;
use crate::limits::{self, FOREVER, MAX_LENGTH, MILLISECOND};
use crate::protocol::TicketRef;
use crate::token::{Token, serde_as_text};

const TOKEN: Token = Token {
    noun: "ticket",
    prefix: "tgt",
};

/// A place in an ordered lock's line, from [`Gate::issue`](crate::Gate::issue).
///
/// It prints and serializes as a short string that is safe in a job's payload or as a shell word.
/// It carries its key, and the settings by which it is judged.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[must_use = "a ticket that is neither run nor cancelled holds up its line"]
pub struct Ticket(pub(crate) TicketRef);

impl Ticket {
    /// The ordered lock's key.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Its number in line, which restarts at 1 each time the line drains.
    pub fn number(&self) -> u64 {
        self.0.number as u64
    }

    /// For how long it may be silent before it can be passed over.
    pub fn poison_pill_timeout(&self) -> Duration {
        limits::duration(self.0.terms.poison_pill_timeout)
    }
}

impl TicketRef {
    pub fn is_within_limits(&self) -> bool {
        let lengths = MILLISECOND..=MAX_LENGTH;
        limits::check_key("key", &self.key).is_ok()
            && (1..FOREVER).contains(&self.id)
            && (1..FOREVER).contains(&self.number)
            && lengths.contains(&self.terms.poison_pill_timeout)
            && lengths.contains(&self.terms.ttl)
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&TOKEN.print(&self.0))
    }
}

impl FromStr for Ticket {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Ticket, InvalidInput> {
        let ticket: TicketRef = TOKEN.parse(text)?;
        TOKEN.require(ticket.is_within_limits())?;
        Ok(Ticket(ticket))
    }
}

serde_as_text!(Ticket);
