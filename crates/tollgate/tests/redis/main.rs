//! The Redis store on real servers and the real clock: its URLs, keys, round trips and faults.

mod access;
mod callers;
mod cluster;
mod declared_keys;
mod faults;
mod idle;
mod keys;
mod round_trips;
mod sentinel;
mod stalls;
mod steering;
mod tls;
mod urls;

use std::time::Duration;

use tollgate::blocking::{Gate, Permit};
use tollgate::{Error, Every, Guard, Lock, Period, RateLimit, Reason, Semaphore, StoreError};
use tollgate_testkit::{Proxy, Redis};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// For a call that is meant to time out.
const BRIEFLY: Duration = Duration::from_millis(500);

fn gate_with(url: &str, namespace: &str, store_timeout: Duration) -> Gate {
    let builder = tollgate::Gate::builder(url).namespace(namespace);
    builder.store_timeout(store_timeout).build().unwrap().into()
}

fn gate(url: &str) -> Gate {
    gate_with(url, "tollgate", PATIENCE)
}

fn impatient_gate(url: &str) -> Gate {
    gate_with(url, "tollgate", BRIEFLY)
}

fn url_of(proxy: &Proxy) -> String {
    format!("redis://{}", proxy.address())
}

fn lock() -> Guard<str> {
    lock_for(Duration::from_secs(600))
}

fn lock_for(ttl: Duration) -> Guard<str> {
    let builder = Guard::builder("test").with_lock(Lock::new().ttl(ttl), str::to_owned);
    builder.build().unwrap()
}

fn yearly() -> Guard<str> {
    let builder = Guard::builder("test").with_period(Period::new(Every::Year), str::to_owned);
    builder.build().unwrap()
}

/// A period, two windows, a lock and a semaphore.
fn mix() -> Guard<str> {
    let windows = RateLimit::new(100, Every::Year).and(1_000, Every::Minute);
    Guard::builder("test")
        .with_period(Period::new(Every::Year), str::to_owned)
        .with_rate_limit(windows, str::to_owned)
        .with_lock(Lock::new(), str::to_owned)
        .with_semaphore(Semaphore::new(1), str::to_owned)
        .build()
        .unwrap()
}

#[track_caller]
fn admitted(gate: &Gate, guard: &Guard<str>, key: &str) -> Permit {
    gate.call(guard, key).acquire().unwrap().permit().unwrap()
}

#[track_caller]
fn succeed(gate: &Gate, guard: &Guard<str>, key: &str) {
    let finish = admitted(gate, guard, key).succeed();
    assert!(finish.is_recorded() && finish.lease_lost().is_none());
}

#[track_caller]
fn assert_held(gate: &Gate, key: &str) {
    let error = gate.call(&lock(), key).acquire().unwrap_err();
    assert_eq!(
        error.objection().map(|why| why.reason()),
        Some(Reason::LockHeld),
        "{error}"
    );
}

fn is_skipped(gate: &Gate, guard: &Guard<str>, key: &str) -> bool {
    gate.call(guard, key).acquire().unwrap().permit().is_none()
}

#[track_caller]
fn store_error(gate: &Gate, guard: &Guard<str>, key: &str) -> StoreError {
    match gate.call(guard, key).acquire() {
        Err(Error::Store(error)) => error,
        other => panic!("expected a store error, got {other:?}"),
    }
}

/// For a cause that passes with time, and so is reported only at the store timeout. On a busy
/// machine a call may time out before it has heard the cause.
#[track_caller]
fn assert_fails_for_now(gate: &Gate, cause: &str) {
    tollgate_testkit::wait_until(cause, || {
        let error = store_error(gate, &lock(), "turned away");
        assert!(error.is_transient(), "{error}");
        error.to_string().contains(cause)
    });
}

#[track_caller]
fn assert_unusable(gate: &Gate, cause: &str) {
    let error = store_error(gate, &lock(), "k");
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!error.is_transient(), "{error}");
    assert!(!format!("{error:?} {gate:?}").contains("secret"), "{error}");
}

#[track_caller]
fn ok(server: &Redis, words: &[&str]) {
    assert_eq!(server.command(words).text(), "OK");
}

fn keys_of(server: &Redis) -> Vec<String> {
    let keys = server.command(&["KEYS", "*"]);
    let mut keys: Vec<_> = keys
        .array()
        .iter()
        .map(|key| key.text().to_owned())
        .collect();
    keys.sort();
    keys
}

fn calls_of(server: &Redis, command: &str) -> u64 {
    let Some(stats) = server.info(&format!("cmdstat_{command}")) else {
        return 0;
    };
    stats.split([',', '=']).nth(1).unwrap().parse().unwrap()
}

fn wait_for_waiters(gate: &Gate, key: &str, count: u64) {
    tollgate_testkit::wait_until("the waiters stand in line", || {
        let status = gate.status(key).unwrap();
        status.keys.iter().any(|key| key.waiter_count == count)
    });
}

/// Waits until the key's holder has been renewed, which shows as more time left than before.
fn wait_for_renewal(gate: &Gate, key: &str) {
    let mut least = Duration::MAX;
    tollgate_testkit::wait_until("the lease is renewed", || {
        let time_left = gate.status(key).unwrap().keys[0].holders[0].time_left;
        least = least.min(time_left);
        time_left > least
    });
}
