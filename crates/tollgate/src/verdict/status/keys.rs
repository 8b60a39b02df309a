//! The state of one rule's key.

use std::time::Duration;

use serde::Serialize;

use super::{LatestStatus, OnceStatus, lease_id, millis, optional_millis, text};
use crate::base::{Algorithm, Every, Micros, RuleKind, duration};
use crate::protocol::{
    HolderView, Kind, Mode, Name, TicketView, View, WaiterView, caller_and_awaited_key,
    label_of_caller, shown_caller,
};
use crate::token::Ticket;

/// The state of one rule's key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeyStatus {
    /// The kind of rule.
    pub rule: RuleKind,
    /// Its key.
    pub key: String,
    /// How many leases there are.
    pub holder_count: u64,
    /// The leases that expire first.
    pub holders: Vec<Holder>,
    /// How many calls stand in its line.
    pub waiter_count: u64,
    /// The front of the line.
    pub waiters: Vec<Waiter>,
    /// For a semaphore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semaphore: Option<Slots>,
    /// For a rate limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<Usage>,
    /// For a period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<Bucket>,
    /// For an ordered lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordered_lock: Option<Line>,
    /// For a once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub once: Option<OnceStatus>,
    /// For a latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<LatestStatus>,
}

/// A lease.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Holder {
    /// Names this lease and no later one, as for `tollgate release --holder-id`.
    pub id: String,
    /// Who holds it, as `guard@host:pid`, with the caller's label after a space.
    pub label: String,
    /// That [label](crate::Call::label) alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_label: Option<String>,
    /// The owner, for re-entry.
    pub owner: String,
    /// How long it has been held.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
    /// How long until it expires, unless it is renewed.
    #[serde(rename = "time_left_ms", serialize_with = "millis")]
    pub time_left: Duration,
    /// How many slots it takes.
    pub weight: u64,
    /// A lock's fencing token.
    pub fence: Option<u64>,
    /// Whether it is a shared lock.
    pub shared: bool,
    /// Whether an operator has released it, so that it will not be renewed.
    pub revoked: bool,
}

/// A call in line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Waiter {
    /// Who waits, as `guard@host:pid`, with the caller's label after a space.
    pub label: String,
    /// That [label](crate::Call::label) alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_label: Option<String>,
    /// How long it has stood in this line.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
    /// False if it only keeps its place here while it waits for another key.
    pub blocked: bool,
    /// That other key, unless the caller is of release 0.1 or has just been unsuspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
}

impl Waiter {
    fn new(view: &WaiterView, now: Micros) -> Waiter {
        let (caller, waits_for) = match caller_and_awaited_key(&view.label) {
            Some((caller, key)) if !view.blocked => (caller, Some(key.to_owned())),
            _ => (view.label.as_str(), None),
        };
        Waiter {
            label: shown_caller(caller),
            caller_label: label_of_caller(caller).map(str::to_owned),
            age: duration(now - view.since),
            blocked: view.blocked,
            waits_for,
        }
    }
}

/// How full a semaphore is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Slots {
    /// The holders' weights together.
    pub in_use: u64,
    /// The limit of the latest call to be admitted.
    pub limit: u64,
}

/// What a rate key has used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The windows that have been charged.
    pub windows: Vec<WindowStatus>,
    /// How much longer it cools down.
    #[serde(rename = "cool_down_ms", serialize_with = "optional_millis")]
    pub cool_down: Option<Duration>,
}

/// One window of a rate key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WindowStatus {
    /// Its length.
    #[serde(serialize_with = "text")]
    pub every: Every,
    /// How it is metered.
    pub algorithm: Algorithm,
    /// The limit of the latest call to be charged.
    pub limit: u64,
    /// The most that can remain: the limit, or when paced the burst.
    pub capacity: u64,
    /// What is left.
    pub remaining: u64,
    /// How long until nothing that has been used counts any more.
    #[serde(rename = "reset_after_ms", serialize_with = "millis")]
    pub reset_after: Duration,
}

/// A period's bucket.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// Its name, such as `2026-05-15`.
    pub bucket: String,
    /// Whether it has had its success.
    pub done: bool,
    /// How much longer the success is remembered.
    #[serde(rename = "retained_ms", serialize_with = "optional_millis")]
    pub retained: Option<Duration>,
    /// How much longer a paused run holds it.
    #[serde(rename = "paused_ms", serialize_with = "optional_millis")]
    pub paused: Option<Duration>,
}

/// An ordered lock's tickets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// How many have not ended.
    pub ticket_count: u64,
    /// The first of those. The very first is the one that the rest wait for.
    pub tickets: Vec<QueuedTicket>,
    /// The tickets that have failed the chain, for [`Gate::skip`](crate::Gate::skip) to clear.
    pub failed: Vec<Ticket>,
}

/// A ticket that has not ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueuedTicket {
    /// The ticket itself.
    pub ticket: Ticket,
    /// Its number in line.
    pub number: u64,
    /// What it is doing.
    pub state: TicketState,
    /// Whether it halts the line rather than be passed over.
    pub halt: bool,
    /// How long ago it was issued.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
    /// How long it has shown no sign of life.
    #[serde(rename = "silent_ms", serialize_with = "millis")]
    pub silent: Duration,
    /// How much longer it has [said](crate::Gate::snooze) that it will be away.
    #[serde(
        rename = "snoozed_ms",
        serialize_with = "optional_millis",
        skip_serializing_if = "Option::is_none"
    )]
    pub snoozed: Option<Duration>,
}

