//! Answers "may this work run now?", for a thread, a cron job or a fleet.
//!
//! A [`Guard`] declares rules: [locks](Lock), [semaphores](Semaphore), [rate limits](RateLimit),
//! [once per period](Period), [once for a key](Once), [strict ordering](OrderedLock) and
//! [latest wins](Latest). A [`Gate`] checks them all against a store in one atomic step, and hands
//! out a [`Permit`]. A call that is not admitted takes nothing.
//! A [`Throttle`] bounds one process, and needs no store at all.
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

// What is `doc(hidden)` serves the command and the bridge, which are built with this exact version.

// docs/architecture.md gives the order of these layers, and a test checks it.
mod admission;
mod base;
mod engine;
mod gate;
mod guard;
#[cfg(feature = "policy")]
mod policy;
mod protocol;
mod rules;
mod store;
mod telemetry;
mod throttle;
mod token;
mod verdict;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod suite;
mod testing;

#[doc(hidden)]
pub use base::parse;
pub use base::{
    Algorithm, Every, InvalidInput, LeaseLost, ManualClock, OnLost, Reason, RuleKind, StoreError,
};
pub use gate::{Admission, Call, Context, Gate, GateBuilder, Permit, blocking};
#[doc(hidden)]
pub use gate::{DetachedPermit, PermitToken, WaitHandle};
pub use guard::{
    Guard, GuardBuilder, Latest, Lock, NamedRateLimit, NamedSemaphore, OnStoreError, Once,
    OrderedLock, Override, Period, RateLimit, Rule, Semaphore, Suspension,
};
#[cfg(feature = "policy")]
pub use policy::{Inputs, Policy, PolicySearch};
#[cfg(fuzzing)]
pub use testing::fuzzing;
pub use throttle::{BudgetExceeded, CapacityExceeded, Slot, Throttle, Throttled};
pub use token::{Paused, Ticket};
pub use verdict::{Done, Error, Finish, Objection, Outcome, Verdict, Window, status};

/// For the command's `status` and the dashboard.
#[doc(hidden)]
pub mod operating {
    pub use crate::gate::Entry;
    pub use crate::guard::BucketSpan;
    #[cfg(feature = "policy")]
    pub use crate::policy::RuleOutline;
    pub use crate::protocol::control::Target;
    pub use crate::verdict::status::Versioned;
}

/// Setting the PostgreSQL store up by hand.
#[cfg(feature = "postgres")]
pub mod postgres {
    pub use crate::store::postgres::setup_sql;
}
