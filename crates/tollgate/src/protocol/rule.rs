//! A guard's rules with their keys worked out, as a store judges them.
//!
//! Tickets, paused runs and stored state embed these types by position, so the order of their
//! fields and variants is part of those formats.

use serde::{Deserialize, Serialize};

use crate::calendar::{Bounds, Calendar};
use crate::limits::{Micros, Text};
use crate::{Algorithm, RuleKind};

/// What a stored record is about. The numbers are part of the stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) enum Kind {
    Lock = 1,
    Semaphore = 2,
    Rate = 3,
    /// A run's hold on a period's bucket, under `<key>:<bucket>`.
    Claim = 4,
    /// A finished bucket, under `<key>:<bucket>`.
    Marker = 5,
    Ordered = 6,
    /// How a ticket ended, under `<id>:<key>`.
    Ending = 7,
    Pause = 8,
    /// Proof that a request took effect, under its id.
    Receipt = 9,
    /// Proof that a gate with waiters is alive, under its id.
    Presence = 10,
}

impl Kind {
    /// The kinds that `status` shows, in its order.
    pub const LISTED: [Kind; 6] = [
        Kind::Lock,
        Kind::Semaphore,
        Kind::Rate,
        Kind::Claim,
        Kind::Marker,
        Kind::Ordered,
    ];

    pub fn of(self, key: impl Into<Text>) -> Name {
        Name {
            kind: self,
            key: key.into(),
        }
    }
}

/// The address of a record within a namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Name {
    pub kind: Kind,
    pub key: Text,
}

/// One rule. A list of them is sorted in the order of judging: by variant, then by key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Rule {
    Resume(ResumeRule),
    Ticket(TicketRule),
    Period(PeriodRule),
    Rate(RateRule),
    Lock(LockRule),
    Semaphore(SemaphoreRule),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LeaseTerms {
    pub ttl: Micros,
    pub auto_extend: bool,
}

