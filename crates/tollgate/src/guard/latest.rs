//! Work of which only the newest request matters.

use std::time::Duration;

use serde::Deserialize;

use super::reading;
use super::rule::{DEFAULT_TTL, check_lease, settings};
use crate::base::{DAY, InvalidInput, Text, limits};
use crate::protocol::{KeyedRule, LatestTerms, TicketRef, TicketRule};
use crate::token::Ticket;

/// A run hears that it is to stop at its next renewal, which is a third of this away at most.
const TTL_TO_STOP: Duration = Duration::from_secs(6);

/// Runs only a key's newest request, one at a time. Earlier ones that have not started are skipped.
///
/// A request is a ticket, [issued](crate::Gate::issue) when the work is enqueued. A call that has
/// none issues its own.
///
/// ```
/// use tollgate::{Guard, Latest, blocking::Gate};
///
/// let gate = Gate::memory();
/// let reindex = Guard::builder("reindex")
///     .with_latest(Latest::new(), |doc: &u64| format!("reindex:{doc}"))
///     .build()?;
/// let (older, newer) = (gate.issue(&reindex, &7)?, gate.issue(&reindex, &7)?);
///
/// let run = |ticket| gate.call(&reindex, &7).ticket(ticket).run(|_| Ok::<_, String>("ran"));
/// assert_eq!(run(&older)?.into_value(), None);
/// assert_eq!(run(&newer)?.into_value(), Some("ran"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Latest {
    #[serde(deserialize_with = "reading::duration")]
    debounce: Duration,
    #[serde(deserialize_with = "reading::duration")]
    max_delay: Option<Duration>,
    stop_older: bool,
    #[serde(deserialize_with = "reading::duration")]
    ttl: Duration,
    #[serde(deserialize_with = "reading::duration")]
    lease_ttl: Option<Duration>,
    #[serde(deserialize_with = "reading::wait")]
    wait: Option<Duration>,
}

impl Latest {
    /// One with no debounce, which lets a run finish.
    pub fn new() -> Latest {
        Latest {
            debounce: Duration::ZERO,
            max_delay: None,
            stop_older: false,
            ttl: limits::duration(DAY),
            lease_ttl: None,
            wait: None,
        }
    }

    /// The settings that a request was issued with, or `None` for an ordered lock's ticket.
    #[doc(hidden)]
    pub fn of(ticket: &Ticket) -> Option<Latest> {
        let terms = ticket.0.latest?;
        Some(Latest {
            debounce: limits::duration(terms.debounce),
            max_delay: terms.max_delay.map(limits::duration),
            stop_older: terms.stop_older,
            ttl: limits::duration(ticket.0.terms.ttl),
            ..Latest::new()
        })
    }

    settings! {
        /// For how long there must have been no newer request before one starts.
        debounce / get_debounce: Duration;
        /// Whether a newer request stops a running one, as a lost lease would.
        stop_older / get_stop_older: bool;
        /// For how long an idle key and its requests are remembered. The default is 24 h.
        ttl / get_ttl: Duration;
    }

    settings! { Option:
        /// How long after the first request since the last success the newest is protected: it
        /// then starts although newer ones come, and is never stopped.
        max_delay / get_max_delay: Duration;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        ///
        /// Unless it is set, a call with a ticket does not wait. One that issues its own waits
        /// for ever, here and at each other rule that has no wait.
        wait / get_wait: Duration;
    }

    /// For how long a run's lease outlives it if it dies. The default is 60 s, or 6 s with
    /// [`stop_older`](Latest::stop_older).
    pub fn lease_ttl(mut self, lease_ttl: Duration) -> Latest {
        self.lease_ttl = Some(lease_ttl);
        self
    }

    /// The value of [`Self::lease_ttl`], or its default.
    pub fn get_lease_ttl(&self) -> Duration {
        self.lease_ttl.unwrap_or(match self.stop_older {
            true => TTL_TO_STOP,
            false => DEFAULT_TTL,
        })
    }

    pub(super) fn check(&self) -> Result<KeyedRule, InvalidInput> {
        let max_delay = self.max_delay;
        let terms = LatestTerms {
            debounce: limits::check_delay("a debounce", self.debounce)?,
            max_delay: max_delay
                .map(|it| limits::check_length("a max_delay", it))
                .transpose()?,
            stop_older: self.stop_older,
        };
        let ttl = limits::check_length("a latest's ttl", self.ttl)?;
        Ok(KeyedRule::Ticket(TicketRule {
            ticket: TicketRef::request(Text::default(), ttl, terms),
            lease: check_lease(self.get_lease_ttl(), true)?,
        }))
    }
}

impl Default for Latest {
    fn default() -> Latest {
        Latest::new()
    }
}
