//! A guard's rules with their keys worked out, as a store judges them.
//!
//! The types that serialize are part of stored state, by the order of their fields and variants.

use serde::{Deserialize, Serialize};

use super::{Kind, Name, OnceRule, TicketRef, TicketRule};
use crate::base::{Algorithm, Bounds, Calendar, Every, Micros, RuleKind, Text};

/// Over a century. It ranks a call that waits under a limit of 0 where it is in nobody's way.
const BEHIND_ALL_ARRIVALS: Micros = 4_000_000_000_000_000;

/// One rule. A list of them is sorted in the order of judging: by variant, then by key.
#[derive(Debug, Clone)]
pub(crate) enum KeyedRule {
    Resume(ResumeRule),
    Ticket(TicketRule),
    Once(OnceRule),
    Period(PeriodRule),
    Rate(RateRule),
    Lock(LockRule),
    Semaphore(SemaphoreRule),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LeaseTerms {
    pub ttl: Micros,
    pub auto_extend: bool,
}

/// Takes up a paused run.
#[derive(Debug, Clone)]
pub(crate) struct ResumeRule {
    pub pause: Text,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone)]
pub(crate) struct PeriodRule {
    pub key: Text,
    pub bucket: Text,
    pub bounds: Bounds,
    /// The caller chose the bucket, so it need not contain the store's time.
    pub pinned: bool,
    pub retain: Micros,
    pub lease: LeaseTerms,
    pub calendar: Option<Calendar>,
    /// How long after the start of each of these buckets a success is expected. No store sees it.
    pub due: Option<Box<(Micros, Calendar)>>,
}

#[derive(Debug, Clone)]
pub(crate) struct RateRule {
    /// Where its usage is kept, which is apart if it is observed.
    pub record: Kind,
    pub key: Text,
    pub windows: Vec<WindowRule>,
}

#[derive(Debug, Clone)]
pub(crate) struct WindowRule {
    pub shape: Shape,
    pub cost: i64,
    /// The current bucket, for a fixed window that is not a whole span from the epoch.
    pub bounds: Option<Bounds>,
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

#[derive(Debug, Clone)]
pub(crate) struct LockRule {
    pub key: Text,
    pub shared: bool,
    pub lease: LeaseTerms,
}

#[derive(Debug, Clone)]
pub(crate) struct SemaphoreRule {
    /// Where its holders are kept, which is apart if it is observed.
    pub record: Kind,
    pub key: Text,
    pub limit: i64,
    pub weight: i64,
    pub lease: LeaseTerms,
}

impl PeriodRule {
    pub fn claim(&self) -> Name {
        Kind::Claim.of(self.key.clone() + ":" + &self.bucket)
    }

    pub fn marker(&self) -> Name {
        Kind::Marker.of(self.claim().key)
    }
}

impl RateRule {
    pub fn name(&self) -> Name {
        self.record.of(self.key.clone())
    }

    pub fn is_fixed(&self) -> bool {
        let is_fixed = |window: &WindowRule| window.shape.algorithm == Algorithm::Fixed;
        self.windows.iter().all(is_fixed)
    }
}

impl WindowRule {
    /// With a burst of 1. One that follows a calendar has yet to be [moved](KeyedRule::move_to).
    pub fn new(
        algorithm: Algorithm,
        every: Every,
        calendar: Calendar,
        limit: i64,
        cost: i64,
    ) -> Self {
        let needs_calendar = algorithm == Algorithm::Fixed && !calendar.is_regular();
        WindowRule {
            shape: Shape {
                algorithm,
                period: every.code(),
                span: every.span(),
                limit,
                burst: 1,
            },
            cost,
            bounds: None,
            calendar: needs_calendar.then_some(calendar),
        }
    }

    pub fn is_oversize(&self) -> bool {
        self.shape.limit > 0 && self.cost > self.shape.limit
    }
}

impl SemaphoreRule {
    pub fn is_oversize(&self) -> bool {
        self.limit > 0 && self.weight > self.limit
    }
}

impl KeyedRule {
    /// The record that holds this rule's state and its line.
    pub fn name(&self) -> Name {
        match self {
            KeyedRule::Resume(rule) => Kind::Pause.of(rule.pause.clone()),
            KeyedRule::Ticket(rule) => rule.ticket.line(),
            KeyedRule::Once(rule) => Kind::Once.of(rule.key.clone()),
            KeyedRule::Period(rule) => rule.claim(),
            KeyedRule::Rate(rule) => rule.name(),
            KeyedRule::Lock(rule) => Kind::Lock.of(rule.key.clone()),
            KeyedRule::Semaphore(rule) => rule.record.of(rule.key.clone()),
        }
    }

    pub fn kind(&self) -> RuleKind {
        match self {
            KeyedRule::Resume(_) => RuleKind::Pause,
            KeyedRule::Ticket(rule) => rule.ticket.kind(),
            KeyedRule::Once(_) => RuleKind::Once,
            KeyedRule::Period(_) => RuleKind::Period,
            KeyedRule::Rate(_) => RuleKind::RateLimit,
            KeyedRule::Lock(_) => RuleKind::Lock,
            KeyedRule::Semaphore(_) => RuleKind::Semaphore,
        }
    }

