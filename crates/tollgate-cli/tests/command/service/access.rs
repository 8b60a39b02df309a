use serde_json::json;

use super::http;
use super::server::{BOTH_TOKENS, OPERATOR_TOKEN, POLICY, Server, TOKEN, lock};
use crate::sandbox::Sandbox;

const RELEASE: &str = "POST /v1/operator/release";
const KEY: &str = r#"{"key": "k"}"#;

#[test]
fn each_token_opens_only_its_own_routes() {
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    for line in [
        "POST /v1/admit",
        "POST /v1/cool-down",
        "GET /v1/status",
        "GET /v1/controls",
        "GET /dashboard/data/now",
        "GET /v1/history",
        "GET /v1/overdue",
        "GET /metrics",
        RELEASE,
    ] {
        let wrong = server.send_as("wrong", line, "").answer();
        wrong.problem(401, "unauthorized");
        let none = http::send(server.address, line, &[], b"").answer();
        assert_eq!(none.header("www-authenticate"), Some("Bearer"));
    }
    for line in ["GET /", "GET /healthz", "GET /openapi.json"] {
        let headers = [("host", "gate.internal")];
        http::send(server.address, line, &headers, b"")
            .answer()
            .ok();
    }
    server.hold("k");
    for action in [
        "release",
        "skip",
        "reset",
        "suspend",
        "unsuspend",
        "override",
        "override/clear",
        "cool-down/clear",
    ] {
        let attempt = server.post(&format!("operator/{action}"), json!({}));
        attempt.problem(403, "operator_only");
    }
    assert_eq!(
        server.send_as(OPERATOR_TOKEN, RELEASE, KEY).answer().ok()["leases"],
        1
    );
}

#[test]
fn one_token_alone_never_opens_the_operators_routes() {
    let server = Server::start_with(POLICY, &[], &BOTH_TOKENS[..1]);
    let attempt = server.send_as(TOKEN, RELEASE, KEY).answer();
    attempt.problem(403, "operator_actions_off");

    let server = Server::start_with(POLICY, &[], &BOTH_TOKENS[1..]);
    server.send_as("", "GET /v1/status", "").answer().ok();
    server
        .send_as("", RELEASE, KEY)
        .answer()
        .problem(403, "operator_only");
}

#[test]
fn it_refuses_to_start_with_too_little_protection() {
    let sandbox = Sandbox::new();
    let serve = |variables: &str| {
        let line =
            format!("{variables} timeout 20 tollgate serve --store memory: --listen 0.0.0.0:0");
        sandbox.sh(&line).exits(2)
    };
    serve("").says("TOLLGATE_OPERATOR_TOKEN");
    serve(&format!("TOLLGATE_TOKEN={TOKEN}")).says("other machines");
    serve(&format!("TOLLGATE_OPERATOR_TOKEN={TOKEN}")).says("other machines");
    serve(&format!(
        "TOLLGATE_TOKEN={TOKEN} TOLLGATE_OPERATOR_TOKEN={TOKEN}"
    ))
    .says("must differ");
    let short = serve("TOLLGATE_TOKEN=hunter2").says("16 to 1,024");
    assert!(!short.stderr.contains("hunter2"));
}

#[test]
fn a_token_file_may_be_as_an_editor_saved_it() {
    let sandbox = Sandbox::new();
    sandbox.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let path = sandbox.path("token");
    let server = Server::start_with(POLICY, &["--token-file", path.to_str().unwrap()], &[]);
    server.hold("k");
    assert_eq!(
        server.send_as("", "GET /v1/status", "").answer().status,
        401
    );
}

#[test]
fn another_origin_or_a_foreign_host_can_neither_read_nor_act() {
    let server = Server::start();
    let send =
        |line, headers: &[_]| http::send(server.address, line, headers, KEY.as_bytes()).answer();
    for line in ["GET /v1/status", "GET /metrics", RELEASE] {
        for header in [
            ("origin", "http://other.example"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
            ("sec-fetch-site", "same-site"),
        ] {
            let answer = send(line, &[header]).problem(403, "foreign_origin");
            assert_eq!(answer.header("access-control-allow-origin"), None);
        }
        for host in [
            "other.example",
            "localhost.example:7411",
            "127.0.0.1.example",
        ] {
            send(line, &[("host", host)]).problem(403, "foreign_host");
        }
        for host in ["localhost:9", "[::1]:9"] {
            let origin = format!("http://{host}");
            let headers = [("host", host), ("origin", origin.as_str())];
            http::send(server.address, line, &headers, KEY.as_bytes())
                .answer()
                .ok();
        }
    }
}

#[test]
fn a_client_cannot_write_its_own_permit() {
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    let signed = server.post("admit", lock("k")).ok()["permit"].take();
    let (_, signature) = signed.as_str().unwrap().split_once('.').unwrap();

    // A service with no key prints bare tokens, as anyone with the library could.
    let own = Server::start();
    let bill = || own.post("admit", json!({ "guard": "bill" })).ok()["permit"].take();
    let permit = bill();
    let bare = permit.as_str().unwrap();
    for written in [
        bare.into(),
        format!("{bare}."),
        format!("{bare}.{signature}"),
    ] {
        server
            .finish(&json!(written), "success")
            .problem(403, "bad_signature");
    }
    let paused = own
        .post("pause", json!({ "permit": permit, "max_ms": 1_000 }))
        .ok();
    server.post("resume", paused).problem(403, "bad_signature");
    server.post("check", json!({ "guard": "bill" })).ok();

    let elsewhere = Server::start_with(POLICY, &["--namespace", "other"], BOTH_TOKENS);
    elsewhere
        .finish(&signed, "success")
        .problem(403, "bad_signature");
}

#[test]
fn a_permit_that_the_first_release_signed_is_still_recognised() {
    let permit = "tgd1_BGxvY2sYNWVmMTcwNzc5NWRjZmVmMDAwMDAwMDAwAfTT48n_4LEGAAEEAWsAgJycOQEBAAEBawAA\
                  AIN5Q84.h8R-8fxyZ8vflTL7IqxpCw";
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    let finish = server.finish(&json!(permit), "success").ok();
    assert_eq!(finish["lease_lost"], true);
}
