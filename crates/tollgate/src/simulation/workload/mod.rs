//! What clients do, in the simulation and in the chaos rounds alike: mixed guards through the
//! public API, with all that they see written down for the checker.
//!
//! The module that includes this one gives it the library, as `api`.

mod desk;
mod detached;
mod guards;
mod in_process;
mod lane;
mod requests;
mod steering;
mod work;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tollgate_checker::{Entry, Event, Id, Lease, Mode, PermitKind, Rule, Terms, Time};

use super::api::{self, Gate, Paused, Ticket};
pub use desk::Desk;
pub use lane::Lane;

pub const MILLISECOND: Time = 1_000;
pub const SECOND: Time = 1_000 * MILLISECOND;

pub const STORE_TIMEOUT: Time = 2 * SECOND;
pub const LONGEST_TTL: Time = 6 * SECOND;

pub const TERMS: Terms = Terms {
    store_timeout: STORE_TIMEOUT,
    // A lease lasts for its ttl, and a waiter that its gate has forgotten for 15 s.
    linger: 15 * SECOND + 2 * STORE_TIMEOUT,
    recovery: 5 * SECOND,
};

/// The lines that all clients share. Any other is lenient.
const LINES: [(&str, Mode); 3] = [
    ("lenient", Mode::Lenient),
    ("strict", Mode::Strict),
    ("halt", Mode::Halt),
];
const POISON_PILL_TIMEOUT: Time = 5 * SECOND;

/// A client's view of the world around its gate.
pub trait Host: Clone + Send + Sync + 'static {
    /// The true time, whatever the gate's own clock says.
    fn now(&self) -> Time;
    fn sleep(&self, length: Time) -> impl Future<Output = ()> + Send;
    /// Reaches the [`Desk`] even if the client is killed straight afterwards.
    fn send(&self, message: Message);
    fn errand(&self) -> Errand;
}

/// How hard the clients press on each other.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mix {
    /// How many locks there are, and how many semaphores.
    pub keys: u32,
    /// The longest rest between two of a lane's calls.
    pub rest: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Record(Entry),
    /// A write to the guarded resource.
    Write {
        call: Id,
        key: String,
        fence: u64,
    },
    Post(Job),
    Retire(Id),
}

/// Work that any client may be handed, any number of times, as by a job queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Job {
    Ticket {
        issue: Id,
        ticket: Ticket,
    },
    Resume {
        call: Id,
        paused: Paused,
        rules: Vec<Rule>,
        lease: Lease,
        head_start: Time,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Call any guard.
    Free,
    /// Use keys that nobody has used, where no other call's doubt can hide what a resend did.
    BreakNewGround,
    Issue {
        line: String,
    },
    /// Make a request of a latest.
    Request,
    Deliver(Job),
    /// Take a lock that nobody else wants, and do nothing but keep it.
    Hold {
        length: Time,
        kind: PermitKind,
    },
    /// Do an operator's rounds.
    Operate,
    /// Set a control for some seconds, and perhaps lift it early.
    Steer,
    /// The faults are over and every job is done: show that each key can be had, and stop.
    Close,
}

/// The last look at the store.
pub async fn audit(gate: &Gate) -> Event {
    let left = match gate.status("").await {
        Ok(status) => {
            let keys = status.keys.iter();
            let busy = keys.filter(|key| key.holder_count + key.waiter_count > 0);
            let observed = status.observed.iter().filter(|key| key.semaphore.is_some());
            let observed = observed.map(|key| format!("{key:?}"));
            busy.map(|key| format!("{key:?}")).chain(observed).collect()
        }
        Err(error) => vec![format!("status failed: {error}")],
    };
    Event::Audited { left }
}

pub fn duration(length: Time) -> Duration {
    Duration::from_micros(length as u64)
}

fn mode_of(line: &str) -> Mode {
    let found = LINES.iter().find(|(key, _)| *key == line);
    found.map_or(Mode::Lenient, |(_, mode)| *mode)
}
