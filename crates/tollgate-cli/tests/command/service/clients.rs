//! The manual's clients. Their guard's lease lasts 3 s.

use std::process::Stdio;

use serde_json::json;

use super::server::{BOTH_TOKENS, OPERATOR_TOKEN, POLICY, Server, TOKEN};
use crate::sandbox::{Job, UNTIL_GO, eventually};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/clients");

const PYTHON: &str = r#"
import os, pathlib, sys, time
from guarded import Problem, guarded
try:
    with guarded("brief", key="k") as permit:
        pathlib.Path("started").write_text("\n")
        while os.path.exists("policy.toml") and not os.path.exists("go"):
            if permit.lost:
                sys.exit(143)
            time.sleep(0.02)
except Problem as problem:
    sys.exit(0 if problem.verdict == "skipped" else 75)
"#;

fn start(server: &Server, arguments: &[&str]) -> Job {
    let mut command = server.sandbox.command(arguments[0]);
    command
        .args(&arguments[1..])
        .env("TOLLGATE_URL", server.url())
        .env("TOLLGATE_TOKEN", TOKEN)
        .env("PYTHONPATH", CLIENTS)
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .stderr(Stdio::null());
    Job(command.spawn().unwrap())
}

fn guards_renews_and_finishes(client: &[&str]) {
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    let started = server.sandbox.path("started");
    let run = || {
        let job = start(&server, client);
        server.sandbox.await_line("started");
        std::fs::remove_file(&started).unwrap();
        job
    };

    let mut released = run();
    let release = json!({ "key": "k" }).to_string();
    let release = server.send_as(OPERATOR_TOKEN, "POST /v1/operator/release", release);
    release.answer().ok();
    assert_eq!(released.code(), Some(143));

    let mut holder = run();
    assert_eq!(start(&server, client).code(), Some(75));
    let age = || server.keys()[0]["holders"][0]["age_ms"].as_u64().unwrap();
    eventually("a lease older than its ttl", || age() > 3_000);
    server.sandbox.write("go", "");
    assert_eq!(holder.code(), Some(0));

    assert_eq!(start(&server, client).code(), Some(0));
    assert!(!started.exists());
}

#[test]
fn the_curl_client_guards_renews_and_finishes() {
    let (script, work) = (
        format!("{CLIENTS}/guarded.sh"),
        format!("echo > started; {UNTIL_GO}"),
    );
    guards_renews_and_finishes(&[&script, "brief", r#"{"key": "k"}"#, "sh", "-c", &work]);
}

#[test]
fn the_python_client_guards_renews_and_finishes() {
    guards_renews_and_finishes(&["python3", "-c", PYTHON]);
}
