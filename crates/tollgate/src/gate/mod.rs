//! The gate, which judges calls against a store.

pub(crate) mod admission;
mod builder;
mod executor;
pub(crate) mod keeper;
mod lines;
pub(crate) mod link;
mod operator;
mod tickets;

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use builder::GateBuilder;

use crate::error::Fault;
use crate::guard::{KeptRates, NamedLimits};
use crate::limits::{self, Micros, Text};
use crate::protocol::{Reply, Step};
use crate::short_cut::RateCall;
use crate::store::{Store, Wakes};
use crate::{Call, Error, Guard, InvalidInput, ManualClock, Paused, RateLimit, StoreError};

/// Judges calls against one store and namespace.
///
/// Open one and clone it, which is cheap. It does its I/O on a thread of its own, so its futures
/// work on any runtime. [`blocking::Gate`](crate::blocking::Gate) serves programs that have none.
#[derive(Clone)]
pub struct Gate {
    pub(crate) core: Arc<Core>,
    pub(crate) namespace: Text,
    scope: Arc<Scope>,
}

/// A gate behind a single count, for the short cut to hold.
pub(crate) struct Scope {
    pub core: Arc<Core>,
    pub namespace: Text,
    /// Shared by all of a gate's scopes. See [`Core::is_in_use`].
    user: Arc<()>,
}

impl Scope {
    pub fn gate(self: Arc<Self>) -> Gate {
        Gate {
            core: self.core.clone(),
            namespace: self.namespace.clone(),
            scope: self,
        }
    }
}

/// What a gate's clones, scopes and tasks share.
pub(crate) struct Core {
    id: Text,
    /// `host:pid`, for labels.
    process: Text,
    ids_given: AtomicU64,
    pub(crate) store: Box<dyn Store>,
    pub(crate) store_timeout: Micros,
    /// How far the store's clock was ahead of ours at the latest reply.
    store_lead: AtomicI64,
    pub(crate) executor: executor::Executor,
    keeper: keeper::Keeper,
    lines: lines::Lines,
    wakes: Arc<Wakes>,
    named_limits: NamedLimits,
    pub(crate) kept_rates: KeptRates,
    users: Weak<()>,
}

impl Core {
    /// Unique among all gates. Within one gate, later ids sort later.
    pub(crate) fn new_id(&self) -> Text {
        let serial = self.ids_given.fetch_add(1, Relaxed);
        compact_str::format_compact!("{}{serial:09x}", self.id)
    }

    /// Whether any handle is left, as opposed to tasks that are only cleaning up.
    fn is_in_use(&self) -> bool {
        self.users.strong_count() > 0
    }
}

impl Gate {
    fn on(core: Arc<Core>, namespace: Text, user: Arc<()>) -> Gate {
        let scope = Scope {
            core,
            namespace,
            user,
        };
        Arc::new(scope).gate()
    }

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
    /// | `postgres[ql]://[USER:PASSWORD@]HOST[:PORT],…/DATABASE` | `postgres` |
    pub fn builder(url: impl Into<String>) -> GateBuilder {
        GateBuilder::new(url.into())
    }

    /// A gate whose state lives in this process, and is shared by its clones alone.
    pub fn memory() -> Gate {
        GateBuilder::memory(crate::clock::Clock::System)
    }

    /// As [`Gate::memory`], on a clock that a test moves.
    pub fn memory_with_clock(clock: &ManualClock) -> Gate {
        GateBuilder::memory(crate::clock::Clock::Manual(clock.clone()))
    }

    /// A handle on the namespace `<namespace>/<name>`, such as one for each tenant.
    ///
    /// It shares this gate's connection and named limits, but no key. In `name`, all but ASCII
    /// letters, digits and `-_.@` is percent-encoded, and the whole may be 1,024 bytes long.
    pub fn scoped(&self, name: &str) -> Result<Gate, InvalidInput> {
        limits::check_key("a scope's name", name)?;
        let mut namespace = self.namespace.clone();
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
        Ok(Gate::on(
            self.core.clone(),
            namespace,
            self.scope.user.clone(),
        ))
    }

    /// The namespace that this handle's keys are in.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Registers a rate limit for guards to name. Registering a name again changes it for later
    /// calls, and keeps what has been used.
    pub fn register_rate_limit(&self, name: &str, limit: RateLimit) -> Result<(), InvalidInput> {
        self.core.named_limits.register(name, &limit)
    }

    /// Prepares a call of `guard`. Nothing is sent until it is run, acquired or checked.
    #[inline]
    pub fn call<I: ?Sized>(&self, guard: &Guard<I>, input: &I) -> Call {
        match RateCall::of(guard, input, &self.scope) {
            Some(call) => Call::of_rate(call),
            None => Call::new(self, guard.plan(input, &self.core.named_limits)),
        }
    }

    /// Prepares a call that takes up a paused run: its locks and slots again, and nothing else.
    ///
    /// If it is refused, or ends as a retry, the run stays paused.
    pub fn resume(&self, paused: &Paused) -> Call {
        Call::new(self, Ok(paused.plan(|_| true)))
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

    /// Checks that the store answers. Cancelling costs nothing.
    pub async fn ping(&self) -> Result<(), StoreError> {
        self.ask(Step::Ping).await.map(drop)
    }

    /// Waits until the store has heard of every dropped permit and abandoned call, for at most the
    /// store timeout. Call it before the process exits, or their leases last until their ttl.
    ///
    /// Permits that are still held, and other clones, go on working. Cancelling costs nothing.
    pub async fn close(self) -> Result<(), StoreError> {
        let executor = &self.core.executor;
        let flushed = executor.before(self.core.step_deadline(), executor.flushed());
        flushed.await.ok_or_else(|| {
            let message = "the store has not confirmed every release; the rest end at their ttl";
            StoreError::new(Fault::InDoubt, message)
        })
    }

    /// Sends one step from the gate's thread.
    pub(crate) async fn ask(&self, step: Step) -> Result<Reply, StoreError> {
        let gate = self.clone();
        let unflushed = self.core.executor.unflushed();
        let task = async move {
            let _unflushed = unflushed;
            gate.core.exchange(&gate.namespace, step).send().await
        };
        self.core.executor.run(task).await
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate")
            .field("store", &self.core.store.describe())
            .field("namespace", &self.namespace)
            .finish()
    }
}
