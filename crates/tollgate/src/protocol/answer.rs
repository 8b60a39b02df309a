//! What a store says about a step.

use super::{Shape, StoredControl, StoredHistory, StoredResult, TicketRef};
use crate::base::{Fault, Micros, Reason, StoreError, Text};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reply {
    /// The store's time, by which the step was judged.
    pub now: Micros,
    pub answer: Answer,
    /// The sending gate's own waiters who can go next. The store pushes to other gates.
    pub wakes: Vec<Text>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Answer {
    /// A page of dead state was cleaned up and more is in the way: send the step again.
    Again,
    /// A bucket does not contain the store's time.
    WrongBucket,
    /// Of the controls that the step is about, those that are in force or have just ended. An
    /// admission had assumed others.
    Controls(Vec<StoredControl>),
    /// The call has already finished, so this was a late copy of its admission, or another ending.
    Late,
    /// A repeat of an admission, granted at this instant, whose leases may not be renewed.
    Lost(Micros),
    /// A renewal, or a repeat of an admission, of a request that a newer one stops.
    Superseded,
    /// The owner holds the lock at this rule index shared, and asked for it alone.
    Upgrade(usize),
    Granted(Grant),
    Denied(Denial),
    /// Whether the step found what it was about: the leases, the control, the ticket, the key.
    Found(bool),
    Watched {
        /// Whether the waiter that was asked after is still in its line.
        is_found: bool,
        /// It changes whenever a control is set or lifted, and is 0 if the namespace has none.
        revision: i64,
    },
    /// The ticket cannot be cancelled, because this holder is running it.
    Running(Text),
    Issued {
        id: i64,
        number: i64,
    },
    Released(i64),
    Inspected(Option<Box<View>>),
    History(StoredHistory),
}

impl Answer {
    /// For an answer that the step cannot have.
    pub fn unexpected(&self) -> StoreError {
        let message = format!("the store gave an unexpected answer: {self:?}");
        StoreError::new(Fault::InDoubt, message)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Grant {
    /// When the rates were charged, which for a resend is before the reply's time.
    pub at: Micros,
    /// One for each lock, in the order of the rules.
    pub fences: Vec<i64>,
    /// One for each window, in the order of the rules.
    pub readings: Vec<Reading>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    pub remaining: i64,
    pub reset_at: Micros,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Denial {
    /// The index of the rule that objects, or that the call waits for if it stands in line. It is
    /// 0 for a suspended guard, which may have none.
    pub rule: usize,
    pub obstacle: Obstacle,
    pub readings: Vec<Reading>,
    pub standing: Option<Standing>,
}

/// Why one rule will not pass a call.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Obstacle {
    pub reason: Reason,
    pub holder: Option<Text>,
    /// The index, within the rule, of the window that objects.
    pub window: Option<usize>,
    pub retry_at: Option<Micros>,
    /// When a waiter should try again unwoken, because time alone may let it in.
    pub look_again_at: Option<Micros>,
    /// Of the success for which a `once` skips the call.
    pub result: StoredResult,
}

impl From<Reason> for Obstacle {
    fn from(reason: Reason) -> Obstacle {
        Obstacle {
            reason,
            holder: None,
            window: None,
            retry_at: None,
            look_again_at: None,
            result: StoredResult::Absent,
        }
    }
}

/// The places that a refused call now has.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Standing {
    pub arrival: Micros,
    /// The indexes of the rules in whose lines it stands.
    pub lines: Vec<usize>,
    /// Its place in the line of the rule that it waits for, from 1, if it asked.
    pub place: Option<i64>,
}

/// One key's state. Each list has only its first rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct View {
    pub keep_until: Micros,
    pub holder_count: i64,
    pub holders: Vec<HolderView>,
    /// A semaphore's weight in use, and the limit of its latest holder.
    pub in_use: i64,
    pub limit: i64,
    pub waiter_count: i64,
    pub waiters: Vec<WaiterView>,
    pub paused_until: Option<Micros>,
    pub cool_until: Option<Micros>,
    pub usage: Vec<(Shape, Reading)>,
    pub ticket_count: i64,
    pub tickets: Vec<TicketView>,
    pub failures: Vec<TicketRef>,
    /// Until when a `once` remembers its success.
    pub done_until: Option<Micros>,
    /// When a `latest` got its first request since its last success.
    pub unserved_since: Option<Micros>,
    /// Its newest request that has not ended, and when that may start.
    pub newest: Option<(TicketRef, Micros)>,
    /// The SHA-1 of Redis's answer, by which its script knows this view again. Otherwise empty.
    pub digest: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct HolderView {
    pub call: Text,
    pub label: Text,
    pub owner: Text,
    pub since: Micros,
    pub expires: Micros,
    pub weight: i64,
    pub fence: Option<i64>,
    pub shared: bool,
    pub revoked: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct WaiterView {
    pub label: Text,
    pub since: Micros,
    /// It waits for this key, rather than keeping its place while it waits for another.
    pub blocked: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TicketView {
    pub ticket: TicketRef,
    pub issued_at: Micros,
    pub alive_at: Micros,
    pub failed: bool,
    pub holder: Option<HolderView>,
    pub paused_until: Option<Micros>,
}