/// What a ticket in line is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TicketState {
    /// It is waiting for its turn or its delivery.
    Queued,
    /// A delivery holds it.
    Running,
    /// Its run is paused.
    Paused,
    /// It has failed under `halt`, and keeps its turn.
    Failed,
}

/// A record's key as the user gave it, and a period's bucket.
pub(crate) fn split_bucket(name: &Name) -> (&str, Option<&str>) {
    match (name.kind.rule(), name.key.rsplit_once(':')) {
        (Some(RuleKind::Period), Some((key, bucket))) => (key, Some(bucket)),
        _ => (&name.key, None),
    }
}

/// Only a damaged record has a negative one, which a cast would make large enough to overflow sums.
fn count(stored: i64) -> u64 {
    stored.max(0) as u64
}

impl KeyStatus {
    pub(super) fn order(&self) -> (&str, u8, Option<(&str, bool)>) {
        let bucket = self.period.as_ref();
        let bucket = bucket.map(|period| (period.bucket.as_str(), period.done));
        (&self.key, self.rule.order(), bucket)
    }

    pub(crate) fn new(name: &Name, view: View, now: Micros) -> KeyStatus {
        let (key, bucket) = split_bucket(name);
        let from_now = |at: Micros| duration(at - now);
        let ticket_holders = view.tickets.iter().filter_map(|view| view.holder.as_ref());
        let holders = view.holders.iter().chain(ticket_holders);
        let holders: Vec<_> = holders.map(|holder| Holder::new(holder, now)).collect();
        let waiters = view.waiters.iter().map(|waiter| Waiter::new(waiter, now));
        let mut status = KeyStatus {
            rule: name.kind.rule().unwrap_or(RuleKind::Pause),
            key: key.to_owned(),
            holder_count: count(view.holder_count).max(holders.len() as u64),
            holders,
            waiter_count: count(view.waiter_count),
            waiters: waiters.collect(),
            semaphore: None,
            rate_limit: None,
            period: None,
            ordered_lock: None,
            once: None,
            latest: None,
        };
        match name.kind {
            Kind::Semaphore | Kind::ObservedSemaphore => {
                status.semaphore = Some(Slots {
                    in_use: count(view.in_use),
                    limit: count(view.limit),
                });
            }
            Kind::Rate | Kind::ObservedRate | Kind::RateRefusals | Kind::SemaphoreRefusals => {
                let windows = view.usage.iter().map(|(shape, reading)| WindowStatus {
                    every: Every::from_code(shape.period),
                    algorithm: shape.algorithm,
                    limit: count(shape.limit),
                    capacity: match shape.algorithm {
                        Algorithm::Paced => count(shape.burst.min(shape.limit)),
                        _ => count(shape.limit),
                    },
                    remaining: count(reading.remaining),
                    reset_after: from_now(reading.reset_at),
                });
                status.rate_limit = Some(Usage {
                    windows: windows.collect(),
                    cool_down: view.cool_until.map(from_now),
                });
            }
            Kind::Claim | Kind::Marker => {
                let done = name.kind == Kind::Marker;
                status.period = Some(Bucket {
                    bucket: bucket.unwrap_or_default().to_owned(),
                    done,
                    retained: done.then(|| from_now(view.keep_until)),
                    paused: view.paused_until.map(from_now),
                });
            }
            Kind::Once => status.once = Some(OnceStatus::new(&view, now)),
            Kind::Latest => status.latest = Some(LatestStatus::new(view, now)),
            Kind::Ordered => {
                let tickets = view.tickets.into_iter();
                status.ordered_lock = Some(Line {
                    ticket_count: count(view.ticket_count),
                    tickets: tickets.map(|view| QueuedTicket::new(view, now)).collect(),
                    failed: view.failures.into_iter().map(Ticket).collect(),
                });
            }
            Kind::Lock | Kind::Ending | Kind::Pause | Kind::Receipt | Kind::Presence => {}
            Kind::Controls | Kind::History => {}
        }
        status
    }
}

impl Holder {
    fn new(view: &HolderView, now: Micros) -> Holder {
        Holder {
            id: lease_id(view),
            label: shown_caller(&view.label),
            caller_label: label_of_caller(&view.label).map(str::to_owned),
            owner: view.owner.to_string(),
            age: duration(now - view.since),
            time_left: duration(view.expires - now),
            weight: count(view.weight),
            fence: view.fence.map(|fence| fence as u64),
            shared: view.shared,
            revoked: view.revoked,
        }
    }
}

impl QueuedTicket {
    fn new(view: TicketView, now: Micros) -> QueuedTicket {
        QueuedTicket {
            number: view.ticket.number as u64,
            state: match view.holder {
                Some(_) => TicketState::Running,
                None if view.paused_until.is_some() => TicketState::Paused,
                None if view.failed => TicketState::Failed,
                None => TicketState::Queued,
            },
            halt: view.ticket.terms.mode == Mode::Halt,
            age: duration(now - view.issued_at),
            silent: duration(now - view.alive_at),
            snoozed: (view.alive_at > now).then(|| duration(view.alive_at - now)),
            ticket: Ticket(view.ticket),
        }
    }
}
