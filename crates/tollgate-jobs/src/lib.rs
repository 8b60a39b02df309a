//! What a tollgate verdict means for a queued job, on any engine.
//!
//! Applications use `tollgate-apalis` or `tollgate-sidekiq`, which re-export what they need from
//! here. To guard the jobs of another engine, start at [`engine`].
//!
//! | Verdict or result | The job | Its ticket |
//! |---|---|---|
//! | refused, store error | is snoozed, and spends no attempt | keeps its turn |
//! | refused by a suspension or an override | is snoozed for as long as that lasts | keeps its turn |
//! | skipped | is acknowledged, with the reason | has ended |
//! | rejected, bad input, out of snoozes | goes to the dead set | fails |
//! | the handler succeeds | is acknowledged | ends |
//! | the handler fails, with attempts left | is retried by the engine | keeps its turn |
//! | the handler fails for the last time | goes to the dead set | fails |

mod admit;
mod backlog;
mod deliver;
pub mod engine;
mod enqueue;
mod envelope;
mod held;
mod policy;
mod run;
mod trust;
mod turn;

pub use enqueue::EnqueueError;
pub use policy::JobPolicy;
pub use run::{PauseError, Run};
