//! What a permit or a paused run needs for its history, its observed rules and its priority.
//!
//! It follows the payload, where release 0.1 does not look. That is safe, since no rule
//! needs it to hold. It is laid out by position, so fields may only be added at its end.

use serde::{Deserialize, Serialize};

use super::bounds;
use super::format1::RuleV1;
use super::text::Wire;
use crate::base::Micros;
use crate::protocol::{HistoryTerms, Plan};

#[derive(Serialize, Deserialize)]
pub(crate) struct Annex {
    /// How many runs are kept, whether that is a default, and whether it follows the period.
    history: Option<(i64, bool, bool)>,
    observed: Vec<RuleV1>,
    pub(super) observed_at: Option<Micros>,
    head_start: Micros,
}

impl Annex {
    /// `None` if there is nothing to say.
    pub(super) fn of(plan: &Plan, observed_at: Option<Micros>) -> Option<Annex> {
        let (history, head_start) = (plan.conduct.history, plan.conduct.head_start);
        (history.is_some() || !plan.observed.is_empty() || head_start > 0).then(|| Annex {
            history: history.map(|it| (it.keep, it.is_default, it.follows_period)),
            observed: plan.observed.iter().filter_map(RuleV1::write).collect(),
            observed_at,
            head_start,
        })
    }

    pub(super) fn add_to(self, mut plan: Plan) -> Option<Plan> {
        plan.conduct.history =
            self.history
                .map(|(keep, is_default, follows_period)| HistoryTerms {
                    keep,
                    is_default,
                    follows_period,
                });
        plan.conduct.head_start = self.head_start;
        for rule in self.observed {
            let mut rule = rule.read()?;
            rule.set_observed(true);
            plan.observed.push(rule);
        }
        Some(plan).filter(bounds::is_valid_plan)
    }
}
