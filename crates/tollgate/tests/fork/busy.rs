//! Forks at any moment, while other threads are inside the gate.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tollgate::{Every, RateLimit};

use crate::cases::{SHARED, Store, after_first_use};
use crate::memory::assert_cannot_be_shared;
use crate::process::in_a_child;
use crate::*;

const FORKS: usize = 100;

/// Two callers share a key, so that one of them is often waiting.
const CALLERS_KEYS: [&str; 3] = ["shared", "shared", "alone"];

/// Registers a limit, waits for a lock and frees it, so as to pass through most of the gate.
fn call_on(gate: &Gate, key: &str) -> Result<(), Error> {
    gate.register_rate_limit("api", RateLimit::new(1_000_000_000, Every::Year))?;
    let guard = Guard::builder("test")
        .with_lock(Lock::new(), str::to_owned)
        .with_named_rate_limit("api")
        .build()?;
    let admission = gate.call(&guard, key).wait(PATIENCE).acquire()?;
    succeed(admission.permit().unwrap());
    Ok(())
}

/// Stops the callers even if a fork fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn fork_among_callers(gate: &Gate, work: impl Fn()) {
    let mut permit = Some(hold(gate, "throughout"));
    let must_stop = AtomicBool::new(false);
    let keep_calling = |key| {
        let mut calls = 0;
        while !must_stop.load(SeqCst) {
            call_on(gate, key).unwrap();
            calls += 1;
        }
        calls
    };
    let calls: u64 = thread::scope(|scope| {
        let stop = StopOnDrop(&must_stop);
        let callers = CALLERS_KEYS.map(|key| scope.spawn(move || keep_calling(key)));
        for _ in 0..FORKS {
            in_a_child(|| {
                drop(permit.take());
                work();
            });
        }
        drop(stop);
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    });
    eprintln!("{FORKS} forks among {calls} calls");
    assert!(calls > 0);
    succeed(permit.unwrap());
}

#[test]
fn forks_neither_hang_the_child_nor_harm_the_parent() {
    after_first_use(SHARED, |case| {
        let gate = case.gate();
        fork_among_callers(&gate, || {
            call_on(&gate, "child").unwrap();
            gate.clone().close().unwrap();
        });
    });
}

#[test]
fn a_child_can_name_a_limit_that_the_parent_was_looking_up() {
    after_first_use(&[Store::Memory], |case| {
        let gate = case.gate();
        let guard = Guard::builder("test").with_named_rate_limit("api");
        let guard = guard.build().unwrap();
        let look_up = || {
            let limit = RateLimit::new(1, Every::Year);
            gate.register_rate_limit("api", limit).unwrap();
            drop(gate.call(&guard, &()));
        };
        let must_stop = AtomicBool::new(false);
        thread::scope(|scope| {
            let _stop = StopOnDrop(&must_stop);
            scope.spawn(|| {
                while !must_stop.load(SeqCst) {
                    look_up();
                }
            });
            (0..FORKS).for_each(|_| in_a_child(look_up));
        });
    });
}

#[test]
fn forks_of_a_memory_gate_get_an_error_and_never_hang() {
    after_first_use(&[Store::Memory], |case| {
        let gate = case.gate();
        fork_among_callers(&gate, || assert_cannot_be_shared(call_on(&gate, "child")));
    });
}