    pub fn key(&self) -> &Text {
        match self {
            KeyedRule::Resume(rule) => &rule.pause,
            KeyedRule::Ticket(rule) => &rule.ticket.key,
            KeyedRule::Once(rule) => &rule.key,
            KeyedRule::Period(rule) => &rule.key,
            KeyedRule::Rate(rule) => &rule.key,
            KeyedRule::Lock(rule) => &rule.key,
            KeyedRule::Semaphore(rule) => &rule.key,
        }
    }

    pub fn key_mut(&mut self) -> &mut Text {
        match self {
            KeyedRule::Resume(rule) => &mut rule.pause,
            KeyedRule::Ticket(rule) => &mut rule.ticket.key,
            KeyedRule::Once(rule) => &mut rule.key,
            KeyedRule::Period(rule) => &mut rule.key,
            KeyedRule::Rate(rule) => &mut rule.key,
            KeyedRule::Lock(rule) => &mut rule.key,
            KeyedRule::Semaphore(rule) => &mut rule.key,
        }
    }

    /// Its place in the order of judging.
    pub fn order(&self) -> (u8, &str) {
        (self.kind().order(), self.key())
    }

    pub fn lease(&self) -> Option<LeaseTerms> {
        match self {
            KeyedRule::Resume(rule) => Some(rule.lease),
            KeyedRule::Ticket(rule) => Some(rule.lease),
            KeyedRule::Once(rule) => Some(rule.lease),
            KeyedRule::Period(rule) => Some(rule.lease),
            KeyedRule::Rate(_) => None,
            KeyedRule::Lock(rule) => Some(rule.lease),
            KeyedRule::Semaphore(rule) => Some(rule.lease),
        }
    }

    /// Only a rate has any.
    #[inline]
    pub fn windows(&self) -> &[WindowRule] {
        match self {
            KeyedRule::Rate(rate) => &rate.windows,
            _ => &[],
        }
    }

    pub fn ticket(&self) -> Option<&TicketRef> {
        match self {
            KeyedRule::Ticket(rule) => Some(&rule.ticket),
            _ => None,
        }
    }

    pub fn is_period(&self) -> bool {
        matches!(self, KeyedRule::Period(_))
    }

    pub fn is_lock_or_semaphore(&self) -> bool {
        matches!(self, KeyedRule::Lock(_) | KeyedRule::Semaphore(_))
    }

    /// Where a call stands in this rule's line. `arrival` has its head start taken off.
    pub fn rank(&self, arrival: Micros) -> i64 {
        match self {
            KeyedRule::Ticket(rule) => rule.ticket.id,
            _ if self.is_closed() => arrival + BEHIND_ALL_ARRIVALS,
            _ => arrival,
        }
    }

    /// Whether it has a limit of 0, and so passes nobody.
    pub fn is_closed(&self) -> bool {
        match self {
            KeyedRule::Semaphore(rule) => rule.limit == 0,
            KeyedRule::Rate(rule) => rule.windows.iter().any(|window| window.shape.limit == 0),
            _ => false,
        }
    }

    /// Whether it asks for more than a limit other than 0.
    pub fn is_oversize(&self) -> bool {
        match self {
            KeyedRule::Semaphore(rule) => rule.is_oversize(),
            KeyedRule::Rate(rule) => rule.windows.iter().any(WindowRule::is_oversize),
            _ => false,
        }
    }

    pub fn is_observed(&self) -> bool {
        match self {
            KeyedRule::Semaphore(rule) => rule.record == Kind::ObservedSemaphore,
            KeyedRule::Rate(rule) => rule.record == Kind::ObservedRate,
            _ => false,
        }
    }

    /// Chooses the state that a rate or a semaphore counts in.
    pub fn set_observed(&mut self, is_observed: bool) {
        match self {
            KeyedRule::Semaphore(rule) if is_observed => rule.record = Kind::ObservedSemaphore,
            KeyedRule::Semaphore(rule) => rule.record = Kind::Semaphore,
            KeyedRule::Rate(rule) if is_observed => rule.record = Kind::ObservedRate,
            KeyedRule::Rate(rule) => rule.record = Kind::Rate,
            _ => {}
        }
    }

    /// Whether every bucket that the gate worked out contains `now`.
    pub fn is_current(&self, now: Micros) -> bool {
        match self {
            KeyedRule::Period(rule) => rule.pinned || rule.bounds.contains(now),
            KeyedRule::Rate(rule) => rule.windows.iter().all(|window| match window.bounds {
                Some(bounds) => bounds.contains(now),
                None => window.calendar.is_none(),
            }),
            _ => true,
        }
    }

    /// A copy that is valid at any later time, since it checks no bucket against the clock.
    pub fn pinned(&self) -> KeyedRule {
        let mut rule = self.clone();
        match &mut rule {
            KeyedRule::Period(period) => (period.pinned, period.calendar) = (true, None),
            KeyedRule::Rate(rate) => {
                for window in &mut rate.windows {
                    (window.bounds, window.calendar) = (None, None);
                }
            }
            _ => {}
        }
        rule
    }

    /// Moves to the buckets that contain `now`.
    pub fn move_to(&mut self, now: Micros) {
        match self {
            KeyedRule::Period(rule) => {
                if let Some(calendar) = &rule.calendar {
                    (rule.bucket, rule.bounds) = calendar.bucket(now);
                }
            }
            KeyedRule::Rate(rule) => {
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
