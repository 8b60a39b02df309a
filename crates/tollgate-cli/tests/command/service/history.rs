//! History and overdue periods, and their gauges.

use serde_json::{Value, json};
use tollgate_testkit::Redis;

use super::server::{Server, with};
use crate::sandbox::{AWKWARD, eventually};

const POLICY: &str = r#"
store = "memory:"

[guards.bill]
period = { key = "billing", every = "year", due = "1ms" }
history = 10

[guards."odd \"name\"\n"]
lock = "odd"
history = 10

[guards.tenant]
period = { key = "tenant:{id}", every = "year", due = "1ms" }
"#;

const OVERDUE: &str = r#"tollgate_period_overdue{guard="bill"}"#;
const LAST_SUCCESS: &str = r#"tollgate_last_success_timestamp_seconds{guard="bill"}"#;

fn bill(server: &Server) -> Value {
    let admit = json!({ "guard": "bill", "label": AWKWARD });
    server.post("admit", admit).ok()["permit"].take()
}

/// Gives the scrape that has `line`.
#[track_caller]
fn await_gauge(server: &Server, line: &str) -> String {
    let mut text = String::new();
    eventually(line, || {
        let scrape = server.get("/metrics");
        assert_eq!(scrape.status, 200);
        text = scrape.text;
        text.lines().any(|found| found == line)
    });
    text
}

#[test]
fn each_run_has_its_label_and_what_its_ending_said() {
    let server = Server::start_with(POLICY, &[], &[]);
    let long = "n".repeat(1025);
    let mislabelled = server.post("admit", json!({ "guard": "bill", "label": long }));
    mislabelled.problem(400, "invalid").names("label");

    let permit = bill(&server);
    assert_eq!(server.keys()[0]["holders"][0]["caller_label"], AWKWARD);
    let failure = json!({ "permit": permit, "outcome": "failure", "exit_code": -3 });
    let wordy = server.post("finish", with(failure.clone(), "note", &long));
    wordy.problem(400, "invalid").names("note");
    server.post("renew", json!({ "permit": permit })).ok();
    server.post("finish", with(failure, "note", AWKWARD)).ok();

    let pause = json!({ "permit": bill(&server), "max_ms": 600_000, "note": "for approval" });
    let paused = server.post("pause", pause).ok();
    server
        .post("resume", with(paused, "label", "approved"))
        .ok();

    let runs = |query| -> Vec<Value> {
        let mut history = server.get(&format!("/v1/history{query}")).ok();
        serde_json::from_value(history["runs"].take()).unwrap()
    };
    let summary =
        |run: &Value| json!([run["outcome"], run["label"], run["exit_code"], run["note"]]);
    let newest_first = [
        json!(["running", "approved", null, null]),
        json!(["paused", AWKWARD, null, "for approval"]),
        json!(["failure", AWKWARD, -3, AWKWARD]),
    ];
    let found = Vec::from_iter(runs("?name=bill").iter().map(summary));
    assert_eq!(found, newest_first);
    assert_eq!(runs("?limit=2").len(), 2);
    assert!(runs("?name=other").is_empty());
    server.get("/v1/history?limit=0").problem(400, "invalid");
}

#[test]
fn a_period_is_overdue_in_the_api_and_the_gauges_until_it_succeeds() {
    let server = Server::start_with(POLICY, &[], &[]);
    let findings = server.get("/v1/overdue").ok();
    assert_eq!(findings["overdue"], true);
    assert_eq!(findings["periods"][0]["key"], "billing");
    let scrape = await_gauge(&server, &format!("{OVERDUE} 1"));
    assert!(scrape.contains(&format!("{LAST_SUCCESS} 0\n")), "{scrape}");
    assert!(scrape.contains(r#"{guard="odd \"name\"\n"} 0"#), "{scrape}");
    assert!(scrape.contains("tollgate_guard_gauges_complete 1"));
    assert!(!scrape.contains("tenant"), "{scrape}");

    let began = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    server.finish(&bill(&server), "success").ok();
    assert_eq!(server.get("/v1/overdue").ok()["overdue"], false);
    let scrape = await_gauge(&server, &format!("{OVERDUE} 0"));
    assert!(!scrape.contains("img"), "{scrape}");
    assert!(server.metric(LAST_SUCCESS) >= began);
}

#[test]
fn a_policy_with_nothing_due_does_not_pass_for_healthy() {
    Server::start()
        .get("/v1/overdue")
        .problem(404, "nothing_due");
}

#[test]
fn a_scrape_leaves_out_what_a_silent_store_cannot_tell() {
    let redis = Redis::start();
    // A scrape that waited for this would outlast the test's patience.
    let flags = ["--store", &redis.url(), "--store-timeout", "10m"];
    let server = Server::start_with(POLICY, &flags, &[]);
    server.finish(&bill(&server), "success").ok();
    await_gauge(&server, &format!("{OVERDUE} 0"));

    redis.suspend();
    let scrape = await_gauge(&server, "tollgate_guard_gauges_complete 0");
    assert!(!scrape.contains(OVERDUE) && !scrape.contains(LAST_SUCCESS));
    assert!(scrape.contains("tollgate_calls_total"));
}
