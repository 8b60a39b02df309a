//! Several services on one Redis.

use serde_json::json;
use tollgate_testkit::Redis;

use super::server::{BOTH_TOKENS, POLICY, Server, ledger, lock, tokens, with};
use crate::sandbox::eventually;

fn replica(redis: &Redis) -> Server {
    Server::start_with(POLICY, &["--store", &redis.url()], BOTH_TOKENS)
}

#[test]
fn any_replica_finishes_what_a_killed_one_admitted() {
    let redis = Redis::start();
    let (first, second) = (replica(&redis), replica(&redis));
    let permit = first.hold("k");
    let waiter = second.queue("k", 1);
    drop(first);

    let restarted = replica(&redis);
    second.post("renew", json!({ "permit": permit })).ok();
    assert_eq!(
        restarted.finish(&permit, "success").ok()["lease_lost"],
        false
    );
    waiter.answer().ok();
}

#[test]
fn every_request_is_safe_to_repeat_at_another_replica() {
    let redis = Redis::start();
    let (first, second) = (replica(&redis), replica(&redis));
    let twice = |action: &str, body: serde_json::Value| {
        let answer = first.post(action, body.clone()).ok();
        first.post("admit", tokens(1)).ok();
        (answer, second.post(action, body).ok())
    };

    let (charged, repeat) = twice("admit", with(tokens(50), "request_id", "a"));
    assert_eq!(repeat["permit"], charged["permit"]);
    assert_eq!(repeat["windows"][0]["remaining"], 49);
    twice(
        "settle",
        json!({ "permit": charged["permit"], "key": "tokens", "actual": 30 }),
    );
    assert_eq!(
        first.post("check", tokens(1)).ok()["windows"][0]["remaining"],
        68
    );

    let (ticket, repeat) = twice("tickets", with(ledger(), "request_id", "a"));
    assert_eq!(repeat, ticket);

    let admit = with(lock("k"), "request_id", "a");
    let (held, repeat) = twice("admit", admit.clone());
    assert_eq!(repeat, held);
    let (paused, repeat) = twice(
        "pause",
        json!({ "permit": held["permit"], "max_ms": 600_000 }),
    );
    assert_eq!(repeat, paused);
    let (resumed, repeat) = twice("resume", with(paused, "request_id", "b"));
    assert_eq!(repeat, resumed);
    let (_, repeat) = twice(
        "finish",
        json!({ "permit": resumed["permit"], "outcome": "success" }),
    );
    assert_eq!(repeat["lease_lost"], false);

    second
        .finish(&resumed["permit"], "failure")
        .problem(409, "already_ended");
    second.post("admit", admit).problem(409, "already_ended");
}

#[test]
fn racing_replicas_admit_exactly_the_limit() {
    let redis = Redis::start();
    let replicas = [replica(&redis), replica(&redis)];
    let send = |index: usize| replicas[index % 2].begin("admit", tokens(4));
    let sent = Vec::from_iter((0..60).map(send));
    let count = |status| move |found: &&u16| **found == status;
    let statuses = Vec::from_iter(sent.iter().map(|sent| sent.answer().status));
    assert_eq!(statuses.iter().filter(count(200)).count(), 25);
    assert_eq!(statuses.iter().filter(count(429)).count(), 35);
}

#[test]
fn a_store_that_is_down_gives_503_until_it_is_back() {
    let mut redis = Redis::start();
    redis.kill();
    let server = replica(&redis);
    let (admit, health) = (server.begin("admit", lock("k")), server.get("/healthz"));
    health.problem(503, "store_error");
    let failed = admit.answer().problem(503, "store_error");
    assert_eq!(failed.header("retry-after"), Some("1"));

    redis.restart();
    eventually("health", || server.get("/healthz").status == 200);
    server.hold("k");
}
