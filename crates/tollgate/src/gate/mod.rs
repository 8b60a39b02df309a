//! The types that users hold: the gate, its calls and their permits.

pub mod blocking;
mod builder;
mod call;
mod context;
mod controls;
mod detached;
mod drain;
mod exact;
mod history;
mod operator;
mod permit;
mod reading;
mod short_cut;
mod survey;
mod tickets;
mod wait_handle;

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use builder::GateBuilder;
pub use call::{Admission, Call};
pub use context::Context;
pub use detached::{DetachedPermit, PermitToken};
pub use permit::Permit;
pub use survey::Entry;
pub use wait_handle::WaitHandle;

use crate::base::{
    Clock, Fault, InvalidInput, ManualClock, RuleKind, StoreError, TokioTime, debug_fields, limits,
};
use crate::engine::{Answered, Scope};
use crate::guard::{Guard, RateLimit, Rule, Semaphore};
use crate::protocol::{Answer, Reply, Step};
use crate::token::Paused;
use crate::verdict::Error;
use short_cut::RateCall;

/// Judges calls against one store and namespace.
///
/// Open one and clone it, which is cheap. It does its I/O on a thread of its own, so its futures
/// work on any runtime. [`blocking::Gate`](crate::blocking::Gate) serves programs that have none.
///
/// After a fork, the child's copy is a gate of its own, with its own thread and connections. The
/// permits that were out stay the parent's. A memory gate gives the child a store error.
#[derive(Clone)]
pub struct Gate {
    pub(crate) scope: Arc<Scope>,
}

impl Gate {
    /// Opens the store at `url` with the default settings, and checks that it answers.
    ///
    /// See [`Gate::builder`] for the URLs. Cancelling costs nothing.
    pub async fn open(url: &str) -> Result<Gate, Error> {
        Gate::builder(url).open().await
    }

    /// Starts a gate on the store at `url`.
    ///
    /// | URL | Cargo feature |
    /// |---|---|
    /// | `memory:` | none |
    /// | `sqlite:PATH` | `sqlite` |
    /// | `redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]` | `redis` |
    /// | `redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT,…/SERVICE[/DB]` | `redis` |
    /// | `redis[s]+cluster://[USER:PASSWORD@]HOST:PORT,…` | `redis` |
    /// | `valkey` for `redis` in any of those, or `unix:///PATH[?db=DB]` | `redis` |
    /// | `postgres[ql]://[USER:PASSWORD@]HOST[:PORT],…/DATABASE` | `postgres` |
    pub fn builder(url: impl Into<String>) -> GateBuilder {
        GateBuilder::new(url.into())
    }

    /// A gate whose state lives in this process, and is shared by its clones alone.
    pub fn memory() -> Gate {
        GateBuilder::memory(Clock::System)
    }

    /// As [`Gate::memory`], on a clock that a test moves.
    pub fn memory_with_clock(clock: &ManualClock) -> Gate {
        GateBuilder::memory(Clock::Manual(clock.clone()))
    }

    /// As [`Gate::memory`], on the time of the current tokio runtime, which it takes to be `now`.
    ///
    /// It is for `#[tokio::test(start_paused = true)]`: waits and renewals are tasks of that
    /// runtime, so its time skips ahead to them. It panics outside a runtime, as `tokio::spawn` does.
    pub fn memory_on_tokio_time(now: SystemTime) -> Gate {
        GateBuilder::memory(Clock::Hosted(Arc::new(TokioTime::new(now))))
    }

