//! What tollgate's language packages share: everything that is not a language's idiom.
//!
//! A *host* is the interpreter that a package runs in. It passes JSON in, and gets a [`HostAnswer`]
//! or a [`Failure`] back. What cannot be answered at once is an [`Operation`], which the host polls
//! on its own threads and waits for in its own way. So no Rust thread ever enters the interpreter.
//!
//! A host must not fork while another of its threads is inside the bridge. An interpreter's global
//! lock sees to that.

mod bell;
mod clock;
mod controls;
mod data;
mod ending;
pub mod events;
pub mod exit;
mod failure;
mod fate;
mod gate;
mod guard;
mod idempotency;
mod jobs;
mod nesting;
mod operation;
mod operator;
mod own_ticket;
mod per_process;
mod permit;
mod throttle;
pub mod tokens;
mod verdict;
pub mod web;

pub use bell::{Bell, thread_waker};
pub use clock::ManualClock;
pub use failure::{Failure, catching};
pub use gate::Gate;
pub use guard::Guard;
pub use idempotency::Idempotency;
pub use jobs::Jobs;
pub use operation::{HostAnswer, HostReply, Operation};
pub use permit::Permit;
pub use throttle::Throttle;
pub use tollgate::{Inputs, Slot};
pub use tollgate_http::adapter::Ending;
