//! Counts the bytes that the allocator has handed out.

use std::alloc::System;
use std::process::Command;
use std::{env, thread};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tollgate::Throttle;
use tollgate_testkit::wait_until;

use crate::at;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ALONE: &str = "TOLLGATE_TEST_ALONE";
const ACTORS: usize = 200_000;
const SLACK: usize = 64 * 1024;

fn live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats
        .bytes_allocated
        .saturating_sub(stats.bytes_deallocated)
}

/// Runs the calling test again in a process of its own, where no other test allocates.
fn alone(test: impl FnOnce()) {
    if env::var_os(ALONE).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(ALONE, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
fn one_charge_in_a_new_minute_gives_back_the_memory_of_the_last() {
    alone(|| {
        let throttle = Throttle::new();
        let empty = live_bytes();
        for round in 0..5 {
            let now = at(round * 60);
            assert!(throttle.charge_at("regular", 1, now));
            wait_until("the memory is back", || live_bytes() < empty + SLACK);

            for actor in 0..ACTORS {
                assert!(throttle.charge_at(&format!("{round}:{actor}"), 1, now));
            }
            let per_actor = (live_bytes() - empty) / ACTORS;
            assert!((32..=76).contains(&per_actor), "{per_actor} bytes an actor");
            assert!(!throttle.charge_at("regular", 1, now));
        }
    });
}

#[test]
fn refusals_reads_and_dropped_throttles_keep_no_memory() {
    alone(|| {
        let throttle = Throttle::new();
        let empty = live_bytes();
        for actor in (0..50_000).map(|number| number.to_string()) {
            assert!(!throttle.charge_at(&actor, 0, at(0)));
            assert_eq!(throttle.charged_to_at(&actor, at(0)), 0);
            assert!(Throttle::new().try_slot(Some(1)).is_ok());
        }
        assert!(live_bytes() < empty + SLACK);
    });
}
