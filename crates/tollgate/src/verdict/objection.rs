//! The rule that would not pass a call.

use std::fmt;
use std::time::Duration;

use super::Window;
use super::status::Control;
use crate::base::{Micros, Reason, RuleKind, Text, duration, micros};
use crate::protocol::{Denial, KeyedRule, KnownControl, StoredResult, TicketRef, shown_caller};
use crate::token::Ticket;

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
    holder: Option<String>,
    bucket: Option<Text>,
    ticket_number: Option<i64>,
    retry_after: Option<Micros>,
    place: Option<i64>,
    window: Option<usize>,
    windows: Vec<Window>,
    control: Option<Control>,
    result: StoredResult,
    ticket: Option<Ticket>,
}

impl Details {
    fn new(reason: Reason, rule: RuleKind, key: Text) -> Details {
        Details {
            reason,
            rule,
            key,
            holder: None,
            bucket: None,
            ticket_number: None,
            retry_after: None,
            place: None,
            window: None,
            windows: Vec::new(),
            control: None,
            result: StoredResult::Absent,
            ticket: None,
        }
    }
}

impl Objection {
    pub(crate) fn new(rules: &[KeyedRule], denial: &Denial, now: Micros) -> Objection {
        let (rule, obstacle) = (&rules[denial.rule], &denial.obstacle);
        let earlier_rules = rules[..denial.rule].iter();
        let earlier_windows = earlier_rules.flat_map(KeyedRule::windows).count();
        Objection(Box::new(Details {
            reason: obstacle.reason,
            rule: rule.kind(),
            key: rule.key().clone(),
            holder: obstacle.holder.as_deref().map(shown_caller),
            bucket: match rule {
                KeyedRule::Period(period) => Some(period.bucket.clone()),
                _ => None,
            },
            ticket_number: rule
                .ticket()
                .filter(|it| it.is_issued())
                .map(|it| it.number),
            retry_after: obstacle.retry_at.map(|at| (at - now).max(1)),
            place: denial.standing.as_ref().and_then(|standing| standing.place),
            window: obstacle.window.map(|index| earlier_windows + index),
            windows: Window::list(rules, &denial.readings, now),
            control: None,
            result: obstacle.result.clone(),
            ticket: None,
        }))
    }

    pub(crate) fn ticket_running(ticket: &TicketRef, holder: Text) -> Objection {
        Objection(Box::new(Details {
            holder: Some(shown_caller(&holder)),
            ticket_number: Some(ticket.number),
            ..Details::new(Reason::TicketRunning, ticket.kind(), ticket.key.clone())
        }))
    }

    /// For a call that has no rule to name.
    pub(crate) fn guard_suspended(guard: &Text) -> Objection {
        let details = Details::new(Reason::Suspended, RuleKind::Guard, guard.clone());
        Objection(Box::new(details))
    }

    /// Puts the refusal down to a control. With `is_barred`, only the control's end can lift it.
    pub(crate) fn blame(&mut self, control: &KnownControl, is_barred: bool, now: Micros) {
        let (control, details) = (Control::new(control, now), &mut self.0);
        let time_left = control.time_left.map(|left| micros(left).max(1));
        details.retry_after = match details.retry_after {
            _ if is_barred => time_left,
            Some(after) => Some(time_left.map_or(after, |left| left.min(after))),
            None => None,
        };
        details.control = Some(control);
    }

    /// Hands a refused caller the request that its call issued.
    pub(crate) fn carry(&mut self, own_request: Option<&TicketRef>) {
        let is_alive = self.reason().is_refusal();
        self.0.ticket = own_request.filter(|_| is_alive).cloned().map(Ticket);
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

    /// A holder that is in the way, as `guard@host:pid`, with its label after a space.
    pub fn holder(&self) -> Option<&str> {
        self.0.holder.as_deref()
    }

    /// The bucket, when a period objected.
    pub fn bucket(&self) -> Option<&str> {
        self.0.bucket.as_deref()
    }

    /// How long until every window of the guard has room. Never zero.
    ///
    /// It is known for rate limits, for a debounce, and for a control that bars the call until it
    /// expires. Behind a line of waiters it is a lower bound.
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

    /// The suspension that refused the call, or the override that lowered the limit which did.
    pub fn control(&self) -> Option<&Control> {
        self.0.control.as_ref()
    }

    /// For `once_done`, the [result](crate::Context::set_result) of the success, if it stored one.
    pub fn result(&self) -> Option<&[u8]> {
        match &self.0.result {
            StoredResult::Bytes(bytes) => Some(bytes),
            StoredResult::Absent | StoredResult::TooLarge => None,
        }
    }

    /// Whether there is no [`result`](Objection::result) because it was over 64 KiB.
    pub fn is_result_too_large(&self) -> bool {
        self.0.result == StoredResult::TooLarge
    }

    /// The request that a refused call issued for its [`Latest`](crate::Latest), having no ticket.
    ///
    /// It has superseded the earlier ones, so [present](crate::Call::ticket) it later or cancel it.
    pub fn ticket(&self) -> Option<&Ticket> {
        self.0.ticket.as_ref()
    }

    fn predicate(&self) -> &'static str {
        match self.reason() {
            Reason::OnceDone if self.is_result_too_large() => {
                "is already done, and its result was too large to keep"
            }
            Reason::PeriodDone | Reason::OnceDone | Reason::TicketDone => "is already done",
            Reason::AlreadyResumed => "has already been resumed",
            Reason::OrderedLockChainFailed => "comes after a ticket that failed",
            Reason::LockHeld | Reason::PeriodRunning | Reason::OnceRunning
                if self.holder().is_none() =>
            {
                "is awaited by earlier callers"
            }
            Reason::LockHeld => "is held",
            Reason::SemaphoreFull => "is full",
            Reason::RateLimited if self.window().is_some() => "has no room",
            Reason::RateLimited => "is cooling down or awaited by earlier callers",
            Reason::PeriodRunning | Reason::OnceRunning | Reason::TicketRunning => "is running",
            Reason::NotYourTurn => "must wait for an earlier ticket",
            Reason::Paused if self.rule() == RuleKind::Pause => "is being resumed",
            Reason::Paused => "is paused",
            Reason::CostOverLimit => "can never fit this call",
            Reason::TicketExpired => "was passed over or forgotten, with no record that it ran",
            Reason::TicketFailed => "has already failed",
            Reason::PauseExpired => "has expired",
            Reason::Suspended => "is suspended",
            Reason::FingerprintMismatch => "has been used with another fingerprint",
            Reason::Superseded => "is superseded by a newer one",
            Reason::LatestRunning if self.holder().is_none() => "must wait for a paused run",
            Reason::LatestRunning => "must wait for a run to end",
            Reason::Debouncing => "is debouncing",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(control) = self
            .control()
            .filter(|_| self.reason() == Reason::Suspended)
        {
            return control.fmt(f);
        }
        match self.0.ticket_number {
            Some(number) if self.rule() == RuleKind::Latest => {
                write!(f, "request {number} of {:?}", self.key())?;
            }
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
        if let Some(control) = self.control() {
            f.write_str(", overridden ")?;
            control.write_author(f)?;
        }
        if let Some(wait) = self.retry_after() {
            let millis = wait.as_micros().div_ceil(1_000) as i64;
            let wait = jiff::SignedDuration::from_millis(millis);
            write!(f, "; retry in {wait:#}")?;
        }
        Ok(())
    }
}
