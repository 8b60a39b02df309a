//! `status`, the operator's commands, and the help.

use nix::sys::signal::Signal;

use crate::sandbox::{Sandbox, eventually};

#[test]
fn status_shows_holders_waiters_usage_markers_and_lines() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("tollgate status")
        .exits(0)
        .shows("Nothing is held");
    let holder = sandbox.hold("--lock db --semaphore cpu=4 --weight 3");
    let waiter = sandbox.start("--lock db --wait 30", "true");
    eventually("a waiter", || sandbox.waiters() == 1);
    let bill = "--period bill=month --period-at 2026-05";
    sandbox
        .sh(&format!("tollgate run --rate api=10/year {bill} -- true"))
        .exits(0);
    let ticket = sandbox.sh("tollgate ticket line").stdout;

    (sandbox.sh("tollgate status").exits(0))
        .shows("state.db")
        .shows(&format!(":{} for ", holder.pid()))
        .shows("waiter 1: sh@")
        .shows(&format!(":{} for ", waiter.pid()))
        .shows("3 of 4 in use")
        .shows("9 of 10 left")
        .shows("2026-05 is done")
        .shows(&ticket);
    let only = sandbox.sh("tollgate status cp --json").json();
    assert_eq!(only["keys"].as_array().unwrap().len(), 1);
    assert_eq!(only["keys"][0]["semaphore"]["in_use"], 3);
}

#[test]
fn only_a_forced_release_frees_a_lock_whose_holder_still_runs() {
    let sandbox = Sandbox::new();
    let mut holder = sandbox.hold("--lock k --ttl 1h");
    sandbox
        .sh("tollgate release k")
        .exits(0)
        .shows("revoked 1 lease");
    sandbox.sh("tollgate check --lock k").exits(75);
    sandbox
        .sh("tollgate release k --force")
        .exits(0)
        .shows("freed 1 lease");
    sandbox.sh("tollgate run --lock k -- touch go").exits(0);
    assert_eq!(holder.code(), Some(76));
    sandbox
        .sh("tollgate release k")
        .exits(0)
        .shows("nobody holds");
}

#[test]
fn a_release_names_the_period_that_a_dead_run_still_holds() {
    let sandbox = Sandbox::new();
    let holder = sandbox.hold("--lock k --period k=year --period-at 2026-05-01 --ttl 1h");
    holder.signal(Signal::SIGKILL);
    for outcome in ["freed 1 lease", "nobody holds"] {
        (sandbox.sh("tollgate release k --force").exits(0))
            .shows(outcome)
            .says(r#"period 2026 on "k" is still held by sh@"#)
            .says("it is free in 59m");
    }
    // With no policy at all, it would say which store it looked in.
    let other = sandbox.sh("tollgate release other --config /dev/null");
    other.exits(0).says_nothing();
}

#[test]
fn reset_reopens_a_period_and_ends_a_cool_down() {
    let sandbox = Sandbox::new();
    let run = "tollgate run --period p=year --rate r=5/year --quiet -- echo ran";
    sandbox.sh(&format!("{run}; {run}")).prints("ran\n");
    sandbox
        .sh("tollgate reset period p; tollgate cool-down r '1h 30m'")
        .exits(0)
        .shows("1h 30m");
    sandbox.sh(run).exits(75);
    sandbox.sh("tollgate status").shows("cooling down");
    sandbox.sh("tollgate reset rate r").exits(0);
    sandbox.sh(run).prints("ran\n");
}

#[test]
fn skip_moves_a_halted_line() {
    let sandbox = Sandbox::new();
    let ran = sandbox.sh(
        "a=$(tollgate ticket k --halt); b=$(tollgate ticket k --halt)
         tollgate run --ticket $a -- false; tollgate status; tollgate skip $a
         tollgate run --ticket $b -- echo ran",
    );
    ran.exits(0)
        .shows("ticket 1 failed and halts")
        .shows("run that ticket again")
        .shows("skipped ticket 1")
        .shows("ran\n");
}

#[test]
fn a_ticket_that_cannot_be_printed_does_not_hold_up_its_line() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("tollgate ticket k > /dev/full")
        .exits(74)
        .says("cancelled");
    sandbox
        .sh("tollgate run --ticket $(tollgate ticket k) -- true")
        .exits(0);
}

#[test]
fn every_command_has_its_summary_an_example_a_manual_page_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.sh("tollgate man pages").exits(0);
    let script = sandbox
        .sh("tollgate completions bash | tee script && bash -n script")
        .exits(0);
    let list = sandbox.sh("tollgate --help | sed '1,/^Commands:/d; /^  help /,$d'");
    assert!(list.stdout.contains("  serve "));
    for line in list.stdout.lines() {
        let (command, summary) = line.trim().split_once(' ').unwrap();
        let help = sandbox.sh(&format!("tollgate {command} --help")).exits(0);
        assert_eq!(help.stdout.lines().next(), Some(summary.trim()));
        help.shows("Example")
            .shows(&format!("  tollgate {command}"));
        assert!(
            sandbox
                .read(&format!("pages/tollgate-{command}.1"))
                .contains(".SH EXAMPLES")
        );
        assert!(script.stdout.contains(command));
    }
    let main_page = sandbox.sh("tollgate man").exits(0).shows(".TH tollgate 1");
    main_page
        .shows("EXIT STATUS")
        .shows("/etc/tollgate/config.toml");
}
