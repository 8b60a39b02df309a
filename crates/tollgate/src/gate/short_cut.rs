//! A call whose only rule is a rate limit.
//!
//! Such calls sit on hot paths, such as every request of a server. A store in memory, or a stock of
//! prefetched units, answers them on the spot. One allocation serves as the call and then as its
//! permit, and a plan or a context is worked out only if somebody needs it.

use std::sync::{Arc, OnceLock};

use super::{Context, Gate};
use crate::admission::Admitted;
use crate::base::{Micros, Text};
use crate::engine::Holding;
use crate::guard::{Guard, LoneRate, RateRef};
use crate::protocol::{Grant, Granted, Kind, Name, Plan};
use crate::rules::Readings;
use crate::verdict::Objection;

pub(super) struct RateCall {
    pub gate: Gate,
    rate: RateRef,
    name: Name,
    pub wait: Micros,
    charged_at: Micros,
    readings: Readings,
    context: OnceLock<Context>,
}

impl RateCall {
    /// `None` too for a bad key, of which a full plan gives the error.
    #[inline]
    pub fn of<I: ?Sized>(guard: &Guard<I>, input: &I, gate: &Gate) -> Option<Box<RateCall>> {
        // Allocating first lets it be built in place.
        let (rate, place) = (guard.lone_rate.as_ref()?, Box::new_uninit());
        let call = RateCall {
            gate: gate.clone(),
            wait: rate.plan.waits[0],
            rate: gate.scope.kept_rates.refer_to(rate, &gate.scope.origin),
            name: Kind::Rate.of(Text::const_new("")),
            charged_at: 0,
            readings: Readings::default(),
            context: OnceLock::new(),
        };
        let mut call = Box::write(place, call);
        let is_valid = guard.write_lone_key(input, &mut call.name.key);
        is_valid.then_some(call)
    }

    /// `None` takes nothing, and leaves the verdict to an ordinary step.
    #[inline]
    pub fn charge_now(&mut self) -> Option<Result<(), Objection>> {
        let scope = &self.gate.scope;
        let LoneRate { plan, verdicts, .. } = scope.kept_rates.get(&self.rate);
        let (name, readings) = (&self.name, &mut self.readings);
        if !scope.origin.is_here() {
            return None;
        }
        let charged = match scope.prefetches(plan) {
            true => scope.serve_from_stock(plan, &name.key, readings)?,
            false => Ok(scope
                .store
                .charge_now(&scope.namespace, name, plan, readings)?),
        };
        match charged {
            Ok(at) => {
                self.charged_at = at;
                verdicts.admit(&plan.guard);
                Some(Ok(()))
            }
            Err(_) if self.wait > 0 => None,
            Err(objection) => {
                verdicts.refuse(&plan.guard, &name.key);
                Some(Err(objection))
            }
        }
    }

    pub fn plan(&self) -> Plan {
        let mut plan = self.gate.scope.kept_rates.get(&self.rate).plan.clone();
        *Arc::make_mut(&mut plan.rules)[0].key_mut() = self.name.key.clone();
        plan.waits[0] = self.wait;
        plan
    }

    /// Only once it has been charged.
    pub fn admitted(&self) -> Admitted {
        let (mut plan, call, at) = (self.plan(), self.gate.scope.new_id(), self.charged_at);
        // The buckets that were charged, or a late settle would make up one of its own.
        Arc::make_mut(&mut plan.rules)[0].move_to(at);
        let granted = Granted::new(plan, call.clone(), Some(at), false);
        let grant = Grant {
            at,
            fences: Vec::new(),
            readings: self.readings.to_vec(),
        };
        Admitted::new(granted, call, grant)
    }

    pub fn context(&self) -> &Context {
        let new = || Context(Holding::new((*self.gate.scope).clone(), self.admitted()));
        self.context.get_or_init(new)
    }
}
