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

use std::convert::identity;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use pollster::block_on;

use crate::base::{InvalidInput, LeaseLost, ManualClock, RuleKind, StoreError};
use crate::gate::Admission;
use crate::guard::{Guard, Override, RateLimit, Rule, Semaphore, Suspension};
use crate::token::{Paused, Ticket};
use crate::verdict::status::{Control, Due, HistoryEntry, Line, Status};
use crate::verdict::{Error, Finish, Objection, Outcome, Verdict, Window};

/// Defines methods that call the same methods of the async twin in `$field`, then `$finish`.
macro_rules! twins {
    ($how:literal $twin:ident at $field:tt, $finish:path:
     $(fn $name:ident($self:ident: $receiver:ty $(, $argument:ident: $type:ty)*) -> $output:ty;)*
    ) => {$(
        #[doc = concat!($how, " [`crate::", stringify!($twin), "::", stringify!($name), "`].")]
        pub fn $name($self: $receiver $(, $argument: $type)*) -> $output {
            $finish($self.$field.$name($($argument),*))
        }
    )*};
}

/// A blocking [`crate::Gate`]. For other settings or a policy's gate, convert that one with `from`.
#[derive(Debug, Clone)]
pub struct Gate(super::Gate);

impl From<super::Gate> for Gate {
    fn from(gate: super::Gate) -> Gate {
        Gate(gate)
    }
}

impl From<Gate> for super::Gate {
    fn from(gate: Gate) -> super::Gate {
        gate.0
    }
}

impl Gate {
    /// Blocks on [`crate::Gate::open`].
    pub fn open(url: &str) -> Result<Gate, Error> {
        block_on(super::Gate::open(url)).map(Gate)
    }

    /// See [`crate::Gate::memory`].
    pub fn memory() -> Gate {
        Gate(super::Gate::memory())
    }

