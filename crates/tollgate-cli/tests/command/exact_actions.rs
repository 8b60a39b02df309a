//! An operator's actions on one exact target.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn first_key(sandbox: &Sandbox, prefix: &str) -> Value {
    let status = sandbox.sh(&format!("tollgate status {prefix} --json"));
    status.exits(0).json()["keys"][0].take()
}

#[test]
fn release_can_name_its_rule_and_its_holder() {
    let sandbox = Sandbox::new();
    let rules = ["--lock db", "--semaphore db=5", "--semaphore db=5"];
    let _jobs = rules.map(|rules| sandbox.hold(&format!("{rules} --ttl 1h")));
    let release = |flags: &str| sandbox.sh(&format!("tollgate release db --force {flags}"));
    release("--rule lock").exits(0).shows("freed 1 lease");

    let slots = first_key(&sandbox, "db");
    assert_eq!(slots["holder_count"], 2);
    let id = slots["holders"][0]["id"].as_str().unwrap();
    sandbox.sh("tollgate status").shows(&format!("id {id}"));
    release(&format!("--holder-id ' {id} '")).shows("freed 1 lease");
    release(&format!("--holder-id {id}")).shows("nothing was released");
    let left = first_key(&sandbox, "db")["holders"].take();
    assert_eq!(left.as_array().unwrap().len(), 1);
    assert_eq!(left[0]["id"], slots["holders"][1]["id"]);
}

#[test]
fn reset_can_name_its_bucket() {
    let sandbox = Sandbox::new();
    let run = "for day in 14 15; do
        tollgate run --quiet --period backup=day --period-at 2026-05-$day -- echo $day
    done";
    sandbox.sh(run).prints("14\n15\n");
    let reset = |words: &str| sandbox.sh(&format!("tollgate reset {words}"));
    reset("period backup --bucket 2026-05-16").shows("has nothing to reset");
    reset("period backup --bucket 2026-05-15").shows("reset bucket \"2026-05-15\"");
    sandbox.sh(run).prints("15\n");

    for (words, cause) in [
        (
            "lock backup --bucket 2026-05-15",
            "only a period has buckets",
        ),
        ("period backup --bucket ''", "a bucket"),
        ("period backup --bucket 2026-05-15T02:00", "has no colon"),
        ("period backup --if-version 0", "name that too"),
    ] {
        reset(words).exits(2).says(cause);
    }
    sandbox.sh(run).prints("");
}

#[test]
fn reset_leaves_a_key_that_has_changed_since_its_version() {
    let sandbox = Sandbox::new();
    let issue_and_look = || {
        sandbox.sh("tollgate ticket line").exits(0);
        first_key(&sandbox, "line")["version"].take()
    };
    let reset = |version| {
        sandbox.sh(&format!(
            "tollgate reset ordered line --if-version {version}"
        ))
    };
    let (old, new) = (issue_and_look(), issue_and_look());
    reset(old).exits(0).shows("was not reset");
    let line = first_key(&sandbox, "line")["ordered_lock"].take();
    assert_eq!(line["ticket_count"], 2);
    reset(new).exits(0).shows("reset ordered");
    let status = sandbox.sh("tollgate status --json").json();
    assert_eq!(status["keys"], json!([]));
}
