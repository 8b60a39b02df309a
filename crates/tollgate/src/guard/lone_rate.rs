//! Guards whose only rule is one rate limit, which can take the [short cut](crate::short_cut).

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::rule::Checked;
use super::{Conduct, Declared, Guard, Settings};
use crate::limits::{self, Micros, Text};
use crate::protocol::{Rule, Window};
use crate::rules::Readings;
use crate::telemetry;

pub(crate) struct LoneRate {
    pub guard: Text,
    pub windows: Vec<Window>,
    pub wait: Micros,
    pub conduct: Conduct,
    pub admissions: telemetry::Admissions,
    /// Its place among a gate's [`KeptRates`].
    place: usize,
}

const KEPT_RATES: usize = 16;

/// The first rates that a gate meets, kept for its life, so that their calls need not count
/// references to them.
#[derive(Default)]
pub(crate) struct KeptRates([OnceLock<Arc<LoneRate>>; KEPT_RATES]);

pub(crate) enum RateRef {
    Kept(usize),
    Counted(Arc<LoneRate>),
}

impl KeptRates {
    #[inline(always)]
    pub fn refer_to(&self, rate: &Arc<LoneRate>) -> RateRef {
        match Arc::ptr_eq(self.0[rate.place].get_or_init(|| rate.clone()), rate) {
            true => RateRef::Kept(rate.place),
            false => RateRef::Counted(rate.clone()),
        }
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, rate: &'a RateRef) -> &'a LoneRate {
        match rate {
            RateRef::Kept(place) => self.0[*place].get().expect("a kept rate stays"),
            RateRef::Counted(rate) => rate,
        }
    }
}

impl LoneRate {
    pub(super) fn of<I: ?Sized>(
        guard: &str,
        rules: &[Arc<Declared<I>>],
        conduct: Conduct,
    ) -> Option<LoneRate> {
        static BUILT: AtomicUsize = AtomicUsize::new(0);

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
            place: BUILT.fetch_add(1, Relaxed) % KEPT_RATES,
        })
    }
}

impl<I: ?Sized> Guard<I> {
    #[inline]
    pub(crate) fn lone_rate(&self) -> Option<&Arc<LoneRate>> {
        self.lone_rate.as_ref()
    }

    /// Writes the lone rate's key, and says whether it is a valid one.
    #[inline]
    pub(crate) fn write_lone_key(&self, input: &I, key: &mut Text) -> bool {
        (self.rules[0].key)(input, key).is_ok() && limits::is_key(key)
    }
}
