//! All that a gate does in the background of one process: its thread, its steps and its renewals.

mod cleanup;
mod controls;
mod driver;
mod exchange;
mod executor;
mod finish;
mod history;
mod holding;
mod issue;
mod keeper;
mod lines;
mod observing;
mod plan_changes;
mod prefetch;
mod queues;
mod scope;
mod side_steps;
mod stockroom;
mod traffic;

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use compact_str::format_compact;

pub(crate) use controls::CONTROLS_PER_STEP;
pub(crate) use driver::OnWait;
pub(crate) use holding::Holding;
pub(crate) use plan_changes::PlanChanges;
pub(crate) use scope::Scope;

use crate::base::fork::Origin;
use crate::base::{Clock, Fault, Micros, Mutex, StoreError, Text};
use crate::guard::{KeptRates, NamedLimits};
use crate::store::{Attachment, MOST_FILES_AHEAD, Store, Wakes};
use crate::telemetry::Repeats;

const INHERITED: &str = "this call belongs to the process that forked this one";
const UNSHARED: &str = "a memory store cannot be shared with a forked process; \
                        make the gate after the fork, or use SQLite, Redis or PostgreSQL";

pub(crate) type Answered<T> = Result<T, StoreError>;

pub(crate) struct Engine {
    id: Text,
    ids_given: AtomicU64,
    /// `host:pid`, for labels.
    pub process: Text,
    pub origin: Origin,
    pub store: Box<dyn Store>,
    store_timeout: Micros,
    /// How far the store's clock was ahead of ours at the latest reply.
    store_lead: AtomicI64,
    pub executor: executor::Executor,
    queues: queues::Queues,
    cleanup: cleanup::Cleanup,
    keeper: keeper::Keeper,
    lines: lines::Lines,
    controls: controls::KnownControls,
    stockroom: Mutex<stockroom::Stockroom>,
    wakes: Arc<Wakes>,
    warnings: Repeats,
    pub named_limits: NamedLimits,
    pub kept_rates: KeptRates,
    /// Its stand-in, in a forked child.
    child: OnceLock<Option<Arc<Engine>>>,
}

impl Engine {
    /// The id is random unless one is given.
    pub fn attachment(id: Option<u64>, clock: Clock) -> Attachment {
        let random = || getrandom::u64().expect("the system has no source of random numbers");
        Attachment {
            gate: format_compact!("{:015x}", id.unwrap_or_else(random) >> 4),
            wakes: Arc::default(),
            clock,
        }
    }

    pub fn new(to: Attachment, store: Box<dyn Store>, store_timeout: Micros) -> Arc<Engine> {
        let host = gethostname::gethostname();
        Arc::new(Engine {
            id: to.gate,
            ids_given: 0.into(),
            process: format_compact!("{}:{}", host.display(), std::process::id()),
            origin: Origin::here(),
            executor: executor::Executor::new(to.clock, store.is_immediate()),
            store,
            store_timeout,
            store_lead: 0.into(),
            queues: queues::Queues::default(),
            cleanup: cleanup::Cleanup::new(),
            keeper: Default::default(),
            lines: Default::default(),
            controls: Default::default(),
            stockroom: Mutex::default(),
            wakes: to.wakes,
            warnings: Repeats::default(),
            named_limits: NamedLimits::default(),
            kept_rates: KeptRates::default(),
            child: OnceLock::new(),
        })
    }

    fn for_child(&self) -> Option<Arc<Engine>> {
        let attachment = Engine::attachment(None, Clock::System);
        let store = self.store.for_child(attachment.clone())?;
        Some(Engine::new(attachment, store, self.store_timeout))
    }

    /// It must succeed before any task is started.
    fn prepare(&self) -> Answered<()> {
        match (self.origin.is_here(), self.store.is_immediate()) {
            (true, _) => self.executor.prepare(),
            (false, true) => Err(StoreError::new(Fault::Unusable, UNSHARED)),
            (false, false) => Err(StoreError::new(Fault::Unusable, INHERITED)),
        }
    }

    /// Has the store open its files while the gate's thread starts. The first step reports any error.
    pub fn start_ahead(&self) {
        if executor::check_descriptors(executor::DESCRIPTORS + MOST_FILES_AHEAD).is_ok() {
            self.store.open_ahead();
        }
        let _ = self.prepare();
    }

    /// Unique among all gates. Within one gate, later ids sort later.
    pub fn new_id(&self) -> Text {
        let serial = self.ids_given.fetch_add(1, Relaxed);
        format_compact!("{}{serial:09x}", self.id)
    }

    /// The best guess at the store's time, for choosing buckets.
    pub fn store_time(&self) -> Micros {
        self.executor.clock.wall() + self.store_lead.load(Relaxed)
    }

    /// When a step that starts now must give up, leaving time for its error to reach the caller.
    pub fn step_deadline(&self) -> Micros {
        self.deadline_from(self.executor.now())
    }

    fn deadline_from(&self, start: Micros) -> Micros {
        start + self.store_timeout - self.store_timeout / 20
    }
}
