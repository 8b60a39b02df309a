//! The policy file, and where settings come from.

use crate::sandbox::Sandbox;

const DEFAULT_POLICY: &str = ".config/tollgate/config.toml";
const POLICY: &str = r#"
[rate_limits.stripe]
limits = { year = 3 }

[guards.refund]
lock = { key = "order:{order_id}", ttl = "1h" }
rate_limit = "stripe"

[guards.ledger]
ordered_lock = { key = "account:{account}" }
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(DEFAULT_POLICY, POLICY);
    sandbox
}

#[test]
fn a_guard_fills_its_keys_and_shares_a_named_limit_with_flags() {
    let sandbox = sandbox();
    let _holder = sandbox.hold("--guard refund --input order_id=a=7");
    sandbox.sh("tollgate check --lock order:a=7").exits(75);
    sandbox
        .sh("tollgate run --rate stripe --cost 2 -- true")
        .exits(0);
    let refused = sandbox.sh("tollgate check --guard refund --input order_id=8 --json");
    assert_eq!(refused.exits(75).json()["key"], "stripe");
}

#[test]
fn flags_add_to_a_guard_and_adjust_its_rules() {
    let sandbox = sandbox();
    let guard = "--guard refund --input order_id=7";
    let blocked = sandbox.sh(&format!("tollgate check {guard} --semaphore s=0"));
    blocked.exits(75);
    sandbox
        .sh(&format!("tollgate check {guard} --cost 4"))
        .exits(77);
    let short = format!("tollgate run {guard} --ttl 1s --no-auto-extend -- sleep 20");
    sandbox.sh(&short).exits(76);
}

#[test]
fn a_guards_tickets_run_in_order() {
    let sandbox = sandbox();
    let guard = "--guard ledger --input account=1";
    let ran = sandbox.sh(&format!(
        "a=$(tollgate ticket {guard}); b=$(tollgate ticket {guard})
         for t in $b $a $b; do tollgate run {guard} --ticket $t -- true; echo $?; done"
    ));
    ran.prints("75\n0\n0\n");
    let without = sandbox.sh(&format!("tollgate run {guard} -- true"));
    without.exits(2).says("ticket");
}

#[test]
fn a_mistyped_name_gets_the_nearest_one() {
    let sandbox = sandbox();
    let mistakes = [
        ("--guard refnud", "did you mean \"refund\"?"),
        ("--guard refund", "order_id"),
        (
            "--guard refund --input order=1",
            "did you mean \"order_id\"?",
        ),
        ("--guard refund --input order_id=", "empty"),
        (
            "--guard refund --input order_id=1 --input order_id=2",
            "twice",
        ),
        ("--rate strpie", "did you mean \"stripe\"?"),
    ];
    for (flags, advice) in mistakes {
        sandbox
            .sh(&format!("tollgate check {flags}"))
            .exits(2)
            .says(advice);
    }
    sandbox.write(DEFAULT_POLICY, POLICY.replace("ttl", "tll"));
    let ran = sandbox.sh("tollgate run --lock k -- echo ran").exits(2);
    ran.says("config.toml:6:36").says("\"ttl\"").prints("");
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write(
        DEFAULT_POLICY,
        "store = 'sqlite:~/file.db'\nnamespace = 'file'",
    );
    sandbox.write("etc/other.toml", "store = 'sqlite:other.db'");
    let env = "TOLLGATE_STORE=sqlite:env.db TOLLGATE_NAMESPACE=env";
    let cases = [
        ("tollgate".to_owned(), "/file.db", "file"),
        (
            "TOLLGATE_STORE= TOLLGATE_CONFIG= tollgate".to_owned(),
            "/file.db",
            "file",
        ),
        (format!("{env} tollgate"), "env.db", "env"),
        (
            format!("{env} tollgate --store sqlite:flag.db --namespace flag"),
            "flag.db",
            "flag",
        ),
        (
            "TOLLGATE_CONFIG=etc/other.toml tollgate".to_owned(),
            "etc/other.db",
            "tollgate",
        ),
    ];
    for (start, store, namespace) in cases {
        let status = sandbox
            .sh(&format!("{start} status --json"))
            .exits(0)
            .json();
        assert!(
            status["store"].as_str().unwrap().ends_with(store),
            "{status}"
        );
        assert_eq!(status["namespace"], namespace);
    }
}

#[test]
fn cron_and_a_shell_meet_in_the_same_store() {
    let sandbox = Sandbox::new();
    let run = "tollgate run --period p=year --quiet -- echo ran";
    let elsewhere = "mkdir sub; cd sub; XDG_STATE_HOME=$PWD XDG_CONFIG_HOME=$PWD";
    sandbox
        .sh(&format!("{run}; {elsewhere} {run}"))
        .exits(0)
        .prints("ran\n");
    sandbox
        .sh(&format!("TOLLGATE_NAMESPACE=other {run}"))
        .prints("ran\n");
}
