//! The process-local throttle: a cap on work in flight, and a budget a minute for each actor.

mod budgets;
mod clock;
mod counter;
mod refusal;
mod slot;

/// The model check in `tests/throttle/model.rs` compiles `budgets` and `slot` against its own.
mod sync {
    pub(super) use std::sync::atomic::AtomicUsize;

    // It backs off under contention, which serves a hot key faster than the standard lock.
    pub(super) use parking_lot::{Mutex, MutexGuard};
}

use std::panic::RefUnwindSafe;
use std::sync::OnceLock;
use std::time::SystemTime;

use budgets::Budgets;
use counter::Counter;
pub use refusal::{BudgetExceeded, CapacityExceeded, Throttled};
pub use slot::Slot;

/// Enough that threads rarely meet, and that a growing table moves a small part of the actors.
const SHARDS: usize = 256;

/// Caps the work in flight in this process, and what each actor may start in a minute.
///
/// It needs no store or runtime, and it refuses rather than queues. Limits are arguments, so they
/// can change at any call. Keep it in a `static`, or share it in an [`Arc`](std::sync::Arc).
///
/// The bounds are per process: a fleet's ceiling is the limit times the number of processes.
///
/// ```
/// use tollgate::{Throttle, Throttled};
///
/// static FETCHES: Throttle = Throttle::new();
///
/// // At most 4 at once, and 20 a minute for this user.
/// let slot = FETCHES.admit(Some(4), "user:1", 20)?;
/// assert_eq!(FETCHES.in_flight(), 1);
/// drop(slot);
/// assert_eq!(FETCHES.in_flight(), 0);
/// # Ok::<(), Throttled>(())
/// ```
#[derive(Default)]
pub struct Throttle {
    counter: OnceLock<Counter>,
    budgets: OnceLock<Budgets<SHARDS>>,
}

impl Throttle {
    /// A throttle with nothing in flight and nothing charged.
    pub const fn new() -> Self {
        Self {
            counter: OnceLock::new(),
            budgets: OnceLock::new(),
        }
    }

    /// Takes a slot if fewer than `limit` are in flight.
    ///
    /// `None` disables the cap and takes no slot. `Some(0)` refuses everything.
    #[inline]
    pub fn try_slot(&self, limit: Option<usize>) -> Result<Slot, CapacityExceeded> {
        match limit {
            Some(limit) => self.counter.get_or_init(Counter::new).take(limit),
            None => Ok(Slot::UNCOUNTED),
        }
    }

    /// Runs `work` in a slot, which is freed when it returns or panics.
    pub fn with_capacity<T>(
        &self,
        limit: Option<usize>,
        work: impl FnOnce() -> T,
    ) -> Result<T, CapacityExceeded> {
        let _slot = self.try_slot(limit)?;
        Ok(work())
    }

    /// Awaits `work` in a slot, which is taken at the first poll. Refused work is never polled.
    ///
    /// Cancelling drops the work and frees the slot.
    pub async fn with_capacity_async<F: IntoFuture>(
        &self,
        limit: Option<usize>,
        work: F,
    ) -> Result<F::Output, CapacityExceeded> {
        let _slot = self.try_slot(limit)?;
        Ok(work.await)
    }

    /// How many slots are taken.
    pub fn in_flight(&self) -> usize {
        self.counter.get().map_or(0, Counter::in_flight)
    }

    /// Charges one to `actor`, unless it has used up `budget` in this Unix minute.
    ///
    /// A refusal is not counted, and a budget of 0 refuses everything. The clock may be a few
    /// milliseconds behind [`SystemTime::now`].
    #[must_use = "the work must not run when the charge is refused"]
    #[inline]
    pub fn charge(&self, actor: &str, budget: u64) -> bool {
        let budgets = self.budgets();
        budgets.charge(actor, budget, clock::coarse_minute).is_ok()
    }

    /// [`charge`](Self::charge) at a given instant.
    ///
    /// The throttle has one window for all actors. An instant from the minute just past is charged
    /// to it. A later minute, or a larger step back, starts a new window.
    #[must_use = "the work must not run when the charge is refused"]
    pub fn charge_at(&self, actor: &str, budget: u64, at: SystemTime) -> bool {
        let minute = clock::minute_of(at);
        self.budgets().charge(actor, budget, || minute).is_ok()
    }

    /// What `actor` has been charged in this minute.
    pub fn charged_to(&self, actor: &str) -> u64 {
        self.budgets().charged_to(actor, clock::coarse_minute())
    }

    /// What a charge at the instant `at` would find already charged to `actor`. It changes nothing.
    pub fn charged_to_at(&self, actor: &str, at: SystemTime) -> u64 {
        self.budgets().charged_to(actor, clock::minute_of(at))
    }

    /// Takes a slot and then charges `actor`, so that a full house never drains a budget.
    ///
    /// A refused call holds no slot and is charged nothing.
    pub fn admit(&self, limit: Option<usize>, actor: &str, budget: u64) -> Result<Slot, Throttled> {
        // The precise clock, or a retry at the quoted time could find the old minute.
        self.admit_by(limit, actor, budget, SystemTime::now)
    }

    /// [`admit`](Self::admit) at a given instant, read as by [`charge_at`](Self::charge_at).
    pub fn admit_at(
        &self,
        limit: Option<usize>,
        actor: &str,
        budget: u64,
        at: SystemTime,
    ) -> Result<Slot, Throttled> {
        self.admit_by(limit, actor, budget, || at)
    }

    fn admit_by(
        &self,
        limit: Option<usize>,
        actor: &str,
        budget: u64,
        now: impl Fn() -> SystemTime,
    ) -> Result<Slot, Throttled> {
        let slot = self.try_slot(limit)?;
        let minute = || clock::minute_of(now());
        match self.budgets().charge(actor, budget, minute) {
            Ok(()) => Ok(slot),
            Err(spent) => {
                let retry_after = (budget > 0).then(|| clock::until_end_of(spent.minute, now()));
                Err(BudgetExceeded {
                    budget,
                    retry_after,
                }
                .into())
            }
        }
    }

    #[inline]
    fn budgets(&self) -> &Budgets<SHARDS> {
        self.budgets.get_or_init(Budgets::new)
    }
}

/// No code of the caller runs under its locks, so a panic leaves it whole.
impl RefUnwindSafe for Throttle {}

// It shows no actor, since their names may be secrets such as API keys.
crate::base::debug_fields! { Throttle, |it| in_flight = it.in_flight() }
