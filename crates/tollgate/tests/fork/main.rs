//! A gate across a real `fork`, as under a server that forks its workers.

mod busy;
mod cases;
mod children;
mod inherited;
mod memory;
mod orphans;
mod process;

use std::thread;
use std::time::Duration;

use tollgate::blocking::{Call, Gate, Permit};
use tollgate::{Error, Guard, Lock, Reason};
use tollgate_testkit::wait_until;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Short enough to wait out, and long enough for a busy machine to renew in time.
const SHORT_TTL: Duration = Duration::from_secs(6);

/// A lock on its input, which outlasts any test.
fn lock() -> Guard<str> {
    lock_for(Duration::from_secs(600))
}

fn lock_for(ttl: Duration) -> Guard<str> {
    let builder = Guard::builder("test").with_lock(Lock::new().ttl(ttl), str::to_owned);
    builder.build().unwrap()
}

fn outlast_short_ttl() {
    thread::sleep(SHORT_TTL + Duration::from_secs(1));
}

#[track_caller]
fn admitted(call: Call) -> Permit {
    call.acquire().unwrap().permit().unwrap()
}

#[track_caller]
fn hold(gate: &Gate, key: &str) -> Permit {
    admitted(gate.call(&lock(), key))
}

/// Ends a permit that must have been held all along.
#[track_caller]
fn succeed(permit: Permit) {
    let finish = permit.succeed();
    assert!(finish.is_recorded(), "{finish:?}");
    assert_eq!(finish.lease_lost(), None);
}

#[track_caller]
fn assert_refused(call: Call, reason: Reason) {
    match call.acquire() {
        Err(Error::Refused(objection)) => assert_eq!(objection.reason(), reason),
        other => panic!("expected {reason:?}, got {other:?}"),
    }
}

#[track_caller]
fn assert_held(gate: &Gate, key: &str) {
    assert_refused(gate.call(&lock(), key), Reason::LockHeld);
}

fn waiters(gate: &Gate, key: &str) -> u64 {
    let status = gate.status(key).unwrap();
    status.keys.iter().map(|key| key.waiter_count).sum()
}

#[track_caller]
fn await_waiters(gate: &Gate, key: &str, count: u64) {
    wait_until("the waiters stand in line", || waiters(gate, key) == count);
}
