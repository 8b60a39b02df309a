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
        // A damaged record may have more left than its limit.
        let refused = counts.map(|count| count.limit.saturating_sub(count.remaining));
        let would_refuse = refused.sum();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Algorithm, Every, SECOND};
    use crate::protocol::{Kind, Reading, Shape, View};

    fn refusals_in(limit: i64, remaining: i64) -> u64 {
        let shape = Shape {
            algorithm: Algorithm::Sliding,
            period: Every::Second.code(),
            span: SECOND,
            limit,
            burst: limit,
        };
        let reading = Reading {
            remaining,
            reset_at: 0,
        };
        let view = View {
            usage: vec![(shape, reading); 2],
            ..View::default()
        };
        let refusals = KeyStatus::new(&Kind::RateRefusals.of("k"), view, 0);
        Observed::new(None, Some(refusals)).unwrap().would_refuse
    }

    #[test]
    fn damaged_counts_of_refusals_do_not_overflow() {
        assert_eq!(refusals_in(5, 2), 6);
        assert_eq!(refusals_in(5, 6), 0);
        assert_eq!(refusals_in(5, -1), 10);
        assert_eq!(refusals_in(-1, 0), 0);
    }
}
