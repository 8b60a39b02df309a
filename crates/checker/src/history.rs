//! What clients, the guarded resource and the source of faults write down.

use serde::{Deserialize, Serialize};

/// Microseconds of Unix time, on one true clock that is also the store's.
pub type Time = i64;

/// Names a call or an issue within one history.
pub type Id = u64;

/// An event and its instant.
///
/// What a client is about to do is written before it acts, and what it learned afterwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Entry {
    pub at: Time,
    pub event: Event,
}

/// One thing that happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Event {
    Called {
        call: Id,
        client: u32,
        rules: Vec<Rule>,
        /// The call whose locks it enters again.
        parent: Option<Id>,
        /// The call whose pause it takes up.
        resumes: Option<Id>,
        /// It is made after the last fault, and waits long enough to be served.
        must_pass: bool,
    },
    Admitted {
        call: Id,
        fences: Vec<(String, u64)>,
        /// The period's bucket, counted from the epoch.
        bucket: Option<i64>,
        /// What each rate key had left.
        remaining: Vec<(String, u64)>,
    },
    /// Skipped, refused or rejected.
    Denied {
        call: Id,
        reason: String,
        key: String,
        bucket: Option<i64>,
    },
    /// The caller goes without a verdict, after a store error or by its own choice.
    GaveUp {
        call: Id,
    },
    /// The permit says that it holds, and that nobody else gets in before `until`.
    Holds {
        call: Id,
        until: Time,
    },
    Settling {
        call: Id,
        key: String,
        actual: u64,
    },
    Ending {
        call: Id,
        how: How,
    },
    Finished {
        call: Id,
        is_recorded: bool,
        was_lost: bool,
    },
    /// The resource judged a write by its fence.
    Wrote {
        call: Id,
        key: String,
        is_accepted: bool,
    },

    Issuing {
        issue: Id,
        line: String,
    },
    Issued {
        issue: Id,
        ticket: String,
        /// Its number in line, counted from 1.
        number: u64,
        mode: Mode,
        poison_pill_timeout: Time,
    },
    Cancelling {
        line: String,
        ticket: String,
        as_failed: bool,
    },

    /// A fault that lasted from this entry's instant to `until`.
    Fault {
        name: String,
        /// Whom it disturbed, or `None` for everyone.
        client: Option<u32>,
        until: Time,
        /// The store's documentation says that it can lose acknowledged writes in it.
        may_lose_writes: bool,
    },
    Crashed {
        client: u32,
    },
    /// The last look at the store, long after the last call, and whatever was held or awaited.
    Audited {
        left: Vec<String>,
    },
}

/// One rule of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Rule {
    Lock {
        key: String,
        shared: bool,
    },
    Semaphore {
        key: String,
        limit: u64,
        weight: u64,
    },
    Rate(Rate),
    Period {
        key: String,
        span: Time,
    },
    Ticket {
        line: String,
        ticket: String,
    },
}

/// A rate limit of one window. Every call gives a key the same window, and a cost within its burst.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Rate {
    pub key: String,
    pub algorithm: Algorithm,
    pub limit: u64,
    pub span: Time,
    pub cost: u64,
}

/// How a window is metered.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Algorithm {
    Fixed,
    Sliding,
    Paced { burst: u64 },
}

/// How a permit ends.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum How {
    Success,
    Failure,
    Retry,
    Pause { max: Time },
}

/// What a ticket's failure means for later ones.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Mode {
    Lenient,
    Strict,
    Halt,
}
