//! `history` and `overdue`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually};

const POLICY: &str = ".config/tollgate/config.toml";

fn runs(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let history = sandbox.sh(&format!("tollgate history {name} --json"));
    serde_json::from_value(history.exits(0).json()["runs"].take()).unwrap()
}

#[test]
fn a_killed_run_shows_as_lost_and_a_failed_one_with_its_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.sh("tollgate history").exits(0).shows("No run");
    let rules = "--period backup=year --period-at 2026-05-15";
    let killed = sandbox.hold(&format!("{rules} --ttl 2s --label first"));
    let outcome = || runs(&sandbox, "backup")[0]["outcome"].take();
    eventually("a running entry", || !runs(&sandbox, "backup").is_empty());
    assert_eq!(outcome(), "running");
    killed.signal(Signal::SIGKILL);
    eventually("the end of its lease", || outcome() == "lost");

    for code in [3, 75, 0] {
        let run = format!("tollgate run {rules} --wait 30s -- sh -c 'exit {code}'");
        sandbox.sh(&run).exits(code);
    }
    let summary = |run: &Value| json!([run["outcome"], run["exit_code"], run["label"]]);
    let newest_first = [
        json!(["success", 0, null]),
        json!(["retry", 75, null]),
        json!(["failure", 3, null]),
        json!(["lost", null, "first"]),
    ];
    let found = Vec::from_iter(runs(&sandbox, "").iter().map(summary));
    assert_eq!(found, newest_first);
    (sandbox.sh("tollgate history backup").exits(0))
        .shows("Z  backup  failure")
        .shows("exit code 3, for 2026, by sh@")
        .shows("label \"first\"");
}

#[test]
fn a_flag_beats_the_guards_history_which_beats_the_default() {
    let sandbox = Sandbox::new();
    let policy = "
        [guards.nightly]
        period = { key = 'n', every = 'year' }
        [guards.unrecorded]
        period = { key = 'u', every = 'year' }
        history = 0
        [guards.short]
        lock = 's'
        history = 1";
    sandbox.write(POLICY, policy);
    for (rules, tries, name, kept) in [
        ("--period p=year", 21, "p", 20),
        ("--period q=year --history 0", 1, "q", 0),
        ("--lock k", 1, "false", 0),
        ("--lock k --history 5", 1, "false", 1),
        ("--guard nightly", 1, "nightly", 1),
        ("--guard unrecorded", 1, "unrecorded", 0),
        ("--guard short", 2, "short", 1),
        ("--guard short --history 2", 3, "short", 2),
    ] {
        for _ in 0..tries {
            let run = sandbox.sh(&format!("tollgate run {rules} -- false"));
            run.exits(1);
        }
        assert_eq!(runs(&sandbox, name).len(), kept, "{rules}");
    }
}

#[test]
fn a_period_of_the_policy_is_overdue_until_it_succeeds() {
    let sandbox = Sandbox::new();
    let policy = "
        [guards.bill]
        period = { key = 'billing', every = 'year', due = '1ms' }
        [guards.report]
        period = { key = 'report', every = 'year', due = '1ms' }";
    sandbox.write(POLICY, policy);
    sandbox.sh("tollgate run --guard report -- true").exits(0);
    sandbox.sh("tollgate run --guard bill -- false").exits(1);
    (sandbox.sh("tollgate overdue").exits(1))
        .shows("overdue: period \"billing\" of guard \"bill\" has no success")
        .shows("ok: period \"report\"");
    let quiet = sandbox.sh("tollgate overdue --quiet").exits(1);
    assert_eq!(quiet.shows("billing").stdout.lines().count(), 1);
    let findings = sandbox.sh("tollgate overdue --json").exits(1).json();
    assert_eq!(findings["overdue"], true);
    assert_eq!(findings["periods"][1]["overdue"], false);

    sandbox.sh("tollgate run --guard bill -- true").exits(0);
    sandbox.sh("tollgate overdue --quiet").exits(0).prints("");
}

#[test]
fn a_period_that_flags_give_is_checked_in_its_zone() {
    let sandbox = Sandbox::new();
    let period = "--period p=year --zone Asia/Tokyo";
    let overdue = || sandbox.sh(&format!("tollgate overdue {period} --due 1s"));
    overdue().exits(1).shows("-12-31T15:00:01Z");
    let run = sandbox.sh(&format!("tollgate run {period} -- true"));
    run.exits(0);
    overdue().exits(0).shows("is done");
}

#[test]
fn having_nothing_to_check_does_not_pass_for_health() {
    let sandbox = Sandbox::new();
    let per_tenant = "[guards.bill]\nperiod = { key = 'b:{id}', every = 'day', due = '1h' }";
    sandbox.write("policy.toml", per_tenant);
    for (flags, cause) in [
        ("", "nothing to check"),
        ("--json --config policy.toml", "nothing to check"),
        ("--period p=day", "--due"),
        ("--due 6h", "--period"),
        ("--zone UTC", "--period"),
        ("--period p=day --due 3d", "forgotten"),
        ("--period p=day --due 6h --zone Mars", "Mars"),
    ] {
        let ran = sandbox.sh(&format!("tollgate overdue {flags}"));
        ran.exits(2).prints("").says(cause);
    }
}
