//! Mistakes get one clear message, and change nothing.

use crate::sandbox::{Sandbox, UNTIL_GO};

#[test]
fn bad_usage_exits_2_names_its_cause_and_creates_no_store() {
    let sandbox = Sandbox::new();
    let long_key = format!("--lock {}", "k".repeat(1025));
    let long_label = format!("--lock k --label {}", "l".repeat(1025));
    let many_locks: String = (0..33).map(|n| format!("--lock k{n} ")).collect();
    let mistakes = [
        ("--lokc k", "--lock"),
        ("--lock k make", "put '--' between"),
        ("", "at least one rule"),
        ("--lock ''", "'--lock <KEY>': the key is empty"),
        ("--period =day", "'--period <KEY=EVERY>': the key is empty"),
        ("--lock k --store memory:", "would guard nothing"),
        (&long_key, "1,024"),
        (&many_locks, "32"),
        ("--lock k --ttl 5mins3", "needs a unit"),
        ("--lock k --ttl 0", "1 ms"),
        ("--lock k --ttl 11y", "10 years"),
        ("--lock k --wait=-1", "negative"),
        ("--semaphore s", "KEY=5"),
        ("--semaphore s=many", "whole number"),
        ("--rate r=5", "5/min"),
        ("--rate 5/min", "KEY=5/min"),
        ("--rate r=5/fortnight", "not a period"),
        ("--rate r=1/s,2/s", "two fixed windows"),
        ("--rate stripe", "stripe"),
        ("--rate r=1/s --algorithm pased", "\"paced\""),
        ("--rate r=1/s --burst 3", "paced"),
        ("--period p=day --zone Europe/Pariss", "Europe/Pariss"),
        ("--period p=1.5s", "whole"),
        ("--period p=day --period-at 05/06/2026", "2026-05-15"),
        ("--lock k --period-at 2026-05-15", "--period"),
        ("--lock k --zone UTC", "--zone"),
        ("--lock k --cost 2", "--cost"),
        ("--semaphore a=1 --semaphore b=1 --weight 1", "exactly one"),
        ("--lock k --observe", "--observe needs"),
        ("--lock k --history 1001", "1,000"),
        (&long_label, "a label is 1025 bytes"),
        ("--ticket nonsense", "ticket"),
        ("--once k", "KEY=30d"),
        ("--once k=0", "1 ms"),
        ("--once k=1d --latest k", "both a once and a latest"),
        ("--latest ''", "the key is empty"),
        ("--lock k --debounce 1s", "--debounce needs a --latest"),
        ("--lock k --stop-older", "--stop-older needs a --latest"),
        ("--latest k --debounce -1", "negative"),
        ("--latest k --max-delay 0", "1 ms"),
        ("--lock k --input a=1", "--guard"),
        ("--guard refund", "no policy file"),
        ("--lock k --config missing.toml", "missing.toml"),
        (
            "--lock k --store mysql://localhost",
            "unknown kind of store",
        ),
        ("--lock k --refused-exit-code 256", "256"),
    ];
    for (flags, cause) in mistakes {
        let ran = sandbox.sh(&format!("tollgate run {flags} -- echo ran"));
        ran.exits(2).prints("").says(cause);
    }
    assert!(!sandbox.path(".local").exists());
}

#[test]
fn a_password_reaches_neither_errors_nor_help() {
    let sandbox = Sandbox::new();
    for arguments in ["status", "run --help", "run --lock k -- true"] {
        let store = "TOLLGATE_STORE=nosuch://me:hunter2@localhost";
        let ran = sandbox.sh(&format!("{store} tollgate {arguments}"));
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn control_characters_in_a_key_reach_the_terminal_as_text() {
    let sandbox = Sandbox::new();
    let key = "\"$(printf 'a\\033[2J\\nb\\302\\233')\"";
    sandbox
        .sh(&format!("tollgate run --rate {key}=1/year -- true"))
        .exits(0);
    let lines = [
        format!("run --rate {key}=1/year -- true"),
        format!("run --json --rate {key}=1/year -- true"),
        format!("run --semaphore {key} -- true"),
        format!("run --lock k -- {key}"),
        "status".to_owned(),
        "status --json".to_owned(),
        format!("reset rate {key}"),
    ];
    for line in lines {
        let ran = sandbox.sh(&format!("tollgate {line}"));
        let screen = format!("{}{}", ran.stdout, ran.stderr);
        assert!(screen.contains("[2J\\nb"), "{line}: {ran:?}");
        assert!(!screen.contains(['\x1b', '\u{9b}']), "{line}: {ran:?}");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let ran = Sandbox::new().sh("(sleep 0.1; tollgate completions bash; echo $? >&2) | true");
    assert_eq!(ran.stderr, "0\n");
}

#[test]
fn a_closed_stream_is_never_taken_for_a_socket_or_the_store() {
    let sandbox = Sandbox::new();
    let job = sandbox.start_under(
        &["sh", "-c", "exec \"$@\" <&- >&- 2>&-", "sh"],
        "--lock k",
        &format!("echo > held; {UNTIL_GO}"),
    );
    sandbox.await_line("held");
    for stream in 0..3 {
        let target = std::fs::read_link(format!("/proc/{}/fd/{stream}", job.0.id()));
        assert_eq!(target.unwrap().as_os_str(), "/dev/null");
    }
}
