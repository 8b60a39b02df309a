//! The rules that decide whether, and in what order, work runs.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::reading;
use super::rule::{DEFAULT_TTL, check_lease, settings};
use crate::base::{
    Bounds, Calendar, DAY, Every, InvalidInput, Micros, SECOND, Text, invalid, limits,
};
use crate::protocol::{self, Mode, TicketRef, TicketTerms};

/// The first instant of 2200, which leaves room below 2^53 for a bucket and its marker.
const LATEST_AT: Micros = 84_006 * DAY;
const AT_OUT_OF_RANGE: &str = "a period's `at` must be in the years 1970 to 2199";

/// At most one successful run for each key and calendar bucket.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Period {
    #[serde(deserialize_with = "reading::every")]
    every: Every,
    zone: Option<String>,
    #[serde(skip)]
    pub(crate) at: Option<SystemTime>,
    #[serde(default, deserialize_with = "reading::duration")]
    retain: Option<Duration>,
    #[serde(default, deserialize_with = "reading::duration")]
    due: Option<Duration>,
    #[serde(
        default = "reading::default_ttl",
        deserialize_with = "reading::duration"
    )]
    lease_ttl: Duration,
    #[serde(default, deserialize_with = "reading::wait")]
    wait: Duration,
}

impl Period {
    /// A period in UTC, with no waiting. A duration must be in whole seconds.
    pub fn new(every: impl Into<Every>) -> Period {
        Period {
            every: every.into(),
            zone: None,
            at: None,
            retain: None,
            due: None,
            lease_ttl: DEFAULT_TTL,
            wait: Duration::ZERO,
        }
    }

    /// The length of a bucket.
    pub fn every(&self) -> Every {
        self.every
    }

    /// The IANA time zone whose calendar the buckets follow.
    pub fn zone(mut self, name: impl Into<String>) -> Period {
        self.zone = Some(name.into());
        self
    }

    /// The value of [`Self::zone`].
    pub fn get_zone(&self) -> &str {
        self.zone.as_deref().unwrap_or("UTC")
    }

    settings! { Option:
        /// Uses the bucket of this instant, from 1970 to 2199, instead of the bucket of admission.
        at / get_at: SystemTime;
        /// For how long a success is remembered, from then or from its bucket's end if that is
        /// later. The default is two periods.
        retain / get_retain: Duration;
        /// How long after a bucket's start its success is expected, for
        /// [`Gate::due`](crate::Gate::due). It may not be longer than `retain`.
        due / get_due: Duration;
    }

    settings! {
        /// For how long a run's claim on its bucket outlives it if it dies. The default is 60 s.
        lease_ttl / get_lease_ttl: Duration;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
    }

    pub(super) fn check(&self) -> Result<protocol::KeyedRule, InvalidInput> {
        let calendar = Calendar::new(self.every, self.zone.as_deref())?;
        if self.every.span() % SECOND != 0 {
            return Err(invalid!(
                "a period is {}; it must be a whole number of seconds",
                self.every
            ));
        }
        let mut rule = protocol::PeriodRule {
            key: Text::default(),
            bucket: Text::default(),
            bounds: Bounds { start: 0, end: 0 },
            pinned: self.at.is_some(),
            retain: match self.retain {
                Some(retain) => limits::check_length("a period's retain", retain)?,
                None => 2 * self.every.span(),
            },
            lease: check_lease(self.lease_ttl, true)?,
            calendar: None,
            due: None,
        };
        if let Some(due) = self.due {
            let ticks = limits::check_delay("a period's due", due)?;
            if ticks > rule.retain {
                return Err(invalid!(
                    "a period's due is {:#}, but a success is forgotten {:#} after its bucket; \
                     set retain to at least the due",
                    jiff::SignedDuration::from_micros(ticks),
                    jiff::SignedDuration::from_micros(rule.retain),
                ));
            }
            rule.due = Some(Box::new((ticks, calendar.clone())));
        }
        match self.at.map(limits::unix_micros) {
            None => rule.calendar = Some(calendar),
            Some(at @ 0..LATEST_AT) => (rule.bucket, rule.bounds) = calendar.bucket(at),
            Some(_) => return Err(InvalidInput::new(AT_OUT_OF_RANGE)),
        }
        Ok(protocol::KeyedRule::Period(rule))
    }
}

/// Tickets that run one at a time, in the order of their [issue](crate::Gate::issue).
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct OrderedLock {
    #[serde(deserialize_with = "reading::duration")]
    poison_pill_timeout: Duration,
    #[serde(deserialize_with = "reading::duration")]
    ttl: Duration,
    strict: bool,
    halt: bool,
    #[serde(deserialize_with = "reading::duration")]
    lease_ttl: Duration,
    #[serde(deserialize_with = "reading::wait")]
    wait: Duration,
}

impl OrderedLock {
    /// A strict line with no waiting.
    pub fn new() -> OrderedLock {
        OrderedLock {
            poison_pill_timeout: Duration::from_secs(600),
            ttl: limits::duration(DAY),
            strict: true,
            halt: false,
            lease_ttl: DEFAULT_TTL,
            wait: Duration::ZERO,
        }
    }

    settings! {
        /// For how long a ticket may be silent before it can be passed over. The default is 600 s.
        poison_pill_timeout / get_poison_pill_timeout: Duration;
        /// For how long an idle line is kept, and how a ticket ended. The default is 24 h.
        ttl / get_ttl: Duration;
        /// Whether a failure skips every later ticket, until the line drains. The default is true.
        strict / get_strict: bool;
        /// Whether later tickets wait for a failed or silent one until it succeeds or an operator
        /// skips it. It overrides `strict`. Use it for ledgers.
        halt / get_halt: bool;
        /// For how long a running ticket's lease outlives a dead worker. The default is 60 s.
        lease_ttl / get_lease_ttl: Duration;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
    }

    pub(super) fn check(&self) -> Result<protocol::KeyedRule, InvalidInput> {
        let timeout = self.poison_pill_timeout;
        let terms = TicketTerms {
            poison_pill_timeout: limits::check_length("a poison pill timeout", timeout)?,
            ttl: limits::check_length("an ordered lock's ttl", self.ttl)?,
            mode: match (self.halt, self.strict) {
                (true, _) => Mode::Halt,
                (false, true) => Mode::Strict,
                (false, false) => Mode::Lenient,
            },
        };
        Ok(protocol::KeyedRule::Ticket(protocol::TicketRule {
            ticket: TicketRef::new(Text::default(), 0, 0, terms),
            lease: check_lease(self.lease_ttl, true)?,
        }))
    }
}

impl Default for OrderedLock {
    fn default() -> OrderedLock {
        OrderedLock::new()
    }
}
