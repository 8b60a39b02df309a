//! Every `tracing` event and `metrics` counter. Keys are unbounded, so they are never a label.

use metrics::{Key, Label, Level, Metadata, counter};

use crate::protocol::Ending;
use crate::{Admission, Error, LeaseLost, Objection, Reason, StoreError};

const CALLS: &str = "tollgate_calls_total";

/// One guard's count of admissions, with its labels worked out once.
pub(crate) struct Admissions(Key);

impl Admissions {
    pub fn new(guard: &str) -> Admissions {
        let labels = vec![
            Label::new("guard", guard.to_owned()),
            Label::new("verdict", "admitted"),
            Label::new("reason", ""),
        ];
        Admissions(Key::from_parts(CALLS, labels))
    }

    /// As [`verdict`] for an admission.
    #[inline]
    pub fn count(&self, guard: &str) {
        static SOURCE: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));
        tracing::debug!(guard, verdict = "admitted", reason = "", "verdict");
        metrics::with_recorder(|recorder| recorder.register_counter(&self.0, &SOURCE)).increment(1);
    }
}

pub(crate) fn verdict<P>(guard: &str, decision: &Result<Admission<P>, Error>) {
    let (verdict, objection) = match decision {
        Ok(Admission::Admitted(_)) => ("admitted", None),
        Ok(Admission::Skipped(objection)) => ("skipped", Some(objection)),
        Err(Error::Refused(objection)) => ("refused", Some(objection)),
        Err(Error::Rejected(objection)) => ("rejected", Some(objection)),
        Err(Error::Store(_)) => ("store_error", None),
        Err(_) => ("invalid", None),
    };
    let reason = objection.map_or("", |objection| objection.reason().as_str());
    let key = objection.map(Objection::key);
    // Work that will never run deserves a warning, even when it counts as a success.
    let is_loud = objection.is_some_and(|objection| {
        objection.reason().is_rejection() || objection.reason() == Reason::OrderedLockChainFailed
    });
    if is_loud {
        tracing::warn!(guard, verdict, reason, key, "the work will not run");
    } else {
        tracing::debug!(guard, verdict, reason, key, "verdict");
    }
    let guard = guard.to_owned();
    counter!(CALLS, "guard" => guard, "verdict" => verdict, "reason" => reason).increment(1);
}

pub(crate) fn degraded(guard: &str) {
    tracing::warn!(guard, "admitted without the store");
    counter!("tollgate_degraded_total", "guard" => guard.to_owned()).increment(1);
}

/// Only for permits that held a lease or paused.
pub(crate) fn ended(guard: &str, ending: &Ending) {
    let ending = match ending {
        Ending::Success => "success",
        Ending::Failure => "failure",
        Ending::Retry => "retry",
        Ending::Pause { .. } => "pause",
    };
    tracing::debug!(guard, ending, "permit ended");
    counter!("tollgate_endings_total", "guard" => guard.to_owned(), "ending" => ending)
        .increment(1);
}

pub(crate) fn lease_lost(guard: &str, cause: LeaseLost) {
    tracing::warn!(guard, %cause, "lease lost");
    counter!("tollgate_leases_lost_total", "guard" => guard.to_owned()).increment(1);
}

pub(crate) fn store_error(error: &StoreError) {
    tracing::warn!(%error, "store error");
    counter!("tollgate_store_errors_total").increment(1);
}

pub(crate) fn step_sent() {
    counter!("tollgate_store_steps_total").increment(1);
}
