//! Guards whose only rule is one rate limit.
//!
//! They sit on hot paths, such as every request of a server. A store in memory admits them with no
//! allocation, and everything else that a call needs is worked out only when it is needed.

use std::sync::Arc;

use super::rule::Checked;
use super::{Conduct, Declared, Guard, Plan, Settings};
use crate::limits::{self, Micros, Text};
use crate::protocol::{Grant, Kind, Name, RateRule, Rule, Window};
use crate::rules::Readings;
use crate::{Gate, telemetry};

pub(crate) struct LoneRate {
    guard: Text,
    windows: Vec<Window>,
    wait: Micros,
    conduct: Conduct,
    admissions: telemetry::Admissions,
}

impl LoneRate {
    pub(super) fn of<I: ?Sized>(
        guard: &str,
        rules: &[Arc<Declared<I>>],
        conduct: Conduct,
    ) -> Option<LoneRate> {
        let [only] = rules else { return None };
        let Settings::Fixed(Ok(Checked::Keyless { rule, wait })) = &only.settings else {
            return None;
        };
        let Rule::Rate(rate) = rule else { return None };
        (rate.windows.len() <= Readings::default().len()).then(|| LoneRate {
            guard: guard.into(),
            windows: rate.windows.clone(),
            wait: *wait,
            conduct,
            admissions: telemetry::Admissions::new(guard),
        })
    }
}

/// One call of such a guard.
pub(crate) struct KeyedRate {
    rate: Arc<LoneRate>,
    name: Name,
}

pub(crate) struct Charge {
    pub at: Micros,
    readings: Readings,
}

impl<I: ?Sized> Guard<I> {
    /// `None` too for a bad key, of which a full plan gives the error.
    #[inline]
    pub(crate) fn keyed_rate(&self, input: &I) -> Option<KeyedRate> {
        let rate = self.lone_rate.as_ref()?;
        let key = (self.rules[0].key)(input).ok()?;
        limits::is_key(&key).then(|| KeyedRate {
            rate: rate.clone(),
            name: Kind::Rate.of(key),
        })
    }
}

impl KeyedRate {
    #[inline]
    pub fn charge_now(&self, gate: &Gate) -> Option<Charge> {
        let (rate, store) = (&self.rate, &gate.core.store);
        let mut readings = Readings::default();
        let at = store.charge_now(&gate.namespace, &self.name, &rate.windows, &mut readings)?;
        rate.admissions.count(&rate.guard);
        Some(Charge { at, readings })
    }

    pub fn plan(&self) -> Plan {
        let rule = RateRule {
            key: self.name.key.clone(),
            windows: self.rate.windows.clone(),
        };
        Plan {
            guard: self.rate.guard.clone(),
            rules: [Rule::Rate(rule)].into(),
            waits: vec![self.rate.wait],
            first_lock: None,
            conduct: self.rate.conduct,
        }
    }
}

impl Charge {
    /// Readings past the last window are never looked at.
    pub fn grant(&self) -> Grant {
        Grant {
            at: self.at,
            fences: Vec::new(),
            readings: self.readings.to_vec(),
        }
    }
}
