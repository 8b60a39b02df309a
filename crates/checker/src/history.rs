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
        lease: Lease,
        /// Its priority: it ranks among waiters as if it had come this much earlier.
        head_start: Time,
        kind: PermitKind,
        /// The call whose locks it enters again.
        parent: Option<Id>,
        /// The call whose pause it takes up.
        resumes: Option<Id>,
        /// It is made after the last fault, and waits long enough to be served.
        must_pass: bool,
    },
    /// The call was told that it stands in the line of this key.
    Waiting {
        call: Id,
        reason: String,
        key: String,
        is_first: bool,
    },
    /// Its admission got a store error.
    StoreFailed {
        call: Id,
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
    /// The call was skipped by a once, with this result. A run's result is its call's id.
    Replayed {
        call: Id,
        result: Option<Id>,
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
    Lost {
        call: Id,
        cause: Loss,
    },
    /// The holder of a detached permit makes a request about it. It makes one at a time.
    Asking {
        call: Id,
        ask: Ask,
    },
    /// The answer to the call's latest request. A store error is none.
    Answered {
        call: Id,
        answer: Answer,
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

    Requesting {
        issue: Id,
        key: String,
    },
    /// `issue` is a call's id if that was refused, and handed the request that it had issued.
    Requested {
        issue: Id,
        ticket: String,
    },
    /// The store has confirmed that a request is cancelled, and not as failed.
    Cancelled {
        ticket: String,
    },

    /// The store has confirmed an operator's release, which ends the renewal of a lock's holders.
    Released {
        key: String,
        asked_at: Time,
    },

    /// An operator sets a control or with none lifts the target's.
    Steering {
        order: Id,
        target: Target,
        control: Option<Control>,
    },
    /// The store has confirmed that order.
    Steered {
        order: Id,
    },

    /// From this entry's instant to `until`, a client made more calls than the store can serve.
    /// Those calls have keys of their own, and are not in the history.
    Flood {
        until: Time,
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

/// What a control acts on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// The calls that name this key, which it suspends.
    Key(String),
    /// The guard that every call is of, which it suspends.
    Guard,
    /// The limit of the semaphore or the rate on this key, which it lowers.
    Limit(String),
}

/// A suspension or a ceiling.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// It expires after this long.
    pub length: Time,
    /// For a [`Target::Limit`].
    pub ceiling: u64,
}

/// For how long a call may hold what it is granted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Lease {
    pub ttl: Time,
    /// If not, the hold ends one ttl after its admission.
    pub is_renewable: bool,
    pub max_hold: Option<Time>,
}

/// Which kind of permit a call asks for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum PermitKind {
    /// The gate renews it.
    #[default]
    InProcess,
    /// Its holder renews it, by a token.
    Detached,
    /// Detached, and with a request id by which its admission can be repeated.
    Repeatable,
}

/// Why a holder stopped counting on its lease.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// The gate said that it had run out.
    Expired,
    /// The gate said that it had been released, or that the store did not have it.
    Revoked,
    /// The gate said that it was past `max_hold`.
    MaxHold,
    /// The gate said that a newer request stops it.
    Superseded,
    /// The gate said nothing, but the holder of a detached permit had no renewal in time.
    Unrenewed,
}

/// A request about a detached permit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ask {
    /// Extend its leases.
    Renewal,
    /// Its admission again, under the same request id.
    Admission,
    /// Its ending, for the first time or again.
    Ending,
    /// Another kind of ending than the one that the store has confirmed.
    OtherEnding,
}

/// What the gate said to an [`Ask`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Answer {
    /// Renewed or admitted. Only an admission shows fences.
    Held {
        time_left: Option<Time>,
        fences: Vec<(String, u64)>,
    },
    Lost,
    /// Skipped, refused or rejected.
    Denied,
    Ended {
        was_lost: bool,
        /// The paused run, as text.
        paused: Option<String>,
    },
    AlreadyEnded,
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
    /// Every call gives a key the same `retain`.
    Once {
        key: String,
        retain: Time,
        fingerprint: Option<u8>,
    },
    /// A call with no ticket issues its own request.
    Latest {
        key: String,
        ticket: Option<String>,
        timing: Timing,
    },
}

/// When a latest's requests start and stop. It is the same for every request of a key.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Timing {
    pub debounce: Time,
    pub max_delay: Option<Time>,
    pub stop_older: bool,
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
