//! What is particular to the PostgreSQL store, on real servers and in real time.

mod contention;
mod failover;
mod faults;
mod first_grants;
mod hosted;
mod neighbours;
mod setup;
mod steering;
mod tls;
mod traffic;
mod wake_ups;

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use tollgate::{Admission, Error, Gate, Guard, Lock, Permit, StoreError};
use tollgate_testkit::Postgres;

/// It only bounds a failure, on a machine that may be busy.
const PATIENCE: Duration = Duration::from_secs(60);

/// For the tests that leave a server as they found it. Each has a schema of its own.
static SERVER: LazyLock<Postgres> = LazyLock::new(|| {
    Postgres::start_with(&[
        "fsync=off",
        "max_connections=200",
        "deadlock_timeout=5ms",
        // The store must not depend on this default.
        "default_transaction_isolation=repeatable read",
    ])
});

fn url_of(schema: &str) -> String {
    format!("{}?schema={schema}", SERVER.url())
}

fn gate_on(url: &str) -> Gate {
    Gate::builder(url).store_timeout(PATIENCE).build().unwrap()
}

/// A lock on its input.
fn lock() -> Guard<str> {
    let guard = Guard::builder("test").with_lock(Lock::new(), str::to_owned);
    guard.build().unwrap()
}

#[track_caller]
fn permit(decision: Result<Admission, Error>) -> Permit {
    match decision {
        Ok(Admission::Admitted(permit)) => permit,
        other => panic!("expected a permit, got {other:?}"),
    }
}

async fn hold(gate: &Gate, key: &str) -> Permit {
    permit(gate.call(&lock(), key).acquire().await)
}

async fn store_error(gate: &Gate) -> StoreError {
    match gate.call(&lock(), "k").acquire().await {
        Err(Error::Store(error)) => error,
        other => panic!("expected a store error, got {other:?}"),
    }
}

#[track_caller]
fn assert_names(error: &StoreError, cause: &str) {
    let text = format!("{error} {error:?}");
    assert!(text.contains(cause), "no {cause:?} in {text}");
    assert!(!text.contains("hunter"), "a password in {text}");
}

fn log_of(server: &Postgres) -> String {
    fs::read_to_string(server.folder().join("server.log")).unwrap()
}

async fn until_waiting(gate: &Gate, key: &str, waiters: u64) {
    let in_line = async {
        while gate.status(key).await.unwrap().keys[0].waiter_count != waiters {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, in_line).await.unwrap();
}
