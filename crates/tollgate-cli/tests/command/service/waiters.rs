//! More requests that want to wait than the service has places for.

use serde_json::{Value, json};

use super::http::Sent;
use super::raise_file_limit;
use super::server::{POLICY, Server, lock, with};
use crate::sandbox::eventually;

const FOUR_PLACES: &[&str] = &["--max-connections", "8"];

fn patient(key: &str) -> Value {
    with(lock(key), "guard", "patient")
}

#[track_caller]
fn assert_crowded_out(sent: &Sent) {
    let answer = sent.answer().problem(429, "lock_held");
    assert_eq!(answer.json["could_not_wait"], "crowded");
    answer.names("could not wait");
}

#[test]
fn four_hundred_and_sixty_waiters_on_one_key_leave_room_for_another() {
    raise_file_limit();
    let server = Server::start();
    server.hold("hot");
    let permit = server.hold("other");
    let crowd = Vec::from_iter((0..460).map(|_| server.begin("admit", patient("hot"))));
    let answered = || crowd.iter().filter(|sent| sent.has_answer());
    eventually("ten refusals", || answered().count() == 10);
    server.await_waiters(450);

    let waiter = server.begin("admit", with(lock("other"), "wait_ms", 60_000));
    eventually("an answer", || {
        waiter.has_answer() || answered().count() == 11
    });
    server.finish(&permit, "success").ok();
    waiter.answer().ok();
    answered().for_each(assert_crowded_out);
}

#[test]
fn the_newest_of_the_longest_line_gives_way_until_the_lines_are_even() {
    let server = Server::start_with(POLICY, FOUR_PLACES, &[]);
    let permit = server.hold("hot");
    server.hold("other");
    let mut hot = Vec::from_iter((1..=4).map(|place| server.queue("hot", place)));
    assert_crowded_out(&server.begin("admit", patient("hot")));

    let mut others = Vec::new();
    for _ in 0..2 {
        others.push(server.begin("admit", patient("other")));
        assert_crowded_out(&hot.pop().unwrap());
    }
    assert_crowded_out(&server.begin("admit", patient("other")));
    server.await_waiters(4);
    server.finish(&permit, "success").ok();
    hot[0].answer().ok();
}

#[test]
fn one_guard_with_many_keys_leaves_room_for_another() {
    let server = Server::start_with(POLICY, FOUR_PLACES, &[]);
    let permit = server.hold("other");
    let queue = |place: u64| {
        server.hold(&place.to_string());
        server.queue(&place.to_string(), place)
    };
    let crowd = Vec::from_iter((1..=4).map(queue));

    let waiter = server.begin("admit", with(lock("other"), "wait_ms", 60_000));
    eventually("an answer", || waiter.has_answer() || crowd[3].has_answer());
    server.finish(&permit, "success").ok();
    waiter.answer().ok();
    assert_crowded_out(&crowd[3]);
}

#[test]
fn a_refusal_that_waited_as_asked_does_not_say_that_it_could_not() {
    let flags = ["--max-connections", "2", "--max-wait", "100ms"];
    let policy = format!("{POLICY}\n[guards.exact]\nlock = {{ key = '{{key}}', wait = '100ms' }}");
    let server = Server::start_with(&policy, &flags, &[]);
    server.hold("k");
    for request in [
        lock("k"),
        with(lock("k"), "wait_ms", 100),
        with(lock("k"), "guard", "exact"),
    ] {
        let answer = server.post("admit", request).problem(429, "lock_held");
        assert_eq!(answer.json.get("could_not_wait"), None);
    }
}

#[test]
fn a_repeat_waits_only_for_what_is_left_of_the_rules_wait() {
    let policy = format!("{POLICY}\n[guards.hour]\nlock = {{ key = '{{key}}', wait = '1h' }}");
    let server = Server::start_with(&policy, &["--max-wait", "100ms"], &[]);
    server.hold("k");
    for (waited_ms, cause) in [
        (3_000_000, json!("max_wait")),
        (3_599_950, Value::Null),
        (u64::MAX, Value::Null),
    ] {
        let repeat = with(with(lock("k"), "guard", "hour"), "waited_ms", waited_ms);
        let answer = server.post("admit", repeat).problem(429, "lock_held");
        assert_eq!(answer.json["could_not_wait"], cause);
    }
}

#[test]
fn a_request_with_a_priority_is_served_first() {
    let server = Server::start();
    let permit = server.hold("k");
    let plain = server.queue("k", 1);
    let urgent = server.begin("admit", with(patient("k"), "priority_ms", 3_600_000));
    server.await_waiters(2);
    server.finish(&permit, "success").ok();
    let permit = urgent.answer().ok()["permit"].take();
    assert!(!plain.has_answer());
    server.finish(&permit, "success").ok();
    plain.answer().ok();

    let too_long = server.post("admit", with(lock("k"), "priority_ms", 86_400_001));
    too_long.problem(400, "invalid").names("at most a day");
}

#[test]
fn a_resume_with_a_priority_is_served_first() {
    let server = Server::start();
    let billing = server.post("admit", json!({ "guard": "bill" })).ok();
    let pause = json!({ "permit": billing["permit"], "max_ms": 600_000 });
    let resume = with(server.post("pause", pause).ok(), "wait_ms", 60_000);
    let permit = server.hold("bill");
    let plain = server.queue("bill", 1);
    let urgent = server.begin("resume", with(resume, "priority_ms", 3_600_000));
    server.await_waiters(2);

    server.finish(&permit, "success").ok();
    eventually("an answer", || urgent.has_answer() || plain.has_answer());
    assert!(!plain.has_answer());
    let resumed = urgent.answer().ok();
    server.finish(&resumed["permit"], "success").ok();
    plain.answer().ok();
}

#[test]
fn a_check_is_judged_at_the_rank_of_its_priority() {
    let policy = "
        store = 'memory:'
        guards.light.semaphore = { key = 'k', limit = 2, ttl = '10m' }
        guards.heavy.semaphore = { key = 'k', limit = 2, weight = 2, wait = 'forever' }";
    let server = Server::start_with(policy, &[], &[]);
    let light = || json!({ "guard": "light" });
    server.post("admit", light()).ok();
    let _heavy = server.begin("admit", json!({ "guard": "heavy" }));
    server.await_waiters(1);

    server.post("check", light()).problem(429, "semaphore_full");
    let urgent = server.post("check", with(light(), "priority_ms", 3_600_000));
    assert_eq!(urgent.ok()["verdict"], "admitted");
}
