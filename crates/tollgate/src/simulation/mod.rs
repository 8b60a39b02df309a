//! Many clients running the real gate over the real rules, on a simulated clock and link.
//!
//! A seed decides everything, so it replays a failure:
//!
//! ```text
//! TOLLGATE_SEEDS=17..18 TOLLGATE_HISTORY=history.jsonl cargo test -p tollgate --lib simulation
//! ```

mod flood;
mod link;
mod prefetching;
mod scheduler;
mod workload;
mod world;

use std::ops::Range;
use std::{env, fs, panic};

use tollgate_checker::{Entry, Report};

use crate as api;

/// Every third seed has floods, so these have two.
const DEFAULT_SEEDS: Range<u64> = 0..4;

/// What the default seeds must have met between them, or their pass would say nothing about it.
const SUBJECTS: [&str; 21] = [
    "successes of a once checked",
    "once_done",
    "fingerprint_mismatch",
    "superseded",
    "debouncing",
    "starts of a request checked",
    "stopped runs checked",
    "newest requests checked",
    "suspended",
    "controls checked",
    "calls admitted under a ceiling",
    "detached permits",
    "repeated admissions checked",
    "repeated endings checked",
    "late renewals checked",
    "reports of a loss checked",
    "calls behind a waiter checked",
    "calls of another priority checked",
    "store errors in a flood",
    "leases kept through a flood",
    "calls after a flood checked",
];

fn seeds() -> Range<u64> {
    seeds_or(DEFAULT_SEEDS)
}

fn seeds_or(default: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("TOLLGATE_SEEDS") else {
        return default;
    };
    let range = text.split_once("..");
    let range = range.and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.expect("TOLLGATE_SEEDS is a range such as 0..1000")
}

fn save_if_asked(history: &[Entry]) {
    if let Some(path) = env::var_os("TOLLGATE_HISTORY") {
        let line = |entry| serde_json::to_string(entry).unwrap() + "\n";
        fs::write(path, history.iter().map(line).collect::<String>()).unwrap();
    }
}

#[test]
fn every_guarantee_holds_under_faults() {
    let (mut total, mut total_steps) = (Report::default(), 0);
    for seed in seeds() {
        let run = panic::catch_unwind(|| world::simulate(seed));
        let (history, steps) = run.unwrap_or_else(|_| panic!("seed {seed} panicked"));
        let report = tollgate_checker::check(&history, workload::TERMS);
        save_if_asked(&history);
        assert!(report.violations.is_empty(), "seed {seed} failed\n{report}");
        total.merge(report);
        total_steps += steps;
    }
    println!("seeds: {:?}\nsteps: {total_steps}\n{total}", seeds());
    if seeds() == DEFAULT_SEEDS {
        for subject in SUBJECTS {
            assert!(total.counts.contains_key(subject), "no {subject}");
        }
    }
}

#[test]
fn a_seed_replays_the_same_history() {
    assert!(world::simulate(1) == world::simulate(1));
}
