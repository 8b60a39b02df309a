//! Every `tracing` event and `metrics` counter. Keys are unbounded, so they are never a label.

mod repeats;

use std::cell::RefCell;
use std::thread::LocalKey;

use metrics::{Key, Label, Level, Metadata, counter};

pub(crate) use repeats::Repeats;

use crate::base::{LeaseLost, Micros, Reason, ReasonClass, StoreError};
use crate::protocol::Ending;
use crate::verdict::{Decision, Error, Objection};

const CALLS: &str = "tollgate_calls_total";

/// The counts of a guard whose only rule is a rate, with their labels worked out once.
pub(crate) struct Verdicts {
    admitted: Key,
    refused: Key,
}

impl Verdicts {
    pub fn new(guard: &str) -> Verdicts {
        let key =
            |verdict, reason| key_of(CALLS, guard, &[("verdict", verdict), ("reason", reason)]);
        Verdicts {
            admitted: key("admitted", ""),
            refused: key("refused", Reason::RateLimited.as_str()),
        }
    }

    /// As [`verdict`] for an admission.
    #[inline]
    pub fn admit(&self, guard: &str) {
        tracing::debug!(guard, verdict = "admitted", reason = "", "verdict");
        count(&self.admitted);
    }

    /// As [`verdict`] for the rate's refusal.
    pub fn refuse(&self, guard: &str, key: &str) {
        let reason = Reason::RateLimited.as_str();
        tracing::debug!(guard, verdict = "refused", reason, key, "verdict");
        count(&self.refused);
    }
}

#[inline]
fn count(key: &Key) {
    static SOURCE: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));
    metrics::with_recorder(|recorder| recorder.register_counter(key, &SOURCE)).increment(1);
}

/// The key that a thread last counted under.
type LastKey = RefCell<Option<Key>>;

/// Calls mostly come in a row from one guard, and making their key anew costs more than counting.
fn count_like_latest(
    latest: &'static LocalKey<LastKey>,
    name: &'static str,
    guard: &str,
    others: &[(&'static str, &'static str)],
) {
    let values = || {
        [guard]
            .into_iter()
            .chain(others.iter().map(|(_, value)| *value))
    };
    // A thread that is ending has lost its key.
    let known = latest.try_with(RefCell::take).ok().flatten();
    let known = known.filter(|key| key.labels().map(Label::value).eq(values()));
    let key = known.unwrap_or_else(|| key_of(name, guard, others));
    count(&key);
    let _ = latest.try_with(|latest| latest.replace(Some(key)));
}

fn key_of(name: &'static str, guard: &str, others: &[(&'static str, &'static str)]) -> Key {
    let mut labels = vec![Label::new("guard", guard.to_owned())];
    labels.extend(others.iter().map(Label::from));
    Key::from_parts(name, labels)
}

pub(crate) fn verdict<P>(guard: &str, decision: &Decision<P>) {
    let objection = decision.as_ref().ok().and_then(|it| it.as_ref().err());
    let verdict = match (decision, objection.map(|it| it.reason().class())) {
        (_, Some(ReasonClass::Skip)) => "skipped",
        (_, Some(ReasonClass::Refusal)) => "refused",
        (_, Some(ReasonClass::Rejection)) => "rejected",
        (Ok(_), None) => "admitted",
        (Err(Error::Store(_)), None) => "store_error",
        (Err(Error::LeaseLost(_)), None) => "lease_lost",
        (Err(_), None) => "invalid",
    };
    let reason = objection.map_or("", |objection| objection.reason().as_str());
    let key = objection.map(Objection::key);
    // Work that will never run deserves a warning, even when it counts as a success.
    if verdict == "rejected" || reason == Reason::OrderedLockChainFailed.as_str() {
        tracing::warn!(guard, verdict, reason, key, "the work will not run");
    } else {
        tracing::debug!(guard, verdict, reason, key, "verdict");
    }
    thread_local!(static LATEST: LastKey = const { RefCell::new(None) });
    count_like_latest(
        &LATEST,
        CALLS,
        guard,
        &[("verdict", verdict), ("reason", reason)],
    );
}

pub(crate) fn degraded(guard: &str, repeats: &Repeats, now: Micros) {
    if let Some(times) = repeats.count(guard, now) {
        tracing::warn!(guard, times, "admitted without the store");
    }
    counter!("tollgate_degraded_total", "guard" => guard.to_owned()).increment(1);
}

pub(crate) fn would_refuse(guard: &str, objection: &Objection) {
    let (reason, key) = (objection.reason().as_str(), objection.key());
    tracing::debug!(guard, reason, key, "an observed rule would have refused");
    let guard = guard.to_owned();
    counter!("tollgate_observed_refusals_total", "guard" => guard, "reason" => reason).increment(1);
}

/// For a step of a history or of observed rules, whose failure costs the call nothing.
pub(crate) fn side_step_failed(error: &StoreError, repeats: &Repeats, now: Micros) {
    const MESSAGE: &str = "a history or an observed rule was not brought up to date";
    if let Some(times) = repeats.count(MESSAGE, now) {
        tracing::warn!(%error, times, "{MESSAGE}");
    }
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
    thread_local!(static LATEST: LastKey = const { RefCell::new(None) });
    count_like_latest(
        &LATEST,
        "tollgate_endings_total",
        guard,
        &[("ending", ending)],
    );
}

pub(crate) fn lease_lost(guard: &str, cause: LeaseLost) {
    tracing::warn!(guard, %cause, "lease lost");
    counter!("tollgate_leases_lost_total", "guard" => guard.to_owned()).increment(1);
}

pub(crate) fn store_error(error: &StoreError, repeats: &Repeats, now: Micros) {
    if let Some(times) = repeats.count(&error.to_string(), now) {
        tracing::warn!(%error, times, "store error");
    }
    counter!("tollgate_store_errors_total").increment(1);
}

pub(crate) fn step_sent() {
    counter!("tollgate_store_steps_total").increment(1);
}
