//! `suspend`, `unsuspend`, `override` and `cool-down`.

use serde_json::{Value, json};
use tollgate_testkit::Redis;

use crate::sandbox::{AWKWARD, Sandbox};

const POLICY: &str = ".config/tollgate/config.toml";

fn controls(sandbox: &Sandbox) -> Value {
    sandbox.sh("tollgate status --json").json()["controls"].take()
}

#[test]
fn a_suspended_run_is_refused_with_the_operators_words_until_it_is_lifted() {
    let sandbox = Sandbox::new();
    let run = "tollgate run --lock db --rate api=9/year";
    sandbox.sh(&format!("{run} -- true")).exits(0);
    let suspend = sandbox.sh("USER=ada tollgate suspend api --for 1h --why 'their outage'");
    suspend.exits(0).shows("is suspended for 1h").says_nothing();

    let refused = sandbox.sh(&format!("{run} -- echo ran")).exits(75);
    refused.prints("").says("(suspended)").says("their outage");
    let quiet = sandbox.sh(&format!("{run} -q --refused-exit-code 3 -- true"));
    quiet.exits(3).says_nothing();
    let verdict = sandbox.sh(&format!("{run} --json -- true")).json();
    assert_eq!(verdict["reason"], "suspended");
    assert_eq!(verdict["control"]["why"], "their outage");

    let status = sandbox.sh("tollgate status").shows("by \"ada@").stdout;
    let (above_keys, _) = status.split_once("KEY").unwrap();
    assert!(above_keys.contains("key \"api\" is suspended"), "{status}");
    assert_eq!(controls(&sandbox)[0]["key"], "api");

    let unsuspend = || sandbox.sh("tollgate unsuspend api").exits(0);
    unsuspend().shows("no longer suspended");
    unsuspend().shows("was not suspended");
    sandbox.sh(&format!("{run} -- echo ran")).prints("ran\n");
}

#[test]
fn a_guard_is_suspended_apart_from_its_keys() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, "[guards.pay]\nlock = 'bank'");
    let suspend = sandbox.sh("tollgate suspend --guard pay");
    suspend.exits(0).says_nothing();
    sandbox.sh("tollgate check --lock bank").exits(0);
    sandbox.sh("tollgate unsuspend pay").shows("was not");
    sandbox.sh("tollgate check --guard pay").exits(75);
    sandbox.sh("tollgate unsuspend --guard pay").exits(0);
    sandbox.sh("tollgate check --guard pay").exits(0);
}

#[test]
fn a_drain_gives_up_when_its_suspension_ends() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--lock db");
    let drain = sandbox.sh("tollgate suspend db --drain --for 100ms");
    drain.exits(75).says("ended before \"db\" had drained");
}

#[test]
fn an_override_lowers_or_raises_limits_and_says_whose() {
    let sandbox = Sandbox::new();
    let slots = "tollgate check --semaphore cpu=4 --weight";
    let lowered = sandbox.sh("tollgate override cpu=2 --why heat").exits(0);
    lowered.shows("each caller whose semaphore has a limit above 2");
    sandbox.sh(&format!("{slots} 3")).exits(75).shows("heat");
    let raised = sandbox.sh("tollgate override cpu=8 --raise").exits(0);
    raised.shows("a limit below 8");
    sandbox.sh(&format!("{slots} 8")).exits(0);
    sandbox
        .sh("tollgate override cpu --clear")
        .shows("no longer");
    sandbox.sh(&format!("{slots} 8")).exits(77);

    let rate = "tollgate run --rate a=b=9/year --json -- true";
    let lowered = sandbox.sh("tollgate override a=b=1/year,5/s --for 1h");
    lowered
        .exits(0)
        .shows("allows more than 1 per year or 5 per");
    sandbox.sh(rate).exits(0);
    let verdict = sandbox.sh(rate).exits(75).json();
    assert_eq!(verdict["windows"][0]["limit"], 1);
    assert!(verdict["control"]["time_left_ms"].as_u64().unwrap() <= 3_600_000);
    let slip = sandbox.sh("tollgate override a=b=1/year --clear");
    slip.shows("takes the key without a limit");
    sandbox.sh("tollgate override a=b --clear").exits(0);
    sandbox.sh(rate).exits(0);
}

#[test]
fn clearing_a_cool_down_keeps_the_usage() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("tollgate run --rate api=9/year -- true")
        .exits(0);
    sandbox.sh("tollgate cool-down api 1h").says_nothing();
    let check = || sandbox.sh("tollgate check --rate api=9/year");
    check().exits(75);
    let clear = || sandbox.sh("tollgate cool-down api --clear").exits(0);
    clear().shows("no longer cooling down");
    clear().shows("was not cooling down");
    check().exits(0);
    sandbox.sh("tollgate status").shows("8 of 9 left");
}

