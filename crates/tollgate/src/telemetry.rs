//! Every `tracing` event and `metrics` counter. Keys are unbounded, so they are never a label.

use metrics::counter;

use crate::protocol::Ending;
use crate::{Admission, Error, LeaseLost, Objection, Reason, StoreError};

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
    counter!("tollgate_calls_total", "guard" => guard, "verdict" => verdict, "reason" => reason)
        .increment(1);
}

pub(crate) fn degraded(guard: &str) {
    tracing::warn!(guard, "admitted without the store");
    counter!("tollgate_degraded_total", "guard" => guard.to_owned()).increment(1);
}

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