/// Takes up a paused run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ResumeRule {
    pub pause: Text,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TicketRule {
    pub ticket: TicketRef,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TicketRef {
    pub key: Text,
    /// Rises with each ticket of the key and never repeats.
    pub id: i64,
    /// The number shown to people, which restarts when the line drains.
    pub number: i64,
    pub terms: TicketTerms,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PeriodRule {
    pub key: Text,
    pub bucket: Text,
    pub bounds: Bounds,
    /// The caller chose the bucket, so it need not contain the store's time.
    pub pinned: bool,
    pub retain: Micros,
    pub lease: LeaseTerms,
    #[serde(skip)]
    pub calendar: Option<Calendar>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RateRule {
    pub key: Text,
    pub windows: Vec<Window>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Window {
    pub shape: Shape,
    pub cost: i64,
    /// The current bucket, for a fixed window that is not a whole span from the epoch.
    pub bounds: Option<Bounds>,
    #[serde(skip)]
    pub calendar: Option<Calendar>,
}

/// A window's settings. Usage belongs to its `algorithm` and `period`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub algorithm: Algorithm,
    /// See [`crate::Every::code`].
    pub period: i64,
    pub span: Micros,
    pub limit: i64,
    pub burst: i64,
}

impl Shape {
    pub fn shares_usage_with(&self, other: &Shape) -> bool {
        (self.algorithm, self.period) == (other.algorithm, other.period)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LockRule {
    pub key: Text,
    pub shared: bool,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SemaphoreRule {
    pub key: Text,
    pub limit: i64,
    pub weight: i64,
    pub lease: LeaseTerms,
}

impl TicketRef {
    pub fn line(&self) -> Name {
        Kind::Ordered.of(self.key.clone())
    }

    pub fn ending(&self) -> Name {
        Kind::Ending.of(compact_str::format_compact!("{}:{}", self.id, self.key))
    }
}

impl PeriodRule {
    pub fn claim(&self) -> Name {
        Kind::Claim.of(compact_str::format_compact!("{}:{}", self.key, self.bucket))
    }

    pub fn marker(&self) -> Name {
        Kind::Marker.of(self.claim().key)
    }
}

impl Rule {
    /// The record that holds this rule's state and its line.
    pub fn name(&self) -> Name {
        match self {
            Rule::Resume(rule) => Kind::Pause.of(rule.pause.clone()),
            Rule::Ticket(rule) => rule.ticket.line(),
            Rule::Period(rule) => rule.claim(),
            Rule::Rate(rule) => Kind::Rate.of(rule.key.clone()),
            Rule::Lock(rule) => Kind::Lock.of(rule.key.clone()),
            Rule::Semaphore(rule) => Kind::Semaphore.of(rule.key.clone()),
        }
    }

    pub fn kind(&self) -> RuleKind {
        match self {
            Rule::Resume(_) => RuleKind::Pause,
            Rule::Ticket(_) => RuleKind::OrderedLock,
            Rule::Period(_) => RuleKind::Period,
            Rule::Rate(_) => RuleKind::RateLimit,
            Rule::Lock(_) => RuleKind::Lock,
            Rule::Semaphore(_) => RuleKind::Semaphore,
        }
    }

    pub fn key(&self) -> &Text {
        match self {
            Rule::Resume(rule) => &rule.pause,
            Rule::Ticket(rule) => &rule.ticket.key,
            Rule::Period(rule) => &rule.key,
            Rule::Rate(rule) => &rule.key,
            Rule::Lock(rule) => &rule.key,
            Rule::Semaphore(rule) => &rule.key,
        }
    }

    pub fn key_mut(&mut self) -> &mut Text {
        match self {
            Rule::Resume(rule) => &mut rule.pause,
            Rule::Ticket(rule) => &mut rule.ticket.key,
            Rule::Period(rule) => &mut rule.key,
            Rule::Rate(rule) => &mut rule.key,
            Rule::Lock(rule) => &mut rule.key,
            Rule::Semaphore(rule) => &mut rule.key,
        }
    }

    /// Its place in the order of judging.
    pub fn order(&self) -> (u8, &str) {
        (self.kind() as u8, self.key())
    }

    pub fn lease(&self) -> Option<LeaseTerms> {
        match self {
            Rule::Resume(rule) => Some(rule.lease),
            Rule::Ticket(rule) => Some(rule.lease),
            Rule::Period(rule) => Some(rule.lease),
            Rule::Rate(_) => None,
            Rule::Lock(rule) => Some(rule.lease),
            Rule::Semaphore(rule) => Some(rule.lease),
        }
    }

    pub fn is_period(&self) -> bool {
        matches!(self, Rule::Period(_))
    }

    pub fn is_lock_or_semaphore(&self) -> bool {
        matches!(self, Rule::Lock(_) | Rule::Semaphore(_))
    }

    /// Where a call that first waited at `arrival` stands in this rule's line.
    pub fn rank(&self, arrival: Micros) -> i64 {
        match self {
            Rule::Ticket(rule) => rule.ticket.id,
            _ => arrival,
        }
    }

    /// Whether every bucket that the gate worked out contains `now`.
    pub fn is_current(&self, now: Micros) -> bool {
        match self {
            Rule::Period(rule) => rule.pinned || rule.bounds.contains(now),
            Rule::Rate(rule) => rule.windows.iter().all(|window| match window.bounds {
                Some(bounds) => bounds.contains(now),
                None => window.calendar.is_none(),
            }),
            _ => true,
        }
    }

    /// Moves to the buckets that contain `now`.
    pub fn move_to(&mut self, now: Micros) {
        match self {
            Rule::Period(rule) => {
                if let Some(calendar) = &rule.calendar {
                    (rule.bucket, rule.bounds) = calendar.bucket(now);
                }
            }
            Rule::Rate(rule) => {
                for window in &mut rule.windows {
                    if let Some(calendar) = &window.calendar {
                        window.bounds = Some(calendar.bucket(now).1);
                    }
                }
            }
            _ => {}
        }
    }
}