#[test]
fn a_name_that_nothing_uses_gets_a_warning() {
    let sandbox = Sandbox::new();
    let orders = |key| {
        let orders = ["suspend KEY", "override KEY=1", "cool-down KEY 1h"];
        orders.map(|order| sandbox.sh(&format!("tollgate {}", order.replace("KEY", key))))
    };
    for ran in orders("strip") {
        ran.exits(0).says("nothing is using the key \"strip\"");
    }
    let misspelt_guard = || sandbox.sh("tollgate suspend --guard pya").exits(0);
    misspelt_guard().says("only in this user's own store");
    let elsewhere = sandbox.sh("tollgate suspend --guard pya --store sqlite:other.db");
    elsewhere.exits(0).says_nothing();

    sandbox.write(POLICY, "[guards.pay]\nlock = 'stripe'");
    for ran in orders("stripe") {
        ran.exits(0).says_nothing();
    }
    misspelt_guard().says("the policy has no guard \"pya\"");
}

#[test]
fn a_control_stands_although_the_store_cannot_say_whether_its_key_is_used() {
    let (sandbox, redis) = (Sandbox::new(), Redis::start());
    redis.command(&["ACL", "SETUSER", "default", "-scan"]);
    let tollgate = format!("tollgate --store {}", redis.url());
    for order in ["suspend a", "override b=0/s", "cool-down c 1h"] {
        let ran = sandbox.sh(&format!("{tollgate} {order}"));
        ran.exits(0).says("cannot tell whether");
    }
    for key in ["a", "b", "c"] {
        let check = sandbox.sh(&format!("{tollgate} check --rate {key}=1/s"));
        check.exits(75);
    }
}

#[test]
fn a_bad_order_exits_2_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sh("tollgate override k=3").exits(0);
    let long_why = format!("--why {}", "w".repeat(1025));
    let mistakes = [
        ("suspend", "required"),
        ("suspend ''", "the key is empty"),
        ("suspend k --guard g", "cannot be used with"),
        ("suspend --guard g --drain", "cannot be used with"),
        ("suspend k --for 0", "1 ms"),
        ("suspend k --for -1h", "negative"),
        ("suspend k --for 11y", "10 years"),
        (&format!("suspend k {long_why}"), "1,024"),
        ("unsuspend", "required"),
        ("override k", "KEY=5"),
        ("override =5", "empty"),
        ("override k=many", "whole number"),
        ("override k=-1", "-1"),
        ("override k=5/fortnight", "not a period"),
        ("override k=1/min,2/60s", "two limits"),
        ("override k=5 --for soon", "soon"),
        (&format!("override k=5 {long_why}"), "1,024"),
        ("override k --clear --raise", "cannot be used with"),
        ("cool-down k", "required"),
        ("cool-down k 1h --clear", "cannot be used with"),
        ("cool-down k 11y", "10 years"),
    ];
    for (order, cause) in mistakes {
        let ran = sandbox.sh(&format!("tollgate {order}"));
        ran.exits(2).prints("").says(cause);
    }
    let status = sandbox.sh("tollgate status --json").json();
    assert_eq!(status["controls"].as_array().unwrap().len(), 1);
    assert_eq!(status["controls"][0]["limit"], 3);
    assert_eq!(status["keys"], json!([]));
}

#[test]
fn reasons_and_labels_reach_the_terminal_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("text", AWKWARD);
    let screen = |line: &str| {
        let ran = sandbox.sh(&format!("text=$(cat text); tollgate {line}"));
        let screen = format!("{}{}", ran.stdout, ran.stderr);
        assert!(screen.contains("[2J\\r\\nb: "), "{line}: {ran:?}");
        let active = ['\x1b', '\r', '\u{9b}', '\u{202e}'];
        assert!(!screen.contains(active), "{line}: {ran:?}");
        ran
    };
    let labelled = r#"run --lock held --history 1 --label "$text" -- tollgate"#;
    screen(&format!("{labelled} status"));
    screen(&format!("{labelled} check --lock held"));
    let status = screen(&format!("{labelled} status --json")).json();
    assert_eq!(status["keys"][0]["holders"][0]["caller_label"], AWKWARD);
    screen("history");
    assert_eq!(screen("history --json").json()["runs"][0]["label"], AWKWARD);

    screen(r#"suspend "$text" --drain"#);
    screen(r#"unsuspend "$text""#);
    screen(r#"override s=0 --why "$text""#);
    screen("check --semaphore s=1");
    screen(r#"suspend k --why "$text""#);
    screen("status");
    screen("run --lock k -- true");
    let verdict = screen("run --lock k --json -- true").json();
    assert_eq!(verdict["control"]["why"], AWKWARD);
}
