//! The gate for programs that have no async runtime.
//!
//! Each method blocks on its async twin, where its meaning is documented. Leases are renewed on
//! the gate's own thread, so the work may block for as long as it likes.
//!
//! ```
//! use tollgate::{Guard, Lock, blocking::Gate};
//!
//! let gate = Gate::memory();
//! let backup = Guard::builder("backup").with_lock(Lock::new(), |_| "backup").build()?;
//! let outcome = gate.call(&backup, &()).run(|_| std::fs::metadata("."))?;
//! assert!(outcome.into_value().is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ops::Deref;
use std::time::Duration;

use pollster::block_on;

use crate::status::{Line, Status};
use crate::{
    Admission, Error, Finish, Guard, InvalidInput, LeaseLost, ManualClock, Objection, Outcome,
    Paused, RateLimit, RuleKind, StoreError, Ticket, Verdict, Window,
};

/// Defines methods that block on the async methods of the same name.
macro_rules! blocking {
    ($twin:ident: $(fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $output:ty;)*) => {$(
        #[doc = concat!("Blocks on [`crate::", stringify!($twin), "::", stringify!($name), "`].")]
        pub fn $name(&self $(, $argument: $type)*) -> $output {
            block_on(self.0.$name($($argument),*))
        }
    )*};
}

/// Defines methods that call the plain methods of the same name.
macro_rules! plain {
    ($twin:ident: $(fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $output:ty;)*) => {$(
        #[doc = concat!("See [`crate::", stringify!($twin), "::", stringify!($name), "`].")]
        pub fn $name(&self $(, $argument: $type)*) -> $output {
            self.0.$name($($argument),*)
        }
    )*};
}

/// A blocking [`crate::Gate`]. For other settings or a policy's gate, convert that one with `from`.
#[derive(Debug, Clone)]
pub struct Gate(crate::Gate);

impl From<crate::Gate> for Gate {
    fn from(gate: crate::Gate) -> Gate {
        Gate(gate)
    }
}

impl From<Gate> for crate::Gate {
    fn from(gate: Gate) -> crate::Gate {
        gate.0
    }
}

impl Gate {
    /// Blocks on [`crate::Gate::open`].
    pub fn open(url: &str) -> Result<Gate, Error> {
        block_on(crate::Gate::open(url)).map(Gate)
    }

    /// See [`crate::Gate::memory`].
    pub fn memory() -> Gate {
        Gate(crate::Gate::memory())
    }

    /// See [`crate::Gate::memory_with_clock`].
    pub fn memory_with_clock(clock: &ManualClock) -> Gate {
        Gate(crate::Gate::memory_with_clock(clock))
    }

    /// See [`crate::Gate::scoped`].
    pub fn scoped(&self, name: &str) -> Result<Gate, InvalidInput> {
        self.0.scoped(name).map(Gate)
    }

    /// See [`crate::Gate::call`].
    pub fn call<I: ?Sized>(&self, guard: &Guard<I>, input: &I) -> Call {
        Call(self.0.call(guard, input))
    }

    /// See [`crate::Gate::resume`].
    pub fn resume(&self, paused: &Paused) -> Call {
        Call(self.0.resume(paused))
    }

    /// Blocks on [`crate::Gate::issue`].
    pub fn issue<I: ?Sized>(&self, guard: &Guard<I>, input: &I) -> Result<Ticket, Error> {
        block_on(self.0.issue(guard, input))
    }

    /// Blocks on [`crate::Gate::close`].
    pub fn close(self) -> Result<(), StoreError> {
        block_on(self.0.close())
    }

    plain! { Gate:
        fn namespace(&self) -> &str;
        fn register_rate_limit(&self, name: &str, limit: RateLimit) -> Result<(), InvalidInput>;
    }

    blocking! { Gate:
        fn ping(&self) -> Result<(), StoreError>;
        fn cool_down(&self, key: &str, length: Duration) -> Result<(), Error>;
        fn snooze(&self, ticket: &Ticket, delay: Duration) -> Result<bool, Error>;
        fn line(&self, ticket: &Ticket) -> Result<Option<Line>, Error>;
        fn cancel(&self, ticket: &Ticket) -> Result<bool, Error>;
        fn cancel_as_failed(&self, ticket: &Ticket) -> Result<bool, Error>;
        fn cancel_paused(&self, paused: &Paused) -> Result<bool, Error>;
        fn skip(&self, ticket: &Ticket) -> Result<bool, Error>;
        fn status(&self, prefix: &str) -> Result<Status, Error>;
        fn status_page(&self, prefix: &str, cursor: Option<&str>, limit: usize)
            -> Result<Status, Error>;
        fn release(&self, key: &str) -> Result<u64, Error>;
        fn force_release(&self, key: &str) -> Result<u64, Error>;
        fn reset(&self, rule: RuleKind, key: &str) -> Result<bool, Error>;
    }
}

