//! Answers "may this work run now?", for a thread, a cron job or a fleet.
//!
//! A [`Guard`] declares rules: [locks](Lock), [semaphores](Semaphore), [rate limits](RateLimit), a
//! [once-per-period](Period) and [strict ordering](OrderedLock). A [`Gate`] checks them all against
//! a store in one atomic step, and hands out a [`Permit`]. A call that is not admitted takes
//! nothing. A [`Throttle`] bounds one process, and needs no store at all.
//!
//! ```
//! use tollgate::{Every, Gate, Guard, Lock, Outcome, Period, Reason};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let gate = Gate::memory();
//! let bill = Guard::builder("bill")
//!     .with_lock(Lock::new(), |account: &u64| format!("account:{account}"))
//!     .with_period(Period::new(Every::Year), |account| format!("bill:{account}"))
//!     .build()?;
//!
//! let send = |_| async { Ok::<_, std::io::Error>("sent") };
//! assert!(matches!(gate.call(&bill, &7).run(send).await?, Outcome::Done(_)));
//!
//! let Outcome::Skipped(why) = gate.call(&bill, &7).run(send).await? else { panic!() };
//! assert_eq!(why.reason(), Reason::PeriodDone);
//! # Ok(())
//! # }
//! ```
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `policy` (default) | `Policy`, which reads guards from a TOML file |
//! | `sqlite`, `redis`, `postgres` | that store, for [`Gate::open`] |
//!
//! Only what is documented here is supported. Hidden items may change in any release.

// What is `doc(hidden)` serves the command, which depends on this exact version.

pub mod blocking;
mod calendar;
mod call;
mod clock;
mod detached;
#[cfg(doctest)]
mod doctests;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod gate;
mod guard;
mod limits;
#[doc(hidden)]
pub mod parse;
mod paused;
mod permit;
#[cfg(feature = "policy")]
mod policy;
#[cfg(feature = "postgres")]
pub mod postgres;
mod protocol;
mod rules;
mod short_cut;
#[cfg(test)]
mod simulation;
pub mod status;
mod store;
#[cfg(test)]
mod suite;
mod telemetry;
mod throttle;
mod ticket;
mod token;
mod verdict;

pub use calendar::Every;
pub use call::Call;
pub use clock::ManualClock;
#[doc(hidden)]
pub use detached::{DetachedPermit, PermitToken};
pub use error::{Error, InvalidInput, LeaseLost, StoreError};
pub use gate::{Gate, GateBuilder};
pub use guard::{
    Algorithm, Guard, GuardBuilder, Lock, NamedRateLimit, OnLost, OnStoreError, OrderedLock,
    Period, RateLimit, Rule, RuleKind, Semaphore,
};
pub use paused::Paused;
pub use permit::{Context, Permit};
#[cfg(feature = "policy")]
pub use policy::{Inputs, Policy};
pub use throttle::{BudgetExceeded, CapacityExceeded, Slot, Throttle, Throttled};
pub use ticket::Ticket;
pub use verdict::{Admission, Done, Finish, Objection, Outcome, Reason, Verdict, Window};
