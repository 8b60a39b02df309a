//! A latest's requests.

use serde_json::{Value, json};

use super::server::{Server, with};
use crate::sandbox::eventually;

pub const POLICY: &str = r#"
store = "memory:"

[guards.index]
latest = { key = "{key}", lease_ttl = "10m" }

[guards.debounced]
latest = { key = "{key}", debounce = "2s" }

[guards.deploy]
latest = { key = "{key}", stop_older = true, lease_ttl = "10m" }
"#;

fn call(guard: &str) -> Value {
    json!({ "guard": guard, "inputs": { "key": "k" } })
}

fn issue(server: &Server, guard: &str) -> Value {
    server.post("tickets", call(guard)).ok()["ticket"].take()
}

#[test]
fn a_newer_ticket_supersedes_an_older_until_it_is_cancelled() {
    let server = Server::start_with(POLICY, &[], &[]);
    let [oldest, older, newest] = [(); 3].map(|()| issue(&server, "index"));
    let deliver = |ticket| server.post("admit", with(call("index"), "ticket", ticket));
    deliver(&oldest).problem(409, "superseded");
    assert_eq!(server.keys()[0]["latest"]["newest"], newest);
    let cancel = json!({ "ticket": newest });
    server.post("tickets/cancel", cancel).ok();
    deliver(&older).ok();
}

#[test]
fn a_wait_that_is_cut_short_hands_over_its_request_and_neither_kind_of_repeat_is_a_new_one() {
    let server = Server::start_with(POLICY, &["--max-wait", "50ms"], &[]);
    let running = server.post("admit", call("index")).ok()["permit"].take();
    let request = with(call("index"), "request_id", "second");
    let refusal = || {
        let refused = server.post("admit", request.clone());
        refused.problem(429, "latest_running").json
    };
    let first = refusal();
    assert_eq!(first["could_not_wait"], "max_wait");
    assert_eq!(refusal()["ticket"], first["ticket"]);

    server.finish(&running, "success").ok();
    let presented = with(call("index"), "ticket", &first["ticket"]);
    let permit = server.post("admit", presented).ok()["permit"].take();
    server.finish(&permit, "success").ok();
    assert_eq!(server.keys()[0]["latest"]["unserved"], false);
}

#[test]
fn a_renewal_tells_a_run_that_it_is_superseded_and_the_newer_waits_for_its_end() {
    let server = Server::start_with(POLICY, &[], &[]);
    let older = server.post("admit", call("deploy")).ok()["permit"].take();
    let newer = server.wait_with(call("deploy"), 1);
    let lost = server.post("renew", json!({ "permit": older }));
    assert_eq!(
        lost.problem(410, "superseded").json["verdict"],
        "lease_lost"
    );
    assert!(!newer.has_answer());
    server.finish(&older, "retry").ok();
    newer.answer().ok();
}

#[test]
fn a_client_that_hangs_up_while_it_waits_takes_its_request_back() {
    let server = Server::start_with(POLICY, &[], &[]);
    let running = server.post("admit", call("index")).ok()["permit"].take();
    let older = issue(&server, "index");
    drop(server.wait_with(call("index"), 1));
    let newest = || server.keys()[0]["latest"]["newest"].take();
    eventually("the older is restored", || newest() == older);
    server.finish(&running, "success").ok();
}
