//! Requests that are waiting when their key is suspended.

use serde_json::json;
use tollgate_testkit::Redis;

use super::http::Sent;
use super::raise_file_limit;
use super::server::{POLICY, Server, lock, with};
use crate::sandbox::Sandbox;
use crate::stores::on_each_store;

const REPLICAS: usize = 4;
const WAITERS: usize = 200;

#[test]
fn none_of_200_waiters_starts_while_suspended_and_then_they_run_in_their_old_order() {
    raise_file_limit();
    on_each_store(|store| {
        let operator = Sandbox::new();
        let shared_file = operator.path("state.db");
        let store = store.replace("state.db", shared_file.to_str().unwrap());
        let flags = ["--store", &store, "--namespace", "fleet"];
        let tollgate = |order| operator.sh(&format!("tollgate {} {order}", flags.join(" ")));
        let replicas = [(); REPLICAS].map(|()| Server::start_with(POLICY, &flags, &[]));

        let holder = replicas[0].hold("vendor");
        let queue = |place: usize| {
            let request = with(lock("vendor"), "wait_ms", 60_000);
            replicas[place % REPLICAS].wait_with(request, (place / REPLICAS + 1) as u64)
        };
        let waiters = Vec::from_iter((0..WAITERS).map(queue));
        replicas[0].await_waiters(WAITERS as u64);

        tollgate("suspend vendor").exits(0);
        replicas[0].finish(&holder, "success").ok();
        // Each leaves the line only once it has tried the free lock and been held back.
        replicas[0].await_waiters(0);
        assert!(
            replicas[0]
                .keys()
                .iter()
                .all(|key| key["holder_count"] == 0)
        );
        assert!(!waiters.iter().any(Sent::has_answer));

        tollgate("unsuspend vendor").exits(0);
        // One that jumped the line would keep the lock, and the right one would be refused.
        for (place, waiter) in waiters.iter().enumerate() {
            let answer = waiter.answer();
            assert_eq!(answer.status, 200, "waiter {place}: {}", answer.text);
            replicas[0].finish(&answer.json["permit"], "success").ok();
        }
    });
}

#[test]
fn a_suspended_waiter_is_told_to_ask_again_at_max_wait() {
    let server = Server::start_with(POLICY, &["--max-wait", "100ms"], &[]);
    server.operate("suspend", json!({ "key": "k" })).ok();
    let patient = server.post("admit", with(lock("k"), "guard", "patient"));
    let patient = patient.problem(429, "suspended");
    assert_eq!(patient.json["could_not_wait"], "max_wait");
    let brief = server.post("admit", with(lock("k"), "wait_ms", 50));
    let brief = brief.problem(429, "suspended");
    assert_eq!(brief.json.get("could_not_wait"), None);
}

#[test]
fn a_suspended_waiter_is_not_admitted_without_the_store() {
    let mut redis = Redis::start();
    let policy = "
        [guards.fetch]
        rate_limit = { key = 'api', limits = { year = 9 } }
        on_store_error = 'allow'";
    let flags = ["--store", &redis.url(), "--store-timeout", "500ms"];
    let server = Server::start_with(policy, &flags, &[]);
    server.operate("suspend", json!({ "key": "api" })).ok();
    let waiter = server.wait_with(json!({ "guard": "fetch", "wait_ms": 2_000 }), 1);
    redis.kill();
    waiter.answer().problem(503, "store_error");
}
