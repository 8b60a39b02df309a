//! What a gate says about a call.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::limits::{Micros, Text, duration};
use crate::protocol::{Denial, Reading, Rule, Shape};
use crate::{Algorithm, Every, Permit, RuleKind, StoreError};

/// Why a call was skipped, refused or rejected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Skipped: the period's bucket has had its success.
    PeriodDone,
    /// Skipped: the ticket has already ended without failing.
    TicketDone,
    /// Skipped: the paused run has been resumed and has ended.
    AlreadyResumed,
    /// Skipped: an earlier ticket of a strict line failed.
    OrderedLockChainFailed,
    /// Refused: the lock is held, or earlier callers wait for it.
    LockHeld,
    /// Refused: the semaphore has no room.
    SemaphoreFull,
    /// Refused: a window has no room, or the key is cooling down.
    RateLimited,
    /// Refused: another run has claimed the period's bucket.
    PeriodRunning,
    /// Refused: an earlier ticket has not ended.
    NotYourTurn,
    /// Refused: another delivery of the ticket is running.
    TicketRunning,
    /// Refused: a paused run holds the bucket or ticket, or is being resumed by another caller.
    Paused,
    /// Rejected: a cost or weight is above its limit.
    CostOverLimit,
    /// Rejected: the ticket was passed over or forgotten, with no record that its work ran.
    TicketExpired,
    /// Rejected: the ticket has already failed.
    TicketFailed,
    /// Rejected: the pause has outlived its `max`.
    PauseExpired,
}

impl Reason {
    /// The name used in JSON, logs and metrics, such as `lock_held`.
    pub fn as_str(self) -> &'static str {
        match self {
            Reason::PeriodDone => "period_done",
            Reason::TicketDone => "ticket_done",
            Reason::AlreadyResumed => "already_resumed",
            Reason::OrderedLockChainFailed => "ordered_lock_chain_failed",
            Reason::LockHeld => "lock_held",
            Reason::SemaphoreFull => "semaphore_full",
            Reason::RateLimited => "rate_limited",
            Reason::PeriodRunning => "period_running",
            Reason::NotYourTurn => "not_your_turn",
            Reason::TicketRunning => "ticket_running",
            Reason::Paused => "paused",
            Reason::CostOverLimit => "cost_over_limit",
            Reason::TicketExpired => "ticket_expired",
            Reason::TicketFailed => "ticket_failed",
            Reason::PauseExpired => "pause_expired",
        }
    }

    pub(crate) fn is_skip(self) -> bool {
        use Reason::*;
        matches!(
            self,
            PeriodDone | TicketDone | AlreadyResumed | OrderedLockChainFailed
        )
    }

    pub(crate) fn is_rejection(self) -> bool {
        use Reason::*;
        matches!(
            self,
            CostOverLimit | TicketExpired | TicketFailed | PauseExpired
        )
    }

    pub(crate) fn is_refusal(self) -> bool {
        !self.is_skip() && !self.is_rejection()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One window of a rate limit, as it stood at a verdict.
#[derive(Clone, PartialEq, Eq)]
pub struct Window {
    key: Text,
    shape: Shape,
    remaining: i64,
    reset_after: Micros,
}

impl Window {
    pub(crate) fn new(key: &Text, shape: Shape, reading: Reading, now: Micros) -> Window {
        Window {
            key: key.clone(),
            shape,
            remaining: reading.remaining,
            reset_after: reading.reset_at - now,
        }
    }

    /// Pairs a reply's readings with the windows that they are of.
    pub(crate) fn list(rules: &[Rule], readings: &[Reading], now: Micros) -> Vec<Window> {
        let mut readings = readings.iter();
        let mut windows = Vec::with_capacity(readings.len());
        for rule in rules {
            if let Rule::Rate(rate) = rule {
                for (window, reading) in rate.windows.iter().zip(&mut readings) {
                    windows.push(Window::new(&rate.key, window.shape, *reading, now));
                }
            }
        }
        windows
    }

    /// The rate limit's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The window's length.
    pub fn every(&self) -> Every {
        Every::from_code(self.shape.period)
    }

    /// How the window is metered.
    pub fn algorithm(&self) -> Algorithm {
        self.shape.algorithm
    }

    /// The window's limit.
    pub fn limit(&self) -> u64 {
        self.shape.limit as u64
    }

    /// What is left, after the call's own cost if it was admitted. When paced, that is of the burst.
    pub fn remaining(&self) -> u64 {
        self.remaining as u64
    }

    /// How long until nothing that has been used so far counts any more.
    pub fn reset_after(&self) -> Duration {
        duration(self.reset_after)
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("key", &self.key)
            .field("every", &self.every())
            .field("algorithm", &self.algorithm())
            .field("limit", &self.limit())
            .field("remaining", &self.remaining)
            .field("reset_after", &self.reset_after())
            .finish()
    }
}

/// The first rule that would not pass a call, and why.
///
/// It displays as one line, with keys and holders quoted and escaped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    reason: Reason,
    rule: RuleKind,
    key: Text,
    holder: Option<Text>,
    bucket: Option<Text>,
    ticket_number: Option<i64>,
    retry_after: Option<Micros>,
    place: Option<i64>,
    window: Option<usize>,
    windows: Vec<Window>,
}

