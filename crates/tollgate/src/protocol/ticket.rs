//! Tickets: an ordered lock's places in line, and a `latest`'s requests.
//!
//! The types that serialize are part of stored state, by the order of their fields and variants.

use serde::{Deserialize, Serialize};

use super::{Kind, LeaseTerms, Name};
use crate::base::{Micros, RuleKind, Text};

#[derive(Debug, Clone)]
pub(crate) struct TicketRule {
    pub ticket: TicketRef,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct TicketRef {
    pub key: Text,
    /// Rises with each ticket of the key and never repeats. It is 0 until the ticket is issued.
    pub id: i64,
    /// The number shown to people, which restarts when the line drains.
    pub number: i64,
    pub terms: TicketTerms,
    /// With these it is a request of a `latest`, to which only the `ttl` of `terms` applies.
    pub latest: Option<LatestTerms>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TicketTerms {
    pub poison_pill_timeout: Micros,
    pub ttl: Micros,
    pub mode: Mode,
}

/// What an earlier ticket's failure means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Mode {
    Lenient,
    Strict,
    Halt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LatestTerms {
    pub debounce: Micros,
    pub max_delay: Option<Micros>,
    pub stop_older: bool,
}

impl TicketRef {
    pub fn new(key: Text, id: i64, number: i64, terms: TicketTerms) -> TicketRef {
        TicketRef {
            key,
            id,
            number,
            terms,
            latest: None,
        }
    }

    /// A request that has yet to be issued. It is never passed over, only forgotten after `ttl`.
    pub fn request(key: Text, ttl: Micros, latest: LatestTerms) -> TicketRef {
        let terms = TicketTerms {
            poison_pill_timeout: ttl,
            ttl,
            mode: Mode::Lenient,
        };
        TicketRef {
            latest: Some(latest),
            ..TicketRef::new(key, 0, 0, terms)
        }
    }

    pub fn issued_as(&self, id: i64, number: i64) -> TicketRef {
        TicketRef {
            id,
            number,
            ..self.clone()
        }
    }

    pub fn is_issued(&self) -> bool {
        self.id > 0
    }

    pub fn kind(&self) -> RuleKind {
        match self.latest {
            Some(_) => RuleKind::Latest,
            None => RuleKind::OrderedLock,
        }
    }

    pub fn line(&self) -> Name {
        match self.latest {
            Some(_) => Kind::Latest.of(self.key.clone()),
            None => Kind::Ordered.of(self.key.clone()),
        }
    }

    /// Only an ordered lock keeps this record.
    pub fn ending(&self) -> Name {
        Kind::Ending.of(compact_str::format_compact!("{}:{}", self.id, self.key))
    }
}
