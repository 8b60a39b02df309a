//! For the tests of damaged state, which must not make a gate panic later either.

use crate::base::Micros;
use crate::protocol::{Answer, KnownControl, Step};
use crate::status::{Control, HistoryEntry, KeyStatus, Observed};

/// Reads an answer as far as a gate does to show it.
pub(crate) fn show(step: &Step, answer: Answer, now: Micros) -> String {
    match (step, answer) {
        (Step::Inspect { name, .. }, Answer::Inspected(Some(view))) => {
            let status = KeyStatus::new(name, *view, now);
            // Whatever its kind, since an observed rule's records are a rate's or a semaphore's.
            let observed = Observed::new(Some(status.clone()), Some(status.clone()));
            format!("{status:?} {observed:?}")
        }
        (_, Answer::Controls(stored)) => {
            let known = stored.into_iter().flat_map(KnownControl::read);
            known
                .map(|it| format!("{:?}", Control::new(&it, now)))
                .collect()
        }
        (_, Answer::History(history)) => {
            let runs = history.runs.iter();
            runs.map(|it| format!("{:?}", HistoryEntry::new("k", it, now)))
                .collect()
        }
        (_, answer) => format!("{answer:?}"),
    }
}
