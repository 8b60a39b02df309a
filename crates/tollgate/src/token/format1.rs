//! Format 1, of release 0.1. It is laid out by position, so nothing here may change.

use serde::{Deserialize, Serialize};

use super::annex::Annex;
use super::bounds;
use super::text::Token;
use crate::base::{Algorithm, Bounds, OnLost, Text};
use crate::protocol::*;

/// Key, id, number, poison pill timeout, ttl and mode.
#[derive(Serialize, Deserialize)]
pub(crate) struct TicketV1(Text, i64, i64, i64, i64, u8);

/// Guard, rules with their waits, first lock and conduct.
#[derive(Serialize, Deserialize)]
pub(crate) struct PausedV1(Text, Vec<(RuleV1, i64)>, Option<Text>, ConductV1);

#[derive(Serialize, Deserialize)]
pub(crate) struct PermitV1 {
    guard: Text,
    call: Text,
    admitted_at: Option<i64>,
    may_recur: bool,
    rules: Vec<RuleV1>,
    waits: Vec<i64>,
    first_lock: Option<Text>,
    conduct: ConductV1,
}

/// Each begins with its key, and all but a rate end with their lease's ttl and `auto_extend`.
#[derive(Serialize, Deserialize)]
pub(super) enum RuleV1 {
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
pub(super) struct WindowV1(u8, [i64; 5], Option<(i64, i64)>);

/// `on_lost`, `max_hold` and whether it is allowed on a store error.
#[derive(Serialize, Deserialize)]
struct ConductV1(u8, Option<i64>, bool);

impl Token for TicketRef {
    const NOUN: &str = "ticket";
    const PREFIX: &str = "tgt";
    type V1 = TicketV1;

    fn write(&self) -> TicketV1 {
        let mode = match self.terms.mode {
            Mode::Lenient => 0,
            Mode::Strict => 1,
            Mode::Halt => 2,
        };
        let (timeout, ttl) = (self.terms.poison_pill_timeout, self.terms.ttl);
        TicketV1(self.key.clone(), self.id, self.number, timeout, ttl, mode)
    }

    fn read(TicketV1(key, id, number, timeout, ttl, mode): TicketV1) -> Option<TicketRef> {
        let terms = TicketTerms {
            poison_pill_timeout: timeout,
            ttl,
            mode: *[Mode::Lenient, Mode::Strict, Mode::Halt].get(usize::from(mode))?,
        };
        Some(TicketRef::new(key, id, number, terms)).filter(bounds::is_valid_ticket)
    }
}

/// A plan travels as a paused run, which it resumes.
impl Token for Plan {
    const NOUN: &str = "paused run";
    const PREFIX: &str = "tgp";
    type V1 = PausedV1;

    fn write(&self) -> PausedV1 {
        let rules = self.rules.iter().map(write_rule).zip(self.waits.clone());
        let (guard, first_lock) = (self.guard.clone(), self.first_lock.clone());
        PausedV1(guard, rules.collect(), first_lock, write_conduct(self))
    }

    fn read(PausedV1(guard, rules, first_lock, conduct): PausedV1) -> Option<Plan> {
        let (rules, waits) = rules.into_iter().unzip();
        read_plan(guard, rules, waits, first_lock, conduct).filter(bounds::is_resume)
    }

    fn annex(&self) -> Option<Annex> {
        Annex::of(self, None)
    }

    fn with_annex(self, annex: Annex) -> Option<Plan> {
        annex.add_to(self)
    }
}

impl Token for Granted {
    const NOUN: &str = "permit";
    const PREFIX: &str = "tgd";
    type V1 = PermitV1;

    fn write(&self) -> PermitV1 {
        PermitV1 {
            guard: self.plan.guard.clone(),
            call: self.call.clone(),
            admitted_at: self.admitted_at,
            may_recur: self.may_recur,
            rules: self.plan.rules.iter().map(write_rule).collect(),
            waits: self.plan.waits.clone(),
            first_lock: self.plan.first_lock.clone(),
            conduct: write_conduct(&self.plan),
        }
    }

    fn read(v1: PermitV1) -> Option<Granted> {
        let plan = read_plan(v1.guard, v1.rules, v1.waits, v1.first_lock, v1.conduct)?;
        let granted = Granted::new(plan, v1.call, v1.admitted_at, v1.may_recur);
        Some(granted).filter(bounds::is_valid_grant)
    }

    fn annex(&self) -> Option<Annex> {
        Annex::of(&self.plan, self.observed_at)
    }

    fn with_annex(mut self, annex: Annex) -> Option<Granted> {
        self.observed_at = annex.observed_at;
        self.plan = annex.add_to(self.plan)?;
        Some(self).filter(bounds::is_valid_grant)
    }
}

fn write_conduct(Plan { conduct, .. }: &Plan) -> ConductV1 {
    let on_lost = match conduct.on_lost {
        OnLost::Stop => 0,
        OnLost::Continue => 1,
    };
    ConductV1(on_lost, conduct.max_hold, conduct.allow_on_store_error)
}

fn read_plan(
    guard: Text,
    rules: Vec<RuleV1>,
    waits: Vec<i64>,
    first_lock: Option<Text>,
    ConductV1(on_lost, max_hold, allow_on_store_error): ConductV1,
) -> Option<Plan> {
    let plan = Plan {
        guard,
        rules: rules.into_iter().map(read_rule).collect::<Option<_>>()?,
        waits,
        observed: Vec::new(),
        first_lock,
        conduct: Conduct {
            on_lost: *[OnLost::Stop, OnLost::Continue].get(usize::from(on_lost))?,
            max_hold,
            allow_on_store_error,
            head_start: 0,
            history: None,
            is_undeclared: false,
        },
    };
    Some(plan).filter(bounds::is_valid_plan)
}

pub(super) fn write_rule(rule: &KeyedRule) -> RuleV1 {
    let key = rule.key().clone();
    let lease = |lease: LeaseTerms| (lease.ttl, lease.auto_extend);
    match rule {
        KeyedRule::Resume(it) => RuleV1::Resume(key, lease(it.lease)),
        KeyedRule::Ticket(it) => RuleV1::Ticket(it.ticket.write(), lease(it.lease)),
        KeyedRule::Period(it) => {
            // Once a call has been admitted, its bucket is settled.
            let (bucket, bounds) = (it.bucket.clone(), (it.bounds.start, it.bounds.end));
            RuleV1::Period(key, bucket, bounds, true, it.retain, lease(it.lease))
        }
        KeyedRule::Rate(it) => RuleV1::Rate(key, it.windows.iter().map(write_window).collect()),
        KeyedRule::Lock(it) => RuleV1::Lock(key, it.shared, lease(it.lease)),
        KeyedRule::Semaphore(it) => RuleV1::Semaphore(key, it.limit, it.weight, lease(it.lease)),
    }
}

pub(super) fn read_rule(rule: RuleV1) -> Option<KeyedRule> {
    let lease = |(ttl, auto_extend)| LeaseTerms { ttl, auto_extend };
    Some(match rule {
        RuleV1::Resume(pause, terms) => KeyedRule::Resume(ResumeRule {
            pause,
            lease: lease(terms),
        }),
        RuleV1::Ticket(ticket, terms) => KeyedRule::Ticket(TicketRule {
            ticket: TicketRef::read(ticket)?,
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