    /// See [`crate::Gate::memory_with_clock`].
    pub fn memory_with_clock(clock: &ManualClock) -> Gate {
        Gate(super::Gate::memory_with_clock(clock))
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

    /// Blocks on [`crate::Gate::due`].
    pub fn due<I: ?Sized>(&self, guard: &Guard<I>, input: &I) -> Result<Option<Due>, Error> {
        block_on(self.0.due(guard, input))
    }

    twins! { "See" Gate at 0, identity:
        fn namespace(self: &Self) -> &str;
        fn register_rate_limit(self: &Self, name: &str, limit: RateLimit) -> Result<(), InvalidInput>;
        fn registered(self: &Self, kind: RuleKind, name: &str) -> Option<Rule>;
        fn register_semaphore(self: &Self, name: &str, semaphore: Semaphore)
            -> Result<(), InvalidInput>;
    }

    twins! { "Blocks on" Gate at 0, block_on:
        fn close(self: Self) -> Result<(), StoreError>;
        fn ping(self: &Self) -> Result<(), StoreError>;
        fn cool_down(self: &Self, key: &str, length: Duration) -> Result<(), Error>;
        fn snooze(self: &Self, ticket: &Ticket, delay: Duration) -> Result<bool, Error>;
        fn line(self: &Self, ticket: &Ticket) -> Result<Option<Line>, Error>;
        fn cancel(self: &Self, ticket: &Ticket) -> Result<bool, Error>;
        fn cancel_as_failed(self: &Self, ticket: &Ticket) -> Result<bool, Error>;
        fn cancel_paused(self: &Self, paused: &Paused) -> Result<bool, Error>;
        fn skip(self: &Self, ticket: &Ticket) -> Result<bool, Error>;
        fn status(self: &Self, prefix: &str) -> Result<Status, Error>;
        fn status_page(self: &Self, prefix: &str, cursor: Option<&str>, limit: usize)
            -> Result<Status, Error>;
        fn release(self: &Self, key: &str) -> Result<u64, Error>;
        fn force_release(self: &Self, key: &str) -> Result<u64, Error>;
        fn reset(self: &Self, rule: RuleKind, key: &str) -> Result<bool, Error>;
        fn clear_cool_down(self: &Self, key: &str) -> Result<bool, Error>;
        fn suspend(self: &Self, suspension: Suspension) -> Result<Control, Error>;
        fn unsuspend(self: &Self, key: &str) -> Result<bool, Error>;
        fn unsuspend_guard(self: &Self, name: &str) -> Result<bool, Error>;
        fn set_override(self: &Self, limit: Override) -> Result<Control, Error>;
        fn clear_override(self: &Self, key: &str) -> Result<bool, Error>;
        fn controls(self: &Self, prefix: &str) -> Result<Vec<Control>, Error>;
        fn drain(self: &Self, key: &str, wait: Duration) -> Result<bool, Error>;
        fn history(self: &Self, name: &str) -> Result<Vec<HistoryEntry>, Error>;
        fn histories(self: &Self) -> Result<Vec<HistoryEntry>, Error>;
        fn last_success(self: &Self, name: &str) -> Result<Option<SystemTime>, Error>;
    }
}

/// A blocking [`crate::Call`].
#[derive(Debug)]
#[must_use = "a call does nothing until it is run, acquired or checked"]
pub struct Call(super::Call);

impl Call {
    twins! { "See" Call at 0, Call:
        fn wait(self: Self, wait: Duration) -> Call;
        fn priority(self: Self, head_start: Duration) -> Call;
        fn fingerprint(self: Self, fingerprint: impl AsRef<[u8]>) -> Call;
        fn ticket(self: Self, ticket: &Ticket) -> Call;
        fn owner(self: Self, owner: &str) -> Call;
        fn label(self: Self, label: &str) -> Call;
        fn on_wait(self: Self, report: impl FnMut(&Objection) + Send + 'static) -> Call;
    }

    twins! { "Blocks on" Call at 0, block_on:
        fn check(self: Self) -> Result<Verdict, Error>;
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
pub struct Context(super::Context);

impl Context {
    /// See [`crate::Context::retry`].
    pub fn retry<E>(&self, error: E) -> E {
        self.0.retry(error)
    }

    twins! { "See" Context at 0, identity:
        fn fence(self: &Self) -> Option<u64>;
        fn fence_of(self: &Self, key: &str) -> Option<u64>;
        fn owner(self: &Self) -> &str;
        fn bucket(self: &Self) -> Option<&str>;
        fn windows(self: &Self) -> Vec<Window>;
        fn would_refuse(self: &Self) -> Option<&Objection>;
        fn set_exit_code(self: &Self, code: i32) -> ();
        fn set_note(self: &Self, note: &str) -> Result<(), InvalidInput>;
        fn set_result(self: &Self, result: impl AsRef<[u8]>) -> ();
        fn is_degraded(self: &Self) -> bool;
        fn is_lost(self: &Self) -> bool;
        fn is_lost_to_outage(self: &Self) -> bool;
        fn time_left(self: &Self) -> Option<Duration>;
    }

    twins! { "Blocks on" Context at 0, block_on:
        fn lost(self: &Self) -> LeaseLost;
        fn settle(self: &Self, key: &str, actual: u64) -> Result<(), Error>;
    }
}

/// A blocking [`crate::Permit`]. It has a [`Context`]'s methods.
#[derive(Debug)]
#[must_use = "dropping a permit frees it at once"]
pub struct Permit {
    permit: super::Permit,
    context: Context,
}

impl Permit {
    /// See [`crate::Permit::context`].
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    twins! { "See" Permit at permit, identity:
        fn succeed_in_background(self: Self) -> ();
        fn fail_in_background(self: Self) -> ();
    }

    twins! { "Blocks on" Permit at permit, block_on:
        fn succeed(self: Self) -> Finish;
        fn fail(self: Self) -> Finish;
        fn retry(self: Self) -> Finish;
        fn pause(self: Self, max: Duration) -> Result<Paused, Error>;
    }
}

impl Deref for Permit {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