impl Objection {
    pub(crate) fn new(rules: &[Rule], denial: &Denial, now: Micros) -> Objection {
        let rule = &rules[denial.rule];
        let windows_of = |rule: &Rule| match rule {
            Rule::Rate(rate) => rate.windows.len(),
            _ => 0,
        };
        let earlier_windows: usize = rules[..denial.rule].iter().map(windows_of).sum();
        Objection(Box::new(Details {
            reason: denial.reason,
            rule: rule.kind(),
            key: rule.key().clone(),
            holder: denial.holder.clone(),
            bucket: match rule {
                Rule::Period(period) => Some(period.bucket.clone()),
                _ => None,
            },
            ticket_number: match rule {
                Rule::Ticket(rule) => Some(rule.ticket.number),
                _ => None,
            },
            retry_after: denial.retry_at.map(|at| (at - now).max(1)),
            place: denial.standing.as_ref().and_then(|standing| standing.place),
            window: denial.window.map(|index| earlier_windows + index),
            windows: Window::list(rules, &denial.readings, now),
        }))
    }

    pub(crate) fn ticket_running(ticket: &crate::Ticket, holder: Text) -> Objection {
        Objection(Box::new(Details {
            reason: Reason::TicketRunning,
            rule: RuleKind::OrderedLock,
            key: ticket.0.key.clone(),
            holder: Some(holder),
            bucket: None,
            ticket_number: Some(ticket.0.number),
            retry_after: None,
            place: None,
            window: None,
            windows: Vec::new(),
        }))
    }

    /// Why the call did not pass.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The kind of rule that objected.
    pub fn rule(&self) -> RuleKind {
        self.0.rule
    }

    /// That rule's key.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// A holder that is in the way, as `guard@host:pid`.
    pub fn holder(&self) -> Option<&str> {
        self.0.holder.as_deref()
    }

    /// The bucket, when a period objected.
    pub fn bucket(&self) -> Option<&str> {
        self.0.bucket.as_deref()
    }

    /// How long until every window of the guard has room. Never zero.
    ///
    /// It is known for rate limits only. Behind a line of waiters it is a lower bound.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after.map(duration)
    }

    /// The call's place in line, from 1. Only [`Call::on_wait`](crate::Call::on_wait) is told.
    pub fn place(&self) -> Option<u64> {
        self.0.place.map(|place| place as u64)
    }

    /// The window that objected.
    pub fn window(&self) -> Option<&Window> {
        self.0.windows.get(self.0.window?)
    }

    /// Every window of the guard.
    pub fn windows(&self) -> &[Window] {
        &self.0.windows
    }

    fn predicate(&self) -> &'static str {
        match self.reason() {
            Reason::PeriodDone | Reason::TicketDone => "is already done",
            Reason::AlreadyResumed => "has already been resumed",
            Reason::OrderedLockChainFailed => "comes after a ticket that failed",
            Reason::LockHeld | Reason::PeriodRunning if self.holder().is_none() => {
                "is awaited by earlier callers"
            }
            Reason::LockHeld => "is held",
            Reason::SemaphoreFull => "is full",
            Reason::RateLimited if self.window().is_some() => "has no room",
            Reason::RateLimited => "is cooling down or awaited by earlier callers",
            Reason::PeriodRunning | Reason::TicketRunning => "is running",
            Reason::NotYourTurn => "must wait for an earlier ticket",
            Reason::Paused if self.rule() == RuleKind::Pause => "is being resumed",
            Reason::Paused => "is paused",
            Reason::CostOverLimit => "can never fit this call",
            Reason::TicketExpired => "was passed over or forgotten, with no record that it ran",
            Reason::TicketFailed => "has already failed",
            Reason::PauseExpired => "has expired",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.ticket_number {
            Some(number) => write!(f, "ticket {number} of {:?}", self.key())?,
            None => write!(f, "{} {:?}", self.rule(), self.key())?,
        }
        write!(f, " {}", self.predicate())?;
        if let Some(bucket) = self.bucket() {
            write!(f, " for {bucket}")?;
        }
        if let Some(window) = self.window() {
            write!(f, " under {} per {}", window.limit(), window.every())?;
        }
        if let Some(holder) = self.holder() {
            write!(f, " (holder {holder:?})")?;
        }
        if let Some(wait) = self.retry_after() {
            let millis = wait.as_micros().div_ceil(1_000) as i64;
            let wait = jiff::SignedDuration::from_millis(millis);
            write!(f, "; retry in {wait:#}")?;
        }
        Ok(())
    }
}

