//! The real clock, with and without the caller's runtime.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tollgate::{Error, Gate, Guard, Lock, OrderedLock, Outcome, Semaphore, blocking};

/// A gate on each embedded store, and the folder that must outlive them.
fn gates() -> (Vec<Gate>, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut gates = vec![Gate::memory()];
    if cfg!(feature = "sqlite") {
        let url = format!("sqlite:{}/state.db", folder.path().display());
        let builder = Gate::builder(url).store_timeout(Duration::from_secs(30));
        gates.push(builder.build().unwrap());
    }
    (gates, folder)
}

#[tokio::test(flavor = "current_thread")]
async fn work_that_never_yields_keeps_its_lock() {
    let lock = Lock::new().ttl(Duration::from_secs(2));
    let guard = Guard::builder("g").with_lock(lock, |_| "k");
    let guard = guard.build().unwrap();
    let (gates, _folder) = gates();
    let mut permits = Vec::new();
    for gate in &gates {
        gate.ping().await.unwrap();
        permits.push(gate.call(&guard, &()).acquire().await.unwrap());
    }
    let until = Instant::now() + Duration::from_secs(5);
    while Instant::now() < until {
        for gate in &gates {
            let rival = blocking::Gate::from(gate.clone()).call(&guard, &());
            assert!(matches!(rival.acquire(), Err(Error::Refused(_))));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    for permit in permits {
        let finish = permit.permit().unwrap().succeed().await;
        assert_eq!(finish.lease_lost(), None);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn spawned_calls_run_in_the_order_of_their_tickets() {
    let guard = Guard::builder("g").with_ordered_lock(OrderedLock::new(), |_| "k");
    let guard = guard.build().unwrap();
    let (gates, _folder) = gates();
    for gate in gates {
        let mut tickets = Vec::new();
        for _ in 0..20 {
            tickets.push(
                tokio::spawn(gate.issue(&guard, &()))
                    .await
                    .unwrap()
                    .unwrap(),
            );
        }
        let runs = Arc::new(AtomicU32::new(0));
        let spawn = |ticket| {
            let runs = runs.clone();
            let work = |_| async move { Ok::<_, ()>(runs.fetch_add(1, SeqCst)) };
            let call = gate.call(&guard, &()).ticket(ticket);
            tokio::spawn(call.wait(Duration::MAX).run(work))
        };
        let tasks: Vec<_> = tickets.iter().rev().map(spawn).collect();
        for (task, expected) in tasks.into_iter().zip((0..20).rev()) {
            assert_eq!(task.await.unwrap().unwrap().into_value(), Some(expected));
        }
    }
}

#[test]
fn threads_with_no_runtime_wait_their_turn_and_never_pass_the_limit() {
    let slots = Semaphore::new(2).wait(Duration::MAX);
    let guard = Guard::builder("g").with_semaphore(slots, |_| "k");
    let guard = guard.build().unwrap();
    let (gates, _folder) = gates();
    for gate in gates.into_iter().map(blocking::Gate::from) {
        let running = AtomicU32::new(0);
        let work = |_| {
            assert!(running.fetch_add(1, SeqCst) < 2);
            std::thread::yield_now();
            Ok::<_, ()>(running.fetch_sub(1, SeqCst))
        };
        let call_often = || {
            for _ in 0..50 {
                assert!(matches!(
                    gate.call(&guard, &()).run(work),
                    Ok(Outcome::Done(_))
                ));
            }
        };
        std::thread::scope(|threads| (0..6).for_each(|_| drop(threads.spawn(call_often))));
        gate.close().unwrap();
    }
}

#[test]
fn blocking_work_that_outlives_its_lease_is_told_and_keeps_its_result() {
    let clock = tollgate::ManualClock::new(std::time::UNIX_EPOCH);
    let gate = blocking::Gate::memory_with_clock(&clock);
    let guard = Guard::builder("g").with_lock(Lock::new(), |_| "k");
    let outcome = gate.call(&guard.build().unwrap(), &()).run(|context| {
        clock.jump(Duration::from_secs(60));
        Ok::<_, ()>(context.is_lost())
    });
    let Ok(Outcome::Done(done)) = outcome else {
        panic!("the result was lost");
    };
    assert!(*done.value() && done.finish().lease_lost().is_some());
}
