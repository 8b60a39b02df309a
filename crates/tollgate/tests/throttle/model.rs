//! Runs the throttle's own source on shuttle's locks and atomics, in every order of its threads.

#[path = "../../src/throttle/budgets.rs"]
mod budgets;
#[path = "../../src/throttle/slot.rs"]
mod slot;

mod sync {
    pub(super) use shuttle::sync::MutexGuard;
    pub(super) use shuttle::sync::atomic::AtomicUsize;

    /// Shuttle's lock, with parking_lot's signatures.
    pub(super) struct Mutex<T>(shuttle::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(super) fn new(value: T) -> Self {
            Self(shuttle::sync::Mutex::new(value))
        }

        pub(super) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }
}

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shuttle::sync::atomic::AtomicI64;
use shuttle::{check_dfs, thread};

use slot::Slot;
use sync::AtomicUsize;

/// One shard, since with more the random seed would keep shuttle from replaying an order.
type Budgets = budgets::Budgets<1>;

/// Runs `task(0)` and `task(1)` on two threads.
fn race<T: Send + 'static>(task: impl Fn(usize) -> T + Send + Sync + 'static) -> [T; 2] {
    let task = Arc::new(task);
    let other = thread::spawn({
        let task = Arc::clone(&task);
        move || task(1)
    });
    [task(0), other.join().unwrap()]
}

fn in_every_order(test: fn()) {
    check_dfs(test, None);
}

fn counter() -> &'static AtomicUsize {
    Box::leak(Box::default())
}

fn budgets_spent_in(minute: i64) -> Arc<Budgets> {
    let budgets = Budgets::new();
    budgets.charge("a", 1, || minute).unwrap();
    Arc::new(budgets)
}

#[test]
fn racers_take_exactly_the_limit() {
    in_every_order(|| {
        let in_flight = counter();
        let slots = race(move |_| [Slot::take(in_flight, 3), Slot::take(in_flight, 3)]);
        assert_eq!(slots.iter().flatten().flatten().count(), 3);
        drop((slots, Slot::UNCOUNTED));
        assert_eq!(in_flight.load(SeqCst), 0);
    });
}

#[test]
fn a_refused_caller_never_crowds_out_another() {
    in_every_order(|| {
        let in_flight = counter();
        let admitted = race(move |limit| Slot::take(in_flight, limit).is_some());
        assert_eq!(admitted, [false, true]);
    });
}

#[test]
fn racers_into_a_new_minute_refill_the_budget_once() {
    in_every_order(|| {
        let budgets = budgets_spent_in(0);
        let verdicts = race(move |_| budgets.charge("a", 1, || 1));
        let refusals = verdicts.into_iter().filter_map(Result::err);
        assert_eq!(Vec::from_iter(refusals.map(|spent| spent.minute)), [1]);
    });
}

#[test]
fn a_straggler_from_the_last_minute_loses_no_charge_of_the_new_one() {
    in_every_order(|| {
        let budgets = budgets_spent_in(0);
        let shared = Arc::clone(&budgets);
        let passed = race(move |minute| shared.charge("a", 1, || minute as i64).is_ok());
        // A straggler that comes second is charged to the new minute, so either may win.
        assert_ne!(passed[0], passed[1]);
        assert_eq!(budgets.charged_to("a", 1), 1);
    });
}

#[test]
fn a_thread_that_sleeps_for_minutes_on_its_clock_reading_refills_nothing() {
    in_every_order(|| {
        let budgets = budgets_spent_in(0);
        let clock = AtomicI64::new(0);
        let passed = race(move |thread| {
            if thread == 0 {
                clock.store(5, SeqCst);
            }
            budgets.charge("a", 1, || clock.load(SeqCst)).is_ok()
        });
        assert_eq!(passed.iter().filter(|&&passed| passed).count(), 1);
    });
}
