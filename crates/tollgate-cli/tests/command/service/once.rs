//! A once's results and fingerprints.

use serde_json::{Value, json};

use super::server::{BOTH_TOKENS, Server, with};
use crate::sandbox::AWKWARD;

const POLICY: &str = r#"
store = "memory:"

[guards.pay]
once = { key = "pay:{id}", retain = "1d" }
"#;

fn pay(id: u32, fingerprint: &str) -> Value {
    json!({ "guard": "pay", "inputs": { "id": id }, "fingerprint": fingerprint })
}

fn finish(server: &Server, call: Value, outcome: &str, result: &str) {
    let permit = server.post("admit", call).ok()["permit"].take();
    let ending = json!({ "permit": permit, "outcome": outcome, "result": result });
    server.post("finish", ending).ok();
}

#[test]
fn a_skip_has_the_result_of_the_success_with_its_fingerprint() {
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    finish(&server, pay(1, "coffee"), "failure", "declined");
    finish(&server, pay(1, "tea"), "success", AWKWARD);

    for action in ["admit", "check"] {
        let skip = server.post(action, pay(1, "tea")).problem(409, "once_done");
        assert_eq!(skip.json["result"], AWKWARD);
        let other = server.post(action, pay(1, "coffee"));
        assert!(other.problem(422, "fingerprint_mismatch").json["result"].is_null());
    }
    assert_eq!(server.keys()[0]["once"]["done"], true);
    assert!(!server.get("/v1/status").text.contains("img"));

    let reset = json!({ "rule": "once", "key": "pay:1" });
    assert_eq!(server.operate("reset", reset).ok()["found"], true);
    server.post("admit", pay(1, "coffee")).ok();
}

#[test]
fn a_result_of_64_kib_is_kept_however_it_is_escaped_and_a_larger_is_still_a_success() {
    let server = Server::start_with(POLICY, &[], &[]);
    let largest = "\u{1}".repeat(64 * 1_024);
    finish(&server, pay(1, "tea"), "success", &largest);
    finish(&server, pay(2, "tea"), "success", &format!("{largest}."));

    let skip = |id| {
        server
            .post("admit", pay(id, "tea"))
            .problem(409, "once_done")
    };
    assert!(skip(1).json["result"] == *largest);
    let without = skip(2).json;
    assert!(without["result"].is_null() && without["result_too_large"] == true);
}

#[test]
fn a_waiting_duplicate_is_handed_the_result() {
    let server = Server::start_with(POLICY, &[], &[]);
    let permit = server.post("admit", pay(1, "tea")).ok()["permit"].take();
    let racer = server.post("admit", pay(1, "tea"));
    racer.problem(429, "once_running");
    let waiter = server.wait_with(with(pay(1, "tea"), "wait_ms", 60_000), 1);
    let ending = json!({ "permit": permit, "outcome": "success", "result": "ch_1" });
    server.post("finish", ending).ok();
    let skip = waiter.answer().problem(409, "once_done");
    assert_eq!(skip.json["result"], "ch_1");
}
