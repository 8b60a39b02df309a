//! What [`Gate::status`](crate::Gate::status) reports.
//!
//! These types serialize as the command's JSON does, with each duration in whole milliseconds
//! under a name that ends in `_ms`. Lists of holders, waiters and tickets hold the first 32.

use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::base::{Algorithm, Every, Micros, RuleKind, duration};
use crate::protocol::{HolderView, Kind, Mode, Name, TicketView, View};
use crate::token::Ticket;

/// The state of a namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The store's URL, without any password.
    pub store: String,
    /// The namespace.
    pub namespace: String,
    /// One entry for each rule and key, and for a period each bucket.
    pub keys: Vec<KeyStatus>,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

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
}

/// A lease.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Holder {
    /// Who holds it, as `guard@host:pid`.
    pub label: String,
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
    /// Who waits, as `guard@host:pid`.
    pub label: String,
    /// How long it has stood in this line.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
    /// False if it only keeps its place here while it waits for another key.
    pub blocked: bool,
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

fn millis<S: Serializer>(length: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(super::json::millis_up(*length))
}

fn optional_millis<S: Serializer>(length: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    length.map(super::json::millis_up).serialize(to)
}

fn text<S: Serializer>(every: &Every, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(every)
}

/// A record's key as the user gave it, and a period's bucket.
pub(crate) fn split_bucket(name: &Name) -> (&str, Option<&str>) {
    match (name.kind.rule(), name.key.rsplit_once(':')) {
        (Some(RuleKind::Period), Some((key, bucket))) => (key, Some(bucket)),
        _ => (&name.key, None),
    }
}

impl Status {
    pub(crate) fn sort(&mut self) {
        self.keys.sort_by(|a, b| a.order().cmp(&b.order()));
        self.keys.dedup_by(|a, b| a.order() == b.order());
    }
}

impl KeyStatus {
    fn order(&self) -> (&str, u8, Option<(&str, bool)>) {
        let bucket = self.period.as_ref();
        let bucket = bucket.map(|period| (period.bucket.as_str(), period.done));
        (&self.key, self.rule as u8, bucket)
    }

    pub(crate) fn new(name: &Name, view: View, now: Micros) -> KeyStatus {
        let (key, bucket) = split_bucket(name);
        let from_now = |at: Micros| duration(at - now);
        let ticket_holders = view.tickets.iter().filter_map(|view| view.holder.as_ref());
        let holders = view.holders.iter().chain(ticket_holders);
        let holders: Vec<_> = holders.map(|holder| Holder::new(holder, now)).collect();
        let waiters = view.waiters.iter().map(|waiter| Waiter {
            label: waiter.label.to_string(),
            age: duration(now - waiter.since),
            blocked: waiter.blocked,
        });
        let mut status = KeyStatus {
            rule: name.kind.rule().unwrap_or(RuleKind::Pause),
            key: key.to_owned(),
            holder_count: (view.holder_count as u64).max(holders.len() as u64),
            holders,
            waiter_count: view.waiter_count as u64,
            waiters: waiters.collect(),
            semaphore: None,
            rate_limit: None,
            period: None,
            ordered_lock: None,
        };
        match name.kind {
            Kind::Semaphore => {
                status.semaphore = Some(Slots {
                    in_use: view.in_use as u64,
                    limit: view.limit as u64,
                });
            }
            Kind::Rate => {
                let windows = view.usage.iter().map(|(shape, reading)| WindowStatus {
                    every: Every::from_code(shape.period),
                    algorithm: shape.algorithm,
                    limit: shape.limit as u64,
                    capacity: match shape.algorithm {
                        Algorithm::Paced => shape.burst.min(shape.limit) as u64,
                        _ => shape.limit as u64,
                    },
                    remaining: reading.remaining as u64,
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
            Kind::Ordered => {
                let tickets = view.tickets.into_iter();
                status.ordered_lock = Some(Line {
                    ticket_count: view.ticket_count as u64,
                    tickets: tickets.map(|view| QueuedTicket::new(view, now)).collect(),
                    failed: view.failures.into_iter().map(Ticket).collect(),
                });
            }
            Kind::Lock | Kind::Ending | Kind::Pause | Kind::Receipt | Kind::Presence => {}
        }
        status
    }
}

impl Holder {
    fn new(view: &HolderView, now: Micros) -> Holder {
        Holder {
            label: view.label.to_string(),
            owner: view.owner.to_string(),
            age: duration(now - view.since),
            time_left: duration(view.expires - now),
            weight: view.weight as u64,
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
