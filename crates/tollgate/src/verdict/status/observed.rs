//! A rule that is only tried out.

use serde::Serialize;

use super::{KeyStatus, Slots, Usage};
use crate::base::RuleKind;

/// What an [observed](crate::RateLimit::observe) rule has counted for one key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Observed {
    /// The kind of rule.
    pub rule: RuleKind,
    /// Its key.
    pub key: String,
    /// How many calls it would have refused in the last 24 hours.
    pub would_refuse: u64,
    /// For a semaphore with holders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semaphore: Option<Slots>,
    /// For a rate limit that has been charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<Usage>,
}

impl Observed {
    /// `None` if it has neither state nor refusals.
    pub(crate) fn new(state: Option<KeyStatus>, refusals: Option<KeyStatus>) -> Option<Observed> {
        let counts = refusals.iter().flat_map(|it| &it.rate_limit);
        let counts = counts.flat_map(|usage| &usage.windows);
        let would_refuse = counts.map(|count| count.limit - count.remaining).sum();
        let KeyStatus { rule, key, .. } = state.as_ref().or(refusals.as_ref())?;
        Some(Observed {
            rule: *rule,
            key: key.clone(),
            would_refuse,
            semaphore: state.as_ref().and_then(|it| it.semaphore.clone()),
            rate_limit: state.and_then(|it| it.rate_limit),
        })
    }

    pub(super) fn order(&self) -> (&str, u8) {
        (&self.key, self.rule as u8)
    }
}
