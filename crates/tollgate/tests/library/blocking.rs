//! Controls, histories and named semaphores through the blocking gate.

use std::time::{Duration, UNIX_EPOCH};

use tollgate::blocking::{Gate, Permit};
use tollgate::{
    Every, Guard, Lock, ManualClock, Override, RateLimit, Reason, Semaphore, Suspension,
};

const HOUR: Duration = Duration::from_secs(3_600);

fn gate_and_clock() -> (Gate, ManualClock) {
    let clock = ManualClock::new(UNIX_EPOCH);
    (Gate::memory_with_clock(&clock), clock)
}

#[track_caller]
fn admitted(gate: &Gate, guard: &Guard) -> Permit {
    gate.call(guard, &()).acquire().unwrap().permit().unwrap()
}

#[track_caller]
fn assert_refused(gate: &Gate, guard: &Guard, reason: Reason) {
    let error = gate.call(guard, &()).acquire().unwrap_err();
    assert_eq!(error.objection().unwrap().reason(), reason);
}

#[test]
fn a_drain_says_whether_the_key_has_a_lease_left() {
    let (gate, _clock) = gate_and_clock();
    let guard = Guard::builder("g").with_lock(Lock::new(), |_| "k");
    let permit = admitted(&gate, &guard.build().unwrap());
    gate.suspend(Suspension::key("k")).unwrap();
    assert!(!gate.drain("k", Duration::ZERO).unwrap());
    assert!(permit.succeed().is_recorded());
    assert!(gate.drain("k", Duration::ZERO).unwrap());
}

#[test]
fn clearing_an_override_restores_the_callers_limit() {
    let (gate, _clock) = gate_and_clock();
    let guard = Guard::builder("g").with_semaphore(Semaphore::new(1), |_| "k");
    let guard = guard.build().unwrap();
    gate.set_override(Override::semaphore("k", 0)).unwrap();
    assert_refused(&gate, &guard, Reason::SemaphoreFull);

    assert!(gate.clear_override("k").unwrap());
    assert!(!gate.clear_override("k").unwrap());
    drop(admitted(&gate, &guard));
}

#[test]
fn clearing_a_cool_down_ends_it_and_keeps_the_usage() {
    let (gate, _clock) = gate_and_clock();
    let guard = Guard::builder("g").with_rate_limit(RateLimit::new(2, Every::Day), |_| "k");
    let guard = guard.build().unwrap();
    drop(admitted(&gate, &guard));
    gate.cool_down("k", HOUR).unwrap();
    assert_refused(&gate, &guard, Reason::RateLimited);

    assert!(gate.clear_cool_down("k").unwrap());
    assert!(!gate.clear_cool_down("k").unwrap());
    drop(admitted(&gate, &guard));
    assert_refused(&gate, &guard, Reason::RateLimited);
}

#[test]
fn the_last_success_outlasts_a_later_failure() {
    let (gate, clock) = gate_and_clock();
    let guard = Guard::builder("g").with_lock(Lock::new(), |_| "k");
    let guard = guard.history(1).build().unwrap();
    assert_eq!(gate.last_success("g").unwrap(), None);

    clock.advance(HOUR);
    assert!(admitted(&gate, &guard).succeed().is_recorded());
    clock.advance(HOUR);
    assert!(admitted(&gate, &guard).fail().is_recorded());
    assert_eq!(gate.last_success("g").unwrap(), Some(UNIX_EPOCH + HOUR));
}

#[test]
fn a_named_semaphore_has_the_limit_that_was_registered_last() {
    let (gate, _clock) = gate_and_clock();
    let guard = Guard::builder("g").with_named_semaphore("cpu");
    let guard = guard.build().unwrap();
    gate.register_semaphore("cpu", Semaphore::new(1)).unwrap();
    let _first = admitted(&gate, &guard);
    assert_refused(&gate, &guard, Reason::SemaphoreFull);

    gate.register_semaphore("cpu", Semaphore::new(2)).unwrap();
    let _second = admitted(&gate, &guard);
    assert_refused(&gate, &guard, Reason::SemaphoreFull);
}