/// What [`Call::check`](crate::Call::check) found. There will never be a fifth kind.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "a check gives a refusal as a verdict, not as an error"]
pub enum Verdict {
    /// The call would be admitted. These are its windows, with nothing charged.
    Admitted(Vec<Window>),
    /// The work is not to be run, which counts as success.
    Skipped(Objection),
    /// Not now.
    Refused(Objection),
    /// Never.
    Rejected(Objection),
}

/// What [`Call::acquire`](crate::Call::acquire) gives when it is not refused or rejected.
#[derive(Debug)]
#[must_use = "dropping a permit frees it at once"]
pub enum Admission<P = Permit> {
    /// Every rule was taken.
    Admitted(P),
    /// The work is not to be run, which counts as success.
    Skipped(Objection),
}

impl<P> Admission<P> {
    /// The permit, unless the call was skipped. Only a period, a ticket or a resume can skip one.
    #[must_use = "dropping a permit frees it at once"]
    pub fn permit(self) -> Option<P> {
        match self {
            Admission::Admitted(permit) => Some(permit),
            Admission::Skipped(_) => None,
        }
    }
}

/// What [`Call::run`](crate::Call::run) gives when nothing went wrong.
#[derive(Debug, Clone)]
pub enum Outcome<T> {
    /// The work ran and succeeded.
    Done(Done<T>),
    /// The work was not to be run, which counts as success.
    Skipped(Objection),
}

impl<T> Outcome<T> {
    /// The work's value, unless it was skipped. Only a period, a ticket or a resume can skip it.
    pub fn into_value(self) -> Option<T> {
        match self {
            Outcome::Done(done) => Some(done.value),
            Outcome::Skipped(_) => None,
        }
    }
}

/// The value of work that succeeded, and whether the store learned of it.
#[derive(Debug, Clone)]
pub struct Done<T> {
    pub(crate) value: T,
    pub(crate) finish: Finish,
}

impl<T> Done<T> {
    /// What the work returned.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// What the work returned.
    pub fn into_value(self) -> T {
        self.value
    }

    /// How the permit's end went.
    pub fn finish(&self) -> &Finish {
        &self.finish
    }
}

/// How the end of a permit went.
#[derive(Debug, Clone)]
pub struct Finish {
    pub(crate) store_error: Option<StoreError>,
    pub(crate) lease_lost: Option<crate::LeaseLost>,
}

impl Finish {
    pub(crate) const CLEAN: Finish = Finish {
        store_error: None,
        lease_lost: None,
    };

    /// Whether the store confirmed the end. If not, the period or ticket may run again.
    pub fn is_recorded(&self) -> bool {
        self.store_error.is_none()
    }

    /// Why the end was not confirmed.
    pub fn store_error(&self) -> Option<&StoreError> {
        self.store_error.as_ref()
    }

    /// Set if the hold ended before the work did, so that another run may have overlapped it.
    pub fn lease_lost(&self) -> Option<crate::LeaseLost> {
        self.lease_lost
    }
}
