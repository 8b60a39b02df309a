//! A history, observed rules, and the annex in which a token carries those and a priority.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{detach, pause, read_whole};
use crate::status::{HistoryEntry, Observed, RunOutcome};
use crate::suite::*;

const HEAD_START: u64 = 300;

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    running: String,
    paused: String,
}

fn recorded(guard: &Guard) -> Guard {
    let guard = guard.child().history(20).priority(secs(HEAD_START));
    guard.build().unwrap()
}

fn observed() -> Guard {
    let rate = RateLimit::new(2, Every::Hour).observe(true);
    rate.on("rate")
        .and(Semaphore::new(1).observe(true), "slots")
}

pub(super) fn fill(process: &Process) -> Tokens {
    let call = |guard: &Guard, label| process.call(&recorded(guard)).label(label);
    let success = process.admitted(call(&lock("a").and(daily(), "b"), "success"));
    success.set_exit_code(3);
    success.set_note("a note").unwrap();
    process.wait(success.succeed());
    process.wait(process.admitted(call(&lock("a"), "failure")).fail());
    process.wait(process.admitted(call(&lock("a"), "retry")).retry());
    detach(process, call(&lock("lost"), "lost"));
    let paused = pause(process, call(&lock("paused"), "paused"));

    let running = detach(process, call(&observed().and(Lock::new(), "a"), "running"));
    process.succeed(&observed());
    let too_costly = RateLimit::new(2, Every::Hour).cost(2).observe(true);
    assert_eq!(process.passes(&too_costly.on("rate"), 3), 3);
    Tokens {
        running: running.to_string(),
        paused,
    }
}

fn run(process: &Process, label: &str) -> HistoryEntry {
    let mut runs = process.wait(process.gate.histories()).unwrap().into_iter();
    runs.find(|run| run.label.as_deref() == Some(label))
        .unwrap()
}

fn observed_on(process: &Process, key: &str) -> Observed {
    let mut status = process.wait(process.gate.status(key)).unwrap();
    status.observed.remove(0)
}

pub(super) fn check(process: &Process, tokens: &Tokens) {
    the_history_has_every_outcome(process);
    let (rate, slots) = (observed_on(process, "rate"), observed_on(process, "slots"));
    assert_eq!((rate.would_refuse, slots.would_refuse), (3, 1));
    assert_eq!(rate.rate_limit.unwrap().windows[0].remaining, 1);
    assert_eq!(slots.semaphore.unwrap().in_use, 1);

    let gate = &process.gate;
    let running: PermitToken = read_whole("tgd1_", &tokens.running);
    process.wait(running.settle(gate, "rate", 2)).unwrap();
    assert_eq!(process.wait(running.succeed(gate)).unwrap(), None);
    assert_eq!(run(process, "running").outcome, RunOutcome::Success);
    let usage = observed_on(process, "rate").rate_limit.unwrap();
    assert_eq!(usage.windows[0].remaining, 0);
    assert_eq!(observed_on(process, "slots").semaphore, None);

    let paused: Paused = read_whole("tgp1_", &tokens.paused);
    let head_start = limits::duration(paused.0.conduct.head_start);
    assert_eq!(head_start, secs(HEAD_START));
    process.succeed(gate.resume(&paused).label("resumed"));
    assert_eq!(run(process, "resumed").outcome, RunOutcome::Success);
}

fn the_history_has_every_outcome(process: &Process) {
    for outcome in ["failure", "retry", "paused", "running"] {
        assert_eq!(json!(run(process, outcome).outcome), outcome);
    }
    let success = run(process, "success");
    assert!(success.holder.starts_with("test@"), "{success:?}");
    let expected = json!({
        "name": "test", "outcome": "success", "started_at": "2026-05-15T14:30:30.000Z",
        "length_ms": 0, "keys": ["b", "a"], "bucket": "2026-05-15", "holder": success.holder,
        "label": "success", "exit_code": 3, "note": "a note",
    });
    assert_eq!(json!(success), expected);
    let last_success = process.wait(process.gate.last_success("test")).unwrap();
    assert_eq!(last_success, Some(success.started_at));
}

pub(super) fn check_a_day_later(process: &Process) {
    assert_eq!(run(process, "lost").outcome, RunOutcome::Lost);
}
