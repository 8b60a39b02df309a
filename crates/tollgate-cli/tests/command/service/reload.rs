//! What a new policy means for requests that are already waiting.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::http::Sent;
use super::server::{Server, with};
use crate::sandbox::eventually;
use crate::stores::on_each_store;

fn policy(rules: &str) -> String {
    format!("[guards.job]\n{rules}\n")
}

fn slots(limit: u32) -> String {
    format!("semaphore = {{ key = 'reload', limit = {limit} }}")
}

fn start(store: &str, rules: &str) -> Server {
    Server::start_with(&policy(rules), &["--store", store], &[])
}

fn job() -> Value {
    json!({ "guard": "job", "wait_ms": 20_000 })
}

impl Server {
    fn reload(&self, policy: &str) {
        let reloads = || self.sandbox.read("log").matches("reloaded").count();
        let before = reloads();
        self.sandbox.write("policy.toml", policy);
        self.job.signal(Signal::SIGHUP);
        eventually("the reload", || reloads() > before);
    }

    fn admit_job(&self) -> Value {
        self.post("admit", job()).ok()["permit"].take()
    }
}

/// Well before its wait ends, when it would be judged again anyway.
#[track_caller]
fn await_permit(waiter: &Sent) -> Value {
    let began = Instant::now();
    let permit = waiter.answer().ok()["permit"].take();
    assert!(began.elapsed() < Duration::from_secs(10));
    permit
}

#[test]
fn raising_a_limit_of_0_admits_the_waiters() {
    let rate = |limit| format!("rate_limit = {{ key = 'reload', limits = {{ year = {limit} }} }}");
    on_each_store(|store| {
        for (closed, open) in [(slots(0), slots(2)), (rate(0), rate(2))] {
            let server = start(store, &closed);
            let plain = server.wait_with(job(), 1);
            let repeatable = server.wait_with(with(job(), "request_id", "a"), 2);
            server.reload(&policy(&open));
            await_permit(&plain);
            await_permit(&repeatable);
        }
    });
}

#[test]
fn waiters_keep_their_order_under_a_raised_limit() {
    for limit in [0, 1] {
        let server = start("memory:", &slots(limit));
        if limit > 0 {
            server.admit_job();
        }
        let waiters = Vec::from_iter((1..=20).map(|count| server.wait_with(job(), count)));
        server.reload(&policy(&slots(limit + 1)));
        for waiter in waiters {
            server.finish(&await_permit(&waiter), "success").ok();
        }
    }
}

#[test]
fn a_lowered_limit_holds_waiters_back() {
    let server = start("memory:", &slots(2));
    let (first, second) = (server.admit_job(), server.admit_job());
    let waiter = server.wait_with(job(), 1);
    server.reload(&policy(&slots(1)));

    server.finish(&first, "success").ok();
    let in_use = || server.keys()[0]["semaphore"]["in_use"].take();
    // A waiter that was woken would be admitted within this time.
    let brief = server.post("admit", with(job(), "wait_ms", 200));
    brief.problem(429, "semaphore_full");
    assert_eq!(in_use(), 1);

    server.finish(&second, "success").ok();
    await_permit(&waiter);
}

#[test]
fn a_named_rate_limit_is_reloaded_for_its_waiters() {
    let named = |limit| {
        let guard = policy("rate_limit = { name = 'api' }");
        format!("{guard}[rate_limits.api]\nlimits = {{ year = {limit} }}")
    };
    let server = Server::start_with(&named(1), &["--store", "memory:"], &[]);
    server.admit_job();
    let waiter = server.wait_with(job(), 1);
    server.reload(&named(2));
    await_permit(&waiter);
}

#[test]
fn a_waiter_whose_keys_change_leaves_its_old_line() {
    for request in [job(), with(job(), "request_id", "a")] {
        let server = start("memory:", "lock = 'old'");
        server.admit_job();
        let waiter = server.wait_with(request, 1);
        server.reload(&policy("lock = 'new'"));
        await_permit(&waiter);
        let keys = server.keys();
        assert_eq!(keys.len(), 2);
        assert!(keys.iter().all(|key| key["waiter_count"] == 0), "{keys:?}");
    }
}

#[test]
fn reloads_do_not_prolong_a_wait() {
    let server = start("memory:", &slots(0));
    let waiter = server.begin("admit", with(job(), "wait_ms", 1_000));
    eventually("the end of the wait", || {
        server.reload(&policy(&slots(0)));
        waiter.has_answer()
    });
    let answer = waiter.answer().problem(429, "semaphore_full");
    assert_eq!(answer.json.get("could_not_wait"), None);
}

#[test]
fn a_waiter_that_the_new_policy_cannot_judge_is_told_why() {
    for (new_policy, status, reason) in [
        ("guards.renamed.lock = 'k'", 404, "unknown_guard"),
        ("guards.job.lock = '{id}'", 400, "invalid"),
    ] {
        let server = start("memory:", &slots(0));
        let (waiter, began) = (server.wait_with(job(), 1), Instant::now());
        server.reload(new_policy);
        waiter.answer().problem(status, reason);
        assert!(began.elapsed() < Duration::from_secs(10));
    }
}

#[test]
fn a_named_semaphore_keeps_its_holders_and_takes_its_new_limit() {
    let named = |limit| {
        let guard = policy("semaphore = { name = 'cpu' }");
        format!("semaphores.cpu.limit = {limit}\n{guard}")
    };
    let server = Server::start_with(&named(1), &["--store", "memory:"], &[]);
    server.admit_job();
    let waiter = server.wait_with(job(), 1);
    server.reload(&named(2));
    await_permit(&waiter);
    server.post("check", job()).problem(429, "semaphore_full");
}
