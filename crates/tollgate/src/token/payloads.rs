//! What each kind of token carries. Formats differ only in how they write a ticket and a rule.
//!
//! It is laid out by position, so nothing here may change.

use serde::{Deserialize, Serialize};

use super::annex::Annex;
use super::bounds;
use super::text::{Format, Token, Wire};
use crate::base::{OnLost, Text};
use crate::protocol::{Conduct, Granted, KeyedRule, Plan, TicketRef};

/// Guard, rules with their waits, first lock and conduct.
#[derive(Serialize, Deserialize)]
pub(crate) struct PausedPayload<R>(Text, Vec<(R, i64)>, Option<Text>, ConductV1);

#[derive(Serialize, Deserialize)]
pub(crate) struct PermitPayload<R> {
    guard: Text,
    call: Text,
    admitted_at: Option<i64>,
    may_recur: bool,
    rules: Vec<R>,
    waits: Vec<i64>,
    first_lock: Option<Text>,
    conduct: ConductV1,
}

/// `on_lost`, `max_hold` and whether it is allowed on a store error.
#[derive(Serialize, Deserialize)]
struct ConductV1(u8, Option<i64>, bool);

impl Token for TicketRef {
    const NOUN: &str = "ticket";
    const PREFIX: &str = "tgt";
    type Payload<F: Format> = F::Ticket;

    fn write<F: Format>(&self) -> Option<F::Ticket> {
        F::Ticket::write(self)
    }

    fn read<F: Format>(payload: F::Ticket) -> Option<TicketRef> {
        payload.read()
    }
}

/// A plan travels as a paused run, which it resumes.
impl Token for Plan {
    const NOUN: &str = "paused run";
    const PREFIX: &str = "tgp";
    type Payload<F: Format> = PausedPayload<F::Rule>;

    fn write<F: Format>(&self) -> Option<Self::Payload<F>> {
        let rules = write_rules(self)?.into_iter().zip(self.waits.clone());
        let (guard, first_lock) = (self.guard.clone(), self.first_lock.clone());
        let conduct = write_conduct(self);
        Some(PausedPayload(guard, rules.collect(), first_lock, conduct))
    }

    fn read<F: Format>(payload: Self::Payload<F>) -> Option<Plan> {
        let PausedPayload(guard, rules, first_lock, conduct) = payload;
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
    type Payload<F: Format> = PermitPayload<F::Rule>;

    fn write<F: Format>(&self) -> Option<Self::Payload<F>> {
        Some(PermitPayload {
            guard: self.plan.guard.clone(),
            call: self.call.clone(),
            admitted_at: self.admitted_at,
            may_recur: self.may_recur,
            rules: write_rules(&self.plan)?,
            waits: self.plan.waits.clone(),
            first_lock: self.plan.first_lock.clone(),
            conduct: write_conduct(&self.plan),
        })
    }

    fn read<F: Format>(it: Self::Payload<F>) -> Option<Granted> {
        let plan = read_plan(it.guard, it.rules, it.waits, it.first_lock, it.conduct)?;
        let granted = Granted::new(plan, it.call, it.admitted_at, it.may_recur);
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

fn write_rules<R: Wire<KeyedRule>>(plan: &Plan) -> Option<Vec<R>> {
    plan.rules.iter().map(R::write).collect()
}

fn write_conduct(Plan { conduct, .. }: &Plan) -> ConductV1 {
    let on_lost = match conduct.on_lost {
        OnLost::Stop => 0,
        OnLost::Continue => 1,
    };
    ConductV1(on_lost, conduct.max_hold, conduct.allow_on_store_error)
}

fn read_plan<R: Wire<KeyedRule>>(
    guard: Text,
    rules: Vec<R>,
    waits: Vec<i64>,
    first_lock: Option<Text>,
    ConductV1(on_lost, max_hold, allow_on_store_error): ConductV1,
) -> Option<Plan> {
    let plan = Plan {
        guard,
        rules: rules.into_iter().map(R::read).collect::<Option<_>>()?,
        waits,
        observed: Vec::new(),
        first_lock,
        conduct: Conduct {
            on_lost: *[OnLost::Stop, OnLost::Continue].get(usize::from(on_lost))?,
            max_hold,
            allow_on_store_error,
            ..Conduct::default()
        },
    };
    Some(plan).filter(bounds::is_valid_plan)
}
