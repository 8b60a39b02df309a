//! A guard whose only rule is one rate limit, planned ahead for the gate's short cut.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::{Guard, Rule, RuleSource};
use crate::base::fork::Origin;
use crate::base::{Text, limits};
use crate::protocol::{KeyedRule, Plan};
use crate::rules::Readings;
use crate::telemetry::Verdicts;

pub(crate) struct LoneRate {
    /// Its key is still empty.
    pub plan: Plan,
    pub verdicts: Verdicts,
    /// Its place among a gate's [`KeptRates`], which others may want too.
    place: usize,
}

const PLACES: usize = 16;

/// The first rates that a gate meets, kept for its life. Their calls need not count references to
/// them, which on some processors is a seventh of a call's time.
#[derive(Default)]
pub(crate) struct KeptRates([OnceLock<Arc<LoneRate>>; PLACES]);

pub(crate) enum RateRef {
    Kept(usize),
    Counted(Arc<LoneRate>),
}

impl KeptRates {
    #[inline]
    pub fn refer_to(&self, rate: &Arc<LoneRate>, origin: &Origin) -> RateRef {
        let place = &self.0[rate.place];
        match place.get() {
            Some(kept) if Arc::ptr_eq(kept, rate) => return RateRef::Kept(rate.place),
            // In a forked child, this could wait for a thread that has been left behind.
            None if origin.is_here() => drop(place.set(rate.clone())),
            _ => {}
        }
        RateRef::Counted(rate.clone())
    }

    #[inline]
    pub fn get<'a>(&'a self, rate: &'a RateRef) -> &'a LoneRate {
        match rate {
            RateRef::Kept(place) => self.0[*place].get().expect("a kept rate stays"),
            RateRef::Counted(rate) => rate,
        }
    }
}

impl<I: ?Sized> Guard<I> {
    pub(super) fn plan_lone_rate(&self) -> Option<LoneRate> {
        static PLANNED: AtomicUsize = AtomicUsize::new(0);

        let [only] = &*self.rules else { return None };
        let Rule::RateLimit(limit) = &only.rule else {
            return None;
        };
        let has_side_steps = limit.get_observe() || self.conduct.history.is_some();
        if has_side_steps || limit.windows().len() > Readings::default().len() {
            return None;
        }
        let rule = KeyedRule::Rate(limit.check().ok()?);
        let wait = limits::micros(limit.get_wait());
        let plan = self.plan_of(vec![(rule, wait)]).ok()?;
        Some(LoneRate {
            plan,
            verdicts: Verdicts::new(&self.name),
            place: PLANNED.fetch_add(1, Relaxed) % PLACES,
        })
    }

    /// Writes the lone rate's key, and says whether it is a valid one.
    #[inline]
    pub(crate) fn write_lone_key(&self, input: &I, key: &mut Text) -> bool {
        let RuleSource::Fixed(_, write) = &self.rules[0].source else {
            return false;
        };
        write(input, key).is_ok() && limits::is_key(key)
    }
}
