//! Making sense of a namespace's state, for `status` and the dashboard alike.

mod diagnosis;
mod filter;
mod overdue;
mod search;
mod timeline;

use tollgate::operating::{Entry, Versioned};

pub use diagnosis::{Diagnosis, Tone, Trouble, blocking_failures, holds_work_up};
pub use filter::Filter;
pub use overdue::{DueReport, NOTHING_DUE};
pub use search::{Search, callers_of};
pub use timeline::{BucketState, ShownBucket, due_bucket, period_of, timeline, without_gaps};

/// So many records are read together. A gate's other steps wait behind no more than that.
const READ_AT_ONCE: usize = 500;

/// Whether they are shown as one, as the buckets of a period are.
pub fn are_one_row(a: &Entry, b: &Entry) -> bool {
    a.key() == b.key() && a.rule() == b.rule()
}

/// Cuts sorted records into rows, in the same way.
pub fn in_rows(keys: &[Versioned]) -> impl Iterator<Item = &[Versioned]> {
    keys.chunk_by(|a, b| (a.rule, &a.key) == (b.rule, &b.key))
}

/// Cuts sorted entries into parts to read, and keeps each row's together.
pub fn in_parts(mut entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    std::iter::from_fn(move || {
        let mut length = 0;
        for row in entries.chunk_by(are_one_row) {
            length += row.len();
            if length >= READ_AT_ONCE {
                break;
            }
        }
        entries.split_off(..length).filter(|part| !part.is_empty())
    })
}
