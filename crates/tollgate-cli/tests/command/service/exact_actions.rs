//! Actions that say what their sender saw.

use serde_json::json;

use super::server::{Server, ledger, lock, tokens, with};

#[test]
fn an_action_on_what_has_changed_is_a_conflict_and_does_nothing() {
    let server = Server::start();
    let ticket = server.post("tickets", ledger()).ok()["ticket"].take();
    server.post("admit", tokens(1)).ok();
    let cool_down = json!({ "key": "tokens", "for_ms": 60_000 });
    server.post("cool-down", cool_down).ok();
    server.hold("k");
    let control = json!({ "key": "other", "limit": 1 });
    server.operate("override", control).ok();
    server.operate("suspend", json!({ "key": "other" })).ok();
    let state = || {
        let versions = server.keys().into_iter().map(|mut it| it["version"].take());
        let mut controls = server.get("/v1/controls").ok()["controls"].take();
        let set_at = [0, 1].map(|index| controls[index]["set_at"].take());
        (Vec::from_iter(versions), set_at)
    };
    let (before, earlier) = (state(), "2020-01-01T00:00:00Z");

    for (action, body) in [
        (
            "release",
            json!({ "key": "k", "holder_id": "0", "force": true }),
        ),
        ("skip", json!({ "ticket": ticket, "if_state": "failed" })),
        (
            "reset",
            json!({ "rule": "lock", "key": "k", "if_version": "0" }),
        ),
        (
            "cool-down/clear",
            json!({ "key": "tokens", "if_version": "0" }),
        ),
        ("suspend", json!({ "key": "other", "if_set_at": earlier })),
        ("unsuspend", json!({ "key": "other", "if_set_at": earlier })),
        (
            "override",
            json!({ "key": "other", "limit": 2, "if_set_at": earlier }),
        ),
        (
            "override/clear",
            json!({ "key": "other", "if_set_at": earlier }),
        ),
    ] {
        server.operate(action, body).problem(409, "changed");
        assert_eq!(state(), before, "{action}");
    }
}

#[test]
fn a_later_lease_of_the_same_request_is_another_holder() {
    let server = Server::start();
    let request = with(lock("k"), "request_id", "r1");
    server.post("admit", request.clone()).ok();
    let shown = server.keys().remove(0);
    let release = json!({ "key": "k", "holder_id": shown["holders"][0]["id"], "force": true });
    server.operate("release", release.clone()).ok();
    server.post("admit", request).ok();

    server.operate("release", release).problem(409, "changed");
    let reset = json!({ "rule": "lock", "key": "k", "if_version": shown["version"] });
    server.operate("reset", reset).problem(409, "changed");
    assert_eq!(server.keys()[0]["holder_count"], 1);
}

#[test]
fn a_condition_that_cannot_be_read_names_its_cause() {
    let server = Server::start();
    let ticket = server.post("tickets", ledger()).ok()["ticket"].take();
    for (action, body, cause) in [
        (
            "release",
            json!({ "key": "k", "rule": "period" }),
            "semaphore",
        ),
        (
            "skip",
            json!({ "ticket": ticket, "if_state": "faild" }),
            "failed",
        ),
        (
            "reset",
            json!({ "rule": "lock", "key": "k", "bucket": "2026" }),
            "only a period",
        ),
        (
            "unsuspend",
            json!({ "key": "k", "if_set_at": "yesterday" }),
            "parse",
        ),
    ] {
        let answer = server.operate(action, body);
        answer.problem(400, "invalid").names(cause);
    }
    let search = server.get(&format!("/v1/status?search={}", "x".repeat(2_049)));
    search.problem(400, "invalid").names("2,048 bytes");
}
