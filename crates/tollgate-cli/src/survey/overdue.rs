//! Whether any period is overdue, as the command and the service say it.

use serde::Serialize;
use tollgate::status::Due;

#[derive(Serialize)]
pub struct DueReport {
    pub overdue: bool,
    pub periods: Vec<Due>,
}

impl DueReport {
    /// `None` if nothing was checked, which must not pass for health.
    pub fn of(periods: Vec<Due>) -> Option<DueReport> {
        let overdue = periods.iter().any(|period| period.overdue);
        (!periods.is_empty()).then_some(DueReport { overdue, periods })
    }
}

pub const NOTHING_DUE: &str =
    "there is nothing to check: no guard of the policy has a period with a `due` and no inputs";
