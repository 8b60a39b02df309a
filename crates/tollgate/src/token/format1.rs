//! Format 1, of release 0.1. It is laid out by position, so nothing here may change.

use serde::{Deserialize, Serialize};

use super::bounds;
use super::text::{Format, Wire};
use crate::base::{Algorithm, Bounds, Text};
use crate::protocol::*;

pub(crate) struct Format1;

impl Format for Format1 {
    const NUMBER: &str = "1";
    type Ticket = TicketV1;
    type Rule = RuleV1;
}

/// Key, id, number, poison pill timeout, ttl and mode.
#[derive(Serialize, Deserialize)]
pub(crate) struct TicketV1(Text, i64, i64, i64, i64, u8);

/// Each begins with its key, and all but a rate end with their lease's ttl and `auto_extend`.
#[derive(Serialize, Deserialize)]
pub(crate) enum RuleV1 {
    Resume(Text, (i64, bool)),
    Ticket(TicketV1, (i64, bool)),
    /// Bucket, bounds, `pinned` and `retain`.
    Period(Text, Text, (i64, i64), bool, i64, (i64, bool)),
    Rate(Text, Vec<WindowV1>),
    /// Whether it is shared.
    Lock(Text, bool, (i64, bool)),
    /// Limit and weight.
    Semaphore(Text, i64, i64, (i64, bool)),
}

/// Algorithm; period, span, limit, burst and cost; bounds.
#[derive(Serialize, Deserialize)]
pub(crate) struct WindowV1(u8, [i64; 5], Option<(i64, i64)>);

impl Wire<TicketRef> for TicketV1 {
    fn write(ticket: &TicketRef) -> Option<TicketV1> {
        let TicketRef {
            id, number, terms, ..
        } = *ticket;
        let mode = match terms.mode {
            Mode::Lenient => 0,
            Mode::Strict => 1,
            Mode::Halt => 2,
        };
        let (key, timeout) = (ticket.key.clone(), terms.poison_pill_timeout);
        let written = TicketV1(key, id, number, timeout, terms.ttl, mode);
        ticket.latest.is_none().then_some(written)
    }

    fn read(self) -> Option<TicketRef> {
        let TicketV1(key, id, number, timeout, ttl, mode) = self;
        let terms = TicketTerms {
            poison_pill_timeout: timeout,
            ttl,
            mode: *[Mode::Lenient, Mode::Strict, Mode::Halt].get(usize::from(mode))?,
        };
        Some(TicketRef::new(key, id, number, terms)).filter(bounds::is_valid_ticket)
    }
}

impl Wire<KeyedRule> for RuleV1 {
    fn write(rule: &KeyedRule) -> Option<RuleV1> {
        let key = rule.key().clone();
        let lease = |lease: LeaseTerms| (lease.ttl, lease.auto_extend);
        Some(match rule {
            KeyedRule::Resume(it) => RuleV1::Resume(key, lease(it.lease)),
            KeyedRule::Ticket(it) => RuleV1::Ticket(TicketV1::write(&it.ticket)?, lease(it.lease)),
            KeyedRule::Once(_) => return None,
            KeyedRule::Period(it) => {
                // Once a call has been admitted, its bucket is settled.
                let (bucket, bounds) = (it.bucket.clone(), (it.bounds.start, it.bounds.end));
                RuleV1::Period(key, bucket, bounds, true, it.retain, lease(it.lease))
            }
            KeyedRule::Rate(it) => RuleV1::Rate(key, it.windows.iter().map(write_window).collect()),
            KeyedRule::Lock(it) => RuleV1::Lock(key, it.shared, lease(it.lease)),
            KeyedRule::Semaphore(it) => {
                RuleV1::Semaphore(key, it.limit, it.weight, lease(it.lease))
            }
        })
    }

    fn read(self) -> Option<KeyedRule> {
        let lease = |(ttl, auto_extend)| LeaseTerms { ttl, auto_extend };
        Some(match self {
            RuleV1::Resume(pause, terms) => KeyedRule::Resume(ResumeRule {
                pause,
                lease: lease(terms),
            }),
            RuleV1::Ticket(ticket, terms) => KeyedRule::Ticket(TicketRule {
                ticket: ticket.read()?,
                lease: lease(terms),
            }),
            RuleV1::Period(key, bucket, (start, end), pinned, retain, terms) => {
                KeyedRule::Period(PeriodRule {
                    key,
                    bucket,
                    bounds: Bounds { start, end },
                    pinned,
                    retain,
                    lease: lease(terms),
                    calendar: None,
                    due: None,
                })
            }
            RuleV1::Rate(key, windows) => KeyedRule::Rate(RateRule {
                record: Kind::Rate,
                key,
                windows: windows
                    .into_iter()
                    .map(read_window)
                    .collect::<Option<_>>()?,
            }),
            RuleV1::Lock(key, shared, terms) => KeyedRule::Lock(LockRule {
                key,
                shared,
                lease: lease(terms),
            }),
            RuleV1::Semaphore(key, limit, weight, terms) => KeyedRule::Semaphore(SemaphoreRule {
                record: Kind::Semaphore,
                key,
                limit,
                weight,
                lease: lease(terms),
            }),
        })
    }
}

fn write_window(window: &WindowRule) -> WindowV1 {
    let (shape, cost) = (window.shape, window.cost);
    let algorithm = match shape.algorithm {
        Algorithm::Fixed => 0,
        Algorithm::Sliding => 1,
        Algorithm::Paced => 2,
    };
    let numbers = [shape.period, shape.span, shape.limit, shape.burst, cost];
    let bounds = window.bounds.map(|bounds| (bounds.start, bounds.end));
    WindowV1(algorithm, numbers, bounds)
}

fn read_window(WindowV1(algorithm, numbers, bounds): WindowV1) -> Option<WindowRule> {
    let algorithms = [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced];
    let [period, span, limit, burst, cost] = numbers;
    Some(WindowRule {
        shape: Shape {
            algorithm: *algorithms.get(usize::from(algorithm))?,
            period,
            span,
            limit,
            burst,
        },
        cost,
        bounds: bounds.map(|(start, end)| Bounds { start, end }),
        calendar: None,
    })
}