    /// A handle on the namespace `<namespace>/<name>`, such as one for each tenant.
    ///
    /// It shares this gate's connection and named limits, but no key. In `name`, all but ASCII
    /// letters, digits and `-_.@` is percent-encoded, and the whole may be 1,024 bytes long.
    pub fn scoped(&self, name: &str) -> Result<Gate, InvalidInput> {
        limits::check_key("a scope's name", name)?;
        let mut namespace = self.scope.namespace.clone();
        namespace.push('/');
        for byte in name.bytes() {
            if byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte) {
                namespace.push(char::from(byte));
            } else {
                // Writing to a string cannot fail.
                let _ = write!(namespace, "%{byte:02X}");
            }
        }
        limits::check_key("a scoped namespace", &namespace)?;
        let scope = Scope::new(self.scope.engine.clone(), namespace).into();
        Ok(Gate { scope })
    }

    /// The namespace that this handle's keys are in.
    pub fn namespace(&self) -> &str {
        &self.scope.namespace
    }

    /// Registers a rate limit for guards to name. Registering a name again changes it for later
    /// calls, and keeps what has been used.
    pub fn register_rate_limit(&self, name: &str, limit: RateLimit) -> Result<(), InvalidInput> {
        self.scope.named_limits.register(name, limit.into())
    }

    /// Registers a semaphore for guards to name. Registering a name again changes it for later
    /// calls, and evicts nobody.
    pub fn register_semaphore(&self, name: &str, semaphore: Semaphore) -> Result<(), InvalidInput> {
        self.scope.named_limits.register(name, semaphore.into())
    }

    /// The rate limit or the semaphore that is registered under `name`, if there is one.
    pub fn registered(&self, kind: RuleKind, name: &str) -> Option<Rule> {
        self.scope.named_limits.get(kind, name)
    }

    /// Prepares a call of `guard`. Nothing is sent until it is run, acquired or checked.
    #[inline]
    pub fn call<I: ?Sized>(&self, guard: &Guard<I>, input: &I) -> Call {
        match RateCall::of(guard, input, self) {
            Some(call) => Call::of_rate(call),
            None => Call::new(self, guard.plan(input, &self.scope.named_limits)),
        }
    }

    /// Prepares a call that takes up a paused run: its locks and slots again, and nothing else.
    ///
    /// If it is refused, or ends as a retry, the run stays paused.
    pub fn resume(&self, paused: &Paused) -> Call {
        Call::new(self, Ok(*paused.0.clone()))
    }

    /// Refuses every call that names the rate key for `length`, as after an upstream 429.
    ///
    /// It never shortens a cool-down. If cancelled, it still takes effect.
    pub async fn cool_down(&self, key: &str, length: Duration) -> Result<(), Error> {
        limits::check_key("a key", key)?;
        let length = limits::check_delay("a cool-down", length)?;
        let key = key.into();
        self.ask(Step::CoolDown { key, length }).await?;
        Ok(())
    }

    /// Ends the key's cool-down and keeps its usage. Says whether it was cooling down.
    ///
    /// If cancelled, it still takes effect.
    pub async fn clear_cool_down(&self, key: &str) -> Result<bool, Error> {
        limits::check_key("a key", key)?;
        let (receipt, key) = (self.scope.here().new_id(), key.into());
        Ok(self.ask(Step::EndCoolDown { receipt, key }).await?.answer == Answer::Found(true))
    }

    /// Checks that the store answers. Cancelling costs nothing.
    pub async fn ping(&self) -> Result<(), StoreError> {
        self.ask(Step::Ping).await.map(drop)
    }

    /// Waits until the store has heard of every dropped permit and abandoned call, for at most the
    /// store timeout. Call it before the process exits, or their leases last until their ttl.
    ///
    /// Permits that are still held, and other clones, go on working. Cancelling costs nothing.
    pub async fn close(self) -> Result<(), StoreError> {
        let scope = self.scope.here();
        if !scope.origin.is_here() {
            return Ok(());
        }
        let executor = &scope.executor;
        let flushed = executor.before(scope.step_deadline(), executor.flushed());
        flushed.await.ok_or_else(|| {
            let message = "the store has not confirmed every release; the rest end at their ttl";
            StoreError::new(Fault::InDoubt, message)
        })
    }

    fn ask(&self, step: Step) -> impl Future<Output = Answered<Reply>> + use<> {
        self.scope.here().ask(step)
    }
}

debug_fields! { Gate, |it| store = it.scope.store.describe(), namespace = it.scope.namespace }