/// A blocking [`crate::Call`].
#[derive(Debug)]
#[must_use = "a call does nothing until it is run, acquired or checked"]
pub struct Call(crate::Call);

impl Call {
    /// See [`crate::Call::wait`].
    pub fn wait(self, wait: Duration) -> Call {
        Call(self.0.wait(wait))
    }

    /// See [`crate::Call::ticket`].
    pub fn ticket(self, ticket: &Ticket) -> Call {
        Call(self.0.ticket(ticket))
    }

    /// See [`crate::Call::owner`].
    pub fn owner(self, owner: &str) -> Call {
        Call(self.0.owner(owner))
    }

    /// See [`crate::Call::on_wait`].
    pub fn on_wait(self, report: impl FnMut(&Objection) + Send + 'static) -> Call {
        Call(self.0.on_wait(report))
    }

    /// Blocks on [`crate::Call::check`].
    pub fn check(self) -> Result<Verdict, Error> {
        block_on(self.0.check())
    }

    /// Blocks on [`crate::Call::acquire`].
    pub fn acquire(self) -> Result<Admission<Permit>, Error> {
        Ok(match block_on(self.0.acquire())? {
            Admission::Admitted(permit) => Admission::Admitted(Permit {
                context: Context(permit.context()),
                permit,
            }),
            Admission::Skipped(objection) => Admission::Skipped(objection),
        })
    }

    /// As [`crate::Call::run`], except that blocking work cannot be stopped from outside.
    ///
    /// Long work should check [`Context::is_lost`]. A loss is reported with the work's result.
    pub fn run<T, E>(
        self,
        work: impl FnOnce(Context) -> Result<T, E>,
    ) -> Result<Outcome<T>, Error<E>> {
        // Work that is done within one poll is never dropped half way.
        block_on(self.0.run(|context| async { work(Context(context)) }))
    }
}

/// A blocking [`crate::Context`].
#[derive(Debug, Clone)]
pub struct Context(crate::Context);

impl Context {
    /// See [`crate::Context::retry`].
    pub fn retry<E>(&self, error: E) -> E {
        self.0.retry(error)
    }

    /// Blocks on [`crate::Context::lost`], which is for ever if the hold does not end early.
    pub fn lost(&self) -> LeaseLost {
        block_on(self.0.lost())
    }

    plain! { Context:
        fn fence(&self) -> Option<u64>;
        fn fence_of(&self, key: &str) -> Option<u64>;
        fn owner(&self) -> &str;
        fn bucket(&self) -> Option<&str>;
        fn windows(&self) -> Vec<Window>;
        fn is_degraded(&self) -> bool;
        fn is_lost(&self) -> bool;
        fn time_left(&self) -> Option<Duration>;
    }

    blocking! { Context:
        fn settle(&self, key: &str, actual: u64) -> Result<(), Error>;
    }
}

/// A blocking [`crate::Permit`]. It has a [`Context`]'s methods.
#[derive(Debug)]
#[must_use = "dropping a permit frees it at once"]
pub struct Permit {
    permit: crate::Permit,
    context: Context,
}

impl Permit {
    /// See [`crate::Permit::context`].
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// Blocks on [`crate::Permit::succeed`].
    pub fn succeed(self) -> Finish {
        block_on(self.permit.succeed())
    }

    /// Blocks on [`crate::Permit::fail`].
    pub fn fail(self) -> Finish {
        block_on(self.permit.fail())
    }

    /// Blocks on [`crate::Permit::retry`].
    pub fn retry(self) -> Finish {
        block_on(self.permit.retry())
    }

    /// Blocks on [`crate::Permit::pause`].
    pub fn pause(self, max: Duration) -> Result<Paused, Error> {
        block_on(self.permit.pause(max))
    }
}

impl Deref for Permit {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
