//! A call whose only rule is a rate limit.
//!
//! Such calls sit on hot paths, such as every request of a server. A store in memory charges them
//! on the spot. One allocation serves as the call and then as its permit, and a plan or a context
//! is worked out only if somebody needs it.

use std::sync::{Arc, OnceLock};

use crate::detached::request::Request;
use crate::gate::Scope;
use crate::guard::{LoneRate, Plan, RateRef};
use crate::limits::{Micros, Text};
use crate::permit::Admitted;
use crate::protocol::{Grant, Kind, Name, RateRule, Rule};
use crate::rules::Readings;
use crate::{Context, DetachedPermit, Gate, Guard};

pub(crate) struct RateCall {
    scope: Arc<Scope>,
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
    pub fn of<I: ?Sized>(guard: &Guard<I>, input: &I, scope: &Arc<Scope>) -> Option<Box<RateCall>> {
        let mut call = RateCall::without_key(scope, guard.lone_rate()?);
        let is_valid = guard.write_lone_key(input, &mut call.name.key);
        is_valid.then_some(call)
    }

    #[inline(always)]
    fn without_key(scope: &Arc<Scope>, rate: &Arc<LoneRate>) -> Box<RateCall> {
        Box::write(
            Box::new_uninit(),
            RateCall {
                scope: scope.clone(),
                rate: scope.core.kept_rates.refer_to(rate),
                name: Kind::Rate.of(Text::const_new("")),
                wait: rate.wait,
                charged_at: 0,
                readings: Readings::default(),
                context: OnceLock::new(),
            },
        )
    }

    /// False takes nothing, and leaves the verdict to an ordinary step.
    #[inline]
    pub fn charge_now(&mut self) -> bool {
        let scope = &*self.scope;
        let rate = scope.core.kept_rates.get(&self.rate);
        let store = &scope.core.store;
        let charged = store.charge_now(
            &scope.namespace,
            &self.name,
            &rate.windows,
            &mut self.readings,
        );
        let Some(at) = charged else { return false };
        self.charged_at = at;
        rate.admissions.count(&rate.guard);
        true
    }

    fn rate(&self) -> &LoneRate {
        self.scope.core.kept_rates.get(&self.rate)
    }

    pub fn gate(&self) -> Gate {
        self.scope.clone().gate()
    }

    pub fn plan(&self) -> Plan {
        let rule = RateRule {
            key: self.name.key.clone(),
            windows: self.rate().windows.clone(),
        };
        Plan {
            guard: self.rate().guard.clone(),
            rules: [Rule::Rate(rule)].into(),
            waits: vec![self.wait],
            first_lock: None,
            conduct: self.rate().conduct,
        }
    }

    /// With the buckets that were charged, or a late settle would make up one of its own.
    fn charged_plan(&self) -> Plan {
        let mut plan = self.plan();
        Arc::make_mut(&mut plan.rules)[0].move_to(self.charged_at);
        plan
    }

    fn grant(&self) -> Grant {
        Grant {
            at: self.charged_at,
            fences: Vec::new(),
            readings: self.readings[..self.rate().windows.len()].to_vec(),
        }
    }

    /// Only once it has been charged.
    pub fn detached(&self) -> DetachedPermit {
        let call = self.scope.core.new_id();
        let request = Request {
            owner: call.clone(),
            call,
            may_recur: false,
        };
        let admitted = Some((self.grant(), self.charged_at));
        DetachedPermit::new(self.charged_plan(), request, admitted)
    }

    /// Only once it has been charged.
    pub fn context(&self) -> &Context {
        self.context.get_or_init(|| {
            let admitted = Admitted {
                grant: self.grant(),
                store_time: self.charged_at,
                sent_at: 0,
                is_in_doubt: false,
            };
            let call = self.scope.core.new_id();
            Context::new(
                self.gate(),
                self.charged_plan(),
                call.clone(),
                call,
                Some(admitted),
            )
        })
    }
}
