//! Holds that must end: past `max_hold`, released by an operator, or never to be extended.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::http::Answer;
use super::server::{Server, with};
use crate::sandbox::eventually;
use crate::stores::on_each_store;

const POLICY: &str = r#"
store_timeout = "20s"

[guards.ordered]
ordered_lock = { key = "{key}", lease_ttl = "10m" }
lock = { key = "{key}", ttl = "10m" }

[guards.ordered_with_max_hold]
extends = "ordered"
max_hold = "1s"

[guards.short]
lock = { key = "{key}", ttl = "5s" }

[guards.short_with_max_hold]
extends = "short"
max_hold = "500ms"

[guards.never_extended]
lock = { key = "{key}", ttl = "5s", auto_extend = false }
"#;

fn on_each_service(test: impl Fn(&Server) + Sync) {
    on_each_store(|store| test(&Server::start_with(POLICY, &["--store", store], &[])));
}

fn call(guard: &str, key: &str) -> Value {
    json!({ "guard": guard, "inputs": { "key": key } })
}

fn release(server: &Server, key: &str) {
    let released = server.post("operator/release", json!({ "key": key }));
    assert_eq!(released.ok()["leases"], 1);
}

fn renew_until_lost(server: &Server, permit: &Value) {
    let renew = || server.post("renew", json!({ "permit": permit }));
    eventually("the loss", || renew().status != 200);
    renew().problem(410, "lease_lost");
}

/// Runs the first of two tickets, loses its hold, and finishes it with `failure`.
fn assert_failure_is_a_retry(server: &Server, call: &Value, lose: impl FnOnce(&Value)) {
    let issue = |()| server.post("tickets", call.clone()).ok()["ticket"].take();
    let [first, second] = [(); 2].map(issue);
    let admit = |ticket| server.post("admit", with(call.clone(), "ticket", ticket));
    let permit = admit(&first).ok()["permit"].take();
    lose(&permit);

    let finished = server.finish(&permit, "failure").ok();
    admit(&second).problem(429, "not_your_turn");
    assert_eq!(finished["lease_lost"], true);
    assert_eq!(server.finish(&permit, "failure").ok(), finished);
    server.finish(&admit(&first).ok()["permit"], "success").ok();
    admit(&second).ok();
}

#[test]
fn a_failure_past_max_hold_is_a_retry() {
    on_each_service(|server| {
        let call = call("ordered_with_max_hold", "hung");
        assert_failure_is_a_retry(server, &call, |permit| renew_until_lost(server, permit));
    });
}

#[test]
fn a_failure_past_max_hold_is_a_retry_for_a_client_that_never_renewed() {
    on_each_service(|server| {
        let call = call("ordered_with_max_hold", "hung unawares");
        assert_failure_is_a_retry(server, &call, |_| thread::sleep(Duration::from_secs(2)));
    });
}

#[test]
fn a_failure_after_a_release_is_a_retry() {
    on_each_service(|server| {
        assert_failure_is_a_retry(server, &call("ordered", "released"), |permit| {
            release(server, "released");
            renew_until_lost(server, permit);
        });
    });
}

/// Repeats an admit until it counts as a new request, and gives the answers before that one.
fn repeat_until_new(server: &Server, admit: &Value, first: &Value) -> Vec<Answer> {
    let mut repeats = Vec::new();
    eventually("the lease's end", || {
        let answer = server.post("admit", admit.clone());
        if answer.status == 200 {
            assert_ne!(answer.json["ttl_ms"], 0, "admitted for no time");
        }
        if answer.json["fence"].as_u64() > first["fence"].as_u64() {
            assert_ne!(answer.json["permit"], first["permit"]);
            return true;
        }
        repeats.push(answer);
        thread::sleep(Duration::from_millis(200));
        false
    });
    assert!(!repeats.is_empty(), "the lease ended early");
    repeats
}

#[test]
fn a_repeated_admit_does_not_prolong_a_released_lease() {
    on_each_service(|server| {
        let admit = with(call("short", "repeated release"), "request_id", "r");
        let first = server.post("admit", admit.clone()).ok();
        release(server, "repeated release");
        for repeat in repeat_until_new(server, &admit, &first) {
            repeat.problem(410, "lease_lost");
        }
    });
}

#[test]
fn a_repeated_admit_does_not_prolong_a_lease_past_max_hold() {
    on_each_service(|server| {
        let admit = with(call("short_with_max_hold", "overdue"), "request_id", "r");
        let first = server.post("admit", admit.clone()).ok();
        renew_until_lost(server, &first["permit"]);
        for repeat in repeat_until_new(server, &admit, &first) {
            repeat.problem(410, "lease_lost");
        }
    });
}

#[test]
fn a_repeated_admit_shows_what_is_left_of_a_lease_that_is_never_extended() {
    on_each_service(|server| {
        let admit = with(call("never_extended", "fixed"), "request_id", "r");
        let first = server.post("admit", admit.clone()).ok();
        let mut ttls = Vec::new();
        for repeat in repeat_until_new(server, &admit, &first) {
            if repeat.status != 200 {
                // The last sixth of the ttl is the holder's time to stop.
                repeat.problem(410, "lease_lost");
                continue;
            }
            let repeat = repeat.ok();
            assert_eq!(repeat["permit"], first["permit"]);
            ttls.push(repeat["ttl_ms"].as_u64().unwrap());
        }
        assert!(ttls[0] <= first["ttl_ms"].as_u64().unwrap());
        assert!(
            ttls.is_sorted_by(|earlier, later| earlier > later),
            "{ttls:?}"
        );
    });
}

#[test]
fn metrics_count_a_repeat_after_a_loss_as_that_and_no_ending_that_came_too_late() {
    let server = Server::start_with(POLICY, &["--store", "memory:"], &[]);
    let admit = with(call("short", "k"), "request_id", "one");
    let permit = server.post("admit", admit.clone()).ok()["permit"].take();
    release(&server, "k");
    server.post("admit", admit).problem(410, "lease_lost");
    server.finish(&permit, "success").ok();
    server
        .finish(&permit, "failure")
        .problem(409, "already_ended");

    let metrics = server.get("/metrics").text;
    for label in [r#"verdict="lease_lost""#, r#"ending="success""#] {
        assert!(metrics.contains(label), "{metrics}");
    }
    assert!(!metrics.contains(r#"ending="failure""#), "{metrics}");
}
