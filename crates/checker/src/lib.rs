//! Checks a history of what callers saw against tollgate's guarantees.
//!
//! It shares no code with tollgate and never looks inside a store. A step took effect at some
//! instant between its call and its answer, and one without an answer counts as either outcome. So
//! a finding is something that no order of the steps can explain.

mod call;
mod calls;
mod checks;
mod controls;
mod disturbances;
mod history;
mod report;
mod requests;
#[cfg(test)]
mod tests;

pub use history::{
    Algorithm, Answer, Ask, Control, Entry, Event, How, Id, Lease, Loss, Mode, PermitKind, Rate,
    Rule, Target, Time, Timing,
};
pub use report::{Finding, Guarantee, Report};

/// The bounds within which a history was made.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// An undisturbed step is answered or given up within this time.
    pub store_timeout: Time,
    /// Whatever an undisturbed client leaves behind is gone within this time.
    pub linger: Time,
    /// Calls are served again within this time of a flood's end.
    pub recovery: Time,
}

/// Judges a history. Each call's events, and the resource's writes, must be in their own order.
pub fn check(history: &[Entry], terms: Terms) -> Report {
    let calls = calls::Calls::new(history, terms);
    let mut report = Report::new(history);
    checks::all(history, &calls, terms, &mut report);
    report
}
