//! Suspensions, overrides, cool-downs and observed rules.

use serde_json::{Value, json};

use super::server::{BOTH_TOKENS, POLICY, Server, lock, tokens, with};
use crate::sandbox::{AWKWARD, eventually};

fn start() -> Server {
    Server::start_with(POLICY, &[], BOTH_TOKENS)
}

fn controls(server: &Server) -> Vec<Value> {
    serde_json::from_value(server.get("/v1/controls").ok()["controls"].take()).unwrap()
}

#[test]
fn a_suspension_refuses_with_the_operators_words_which_stay_text() {
    let server = start();
    let order = json!({ "key": "k", "for_ms": 3_600_000, "why": AWKWARD, "by": AWKWARD });
    assert_eq!(server.operate("suspend", order).ok()["in_use"], false);

    let refused = server.post("admit", lock("k")).problem(429, "suspended");
    assert_eq!(refused.json["control"]["why"], AWKWARD);
    let seconds: u64 = refused.header("retry-after").unwrap().parse().unwrap();
    assert!((3_000..=3_600).contains(&seconds));
    assert!(!format!("{:?}", refused.headers).contains("img"));
    assert_eq!(server.get("/v1/status").ok()["controls"][0]["by"], AWKWARD);
    assert_eq!(
        server.get("/v1/controls?prefix=z").ok()["controls"],
        json!([])
    );
    let metrics = server.get("/metrics").text;
    assert!(metrics.contains(r#"reason="suspended""#) && !metrics.contains("img"));
    let log = server.sandbox.read("log");
    assert!(log.contains("[2J\\r\\nb"), "{log}");
    assert!(!log.contains("\x1b[2J") && !log.contains('\r'), "{log}");

    let unsuspend = || server.operate("unsuspend", json!({ "key": "k" })).ok();
    assert_eq!(unsuspend()["found"], true);
    assert_eq!(unsuspend()["found"], false);
    server.hold("k");
}

#[test]
fn a_guard_is_suspended_in_the_name_of_the_client() {
    let server = start();
    let guard = json!({ "guard": "lock" });
    let set = server
        .operate("suspend", with(guard.clone(), "by", " "))
        .ok();
    assert_eq!(set["control"]["by"], "operator@127.0.0.1");
    assert_eq!(set["in_use"], true);
    server.post("check", lock("k")).problem(429, "suspended");
    server.operate("unsuspend", guard).ok();
    server.hold("k");
    let misspelt = server.operate("suspend", json!({ "guard": "lokc" })).ok();
    assert_eq!(misspelt["in_use"], false);
}

#[test]
fn a_drain_says_whether_the_holders_ended_in_time() {
    let server = Server::start();
    let permit = server.hold("k");
    let order = |millis| json!({ "key": "k", "drain_ms": millis, "why": format!("{millis}") });
    let early = server.operate("suspend", order(1)).ok();
    assert_eq!(
        json!([early["drained"], early["in_use"]]),
        json!([false, true])
    );

    let draining = server.begin("operator/suspend", order(60_000));
    eventually("the suspension", || controls(&server)[0]["why"] == "60000");
    assert!(!draining.has_answer());
    server.finish(&permit, "success").ok();
    assert_eq!(draining.answer().ok()["drained"], true);
}

#[test]
fn the_command_the_service_and_the_dashboard_show_the_same_limits() {
    // With no store in its policy, the service has the command's.
    let server = Server::start_with("", &[], BOTH_TOKENS);
    let run = "tollgate run --semaphore k=5 --rate k=9/year -- true";
    server.sandbox.sh(run).exits(0);
    let _holder = server.sandbox.hold("--semaphore k=5");
    let assert_shown = |slots: u64, per_year: u64| {
        let command = server.sandbox.sh("tollgate status k --json").json();
        let service = server.get("/v1/status?prefix=k").ok();
        let dashboard = server.get("/dashboard/data/key?name=k").ok();
        let rows = dashboard["view"]["rows"].as_array().unwrap();
        let row_of = |rule: &str| rows.iter().find(|row| row["rule"] == rule).unwrap();
        for [rate, semaphore] in [
            [&command["keys"][0], &command["keys"][1]],
            [&service["keys"][0], &service["keys"][1]],
            ["rate_limit", "semaphore"].map(|rule| &row_of(rule)["status"]),
        ] {
            let window = &rate["rate_limit"]["windows"][0];
            assert_eq!(window["limit"], per_year, "{rate}");
            assert_eq!(window["remaining"], per_year - 1, "{rate}");
            assert_eq!(semaphore["semaphore"]["limit"], slots, "{semaphore}");
        }
    };
    assert_shown(5, 9);

    let ceiling = json!({ "key": "k", "limit": 1 });
    let floor = json!({ "key": "k", "limit": "20/year", "raise": true });
    for order in [ceiling, floor] {
        server.operate("override", order).ok();
    }
    assert_shown(1, 20);
    server.operate("override/clear", json!({ "key": "k" })).ok();
    assert_shown(5, 9);
}

#[test]
fn an_override_is_the_limit_until_it_is_cleared() {
    let server = start();
    let order = |limit: Value| json!({ "key": "tokens", "limit": limit });
    let set = server.operate("override", order(json!("10/year"))).ok();
    assert_eq!(set["in_use"], true);
    let refused = server
        .post("admit", tokens(11))
        .problem(429, "rate_limited");
    assert_eq!(refused.json["control"]["windows"][0]["limit"], 10);

    let floor = with(order(json!("500/year")), "raise", true);
    server.operate("override", floor).ok();
    assert_eq!(
        server.post("check", tokens(200)).ok()["windows"][0]["limit"],
        500
    );
    let slots = server.operate("override", order(json!(3))).ok();
    assert_eq!(slots["control"]["limit"], 3);

    let cleared = server.operate("override/clear", json!({ "key": "tokens" }));
    assert_eq!(cleared.ok()["found"], true);
    assert!(controls(&server).is_empty());
}

#[test]
fn a_client_starts_a_cool_down_and_an_operator_clears_it() {
    let server = start();
    let cool = |key| server.post("cool-down", json!({ "key": key, "for_ms": 600_000 }));
    assert_eq!(cool("tokens").ok()["in_use"], true);
    assert_eq!(cool("tokesn").ok()["in_use"], false);
    server.post("admit", tokens(1)).problem(429, "rate_limited");
    let cleared = server.operate("cool-down/clear", json!({ "key": "tokens" }));
    assert_eq!(cleared.ok()["found"], true);
    server.post("admit", tokens(1)).ok();
}

#[test]
fn a_bad_order_is_a_400_and_changes_nothing() {
    let server = Server::start();
    let long = "w".repeat(1025);
    let suspend = |name, value| ("suspend", with(json!({ "key": "k" }), name, value));
    let limit = |name, value| {
        (
            "override",
            with(json!({ "key": "k", "limit": 1 }), name, value),
        )
    };
    let guard_drain = json!({ "guard": "lock", "drain_ms": 1 });
    for ((action, body), cause) in [
        (("suspend", json!({})), "either key or guard"),
        (("unsuspend", json!({})), "either key or guard"),
        (suspend("guard", json!("g")), "either key or guard"),
        (("suspend", guard_drain), "needs a key"),
        (suspend("drain_ms", json!(60_001)), "60000 at most"),
        (suspend("for_ms", json!(0)), "1 ms"),
        (suspend("for_ms", json!(u64::MAX)), "10 years"),
        (suspend("why", json!(long)), "1,024"),
        (suspend("by", json!("a\0b")), "NUL"),
        (limit("limit", json!(-1)), "limit must be"),
        (limit("limit", json!(1.5)), "limit must be"),
        (limit("limit", json!(u64::MAX)), "10^15"),
        (limit("limit", json!("5/fortnight")), "not a period"),
        (limit("for_ms", json!(-1)), "for_ms"),
        (limit("why", json!(long)), "1,024"),
        (limit("key", json!("")), "empty"),
    ] {
        let answer = server.operate(action, body);
        answer.problem(400, "invalid").names(cause);
    }
    let for_ever = server.post("cool-down", json!({ "key": "k", "for_ms": u64::MAX }));
    for_ever.problem(400, "invalid").names("10 years");
    assert!(controls(&server).is_empty() && server.keys().is_empty());
}

#[test]
fn an_observed_refusal_is_in_the_body_and_a_counter_but_in_no_header() {
    let trial = "[guards.trial]\nrate_limit = { key = 't', limits = { year = 1 }, observe = true }";
    let server = Server::start_with(&format!("{POLICY}{trial}"), &[], &[]);
    let admit = || server.post("admit", json!({ "guard": "trial" }));
    let (first, second) = (admit(), admit());
    assert_eq!(second.headers.len(), first.headers.len());
    assert_eq!(first.ok().get("would_refuse"), None);
    assert_eq!(second.ok()["would_refuse"]["reason"], "rate_limited");

    let counter = r#"tollgate_observed_refusals_total{guard="trial",reason="rate_limited"}"#;
    assert_eq!(server.metric(counter), 1);
    assert_eq!(
        server.get("/v1/status").ok()["observed"][0]["would_refuse"],
        1
    );
}
