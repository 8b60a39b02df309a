//! `--latest`, for direct runs and for tickets.

use nix::sys::signal::Signal;

use crate::sandbox::{Sandbox, eventually};
use crate::stores::on_each_store;

fn ticket(sandbox: &Sandbox, flags: &str) -> String {
    let issued = sandbox.sh(&format!("tollgate ticket {flags}")).exits(0);
    issued.stdout.trim().to_owned()
}

/// For how many hours a ticket is debouncing, rounded up.
#[track_caller]
fn hours_of_debouncing(sandbox: &Sandbox, ticket: &str) -> u64 {
    let check = sandbox.sh(&format!("tollgate check --ticket {ticket} --json"));
    let verdict = check.exits(75).json();
    assert_eq!(verdict["reason"], "debouncing");
    let millis = verdict["retry_after_ms"].as_u64().unwrap();
    millis.div_ceil(3_600_000)
}

#[test]
fn only_the_newest_ticket_runs_and_its_key_is_unserved_until_it_succeeds() {
    on_each_store(|store| {
        let sandbox = Sandbox::new();
        let tollgate =
            |words: &str| sandbox.sh(&format!("TOLLGATE_STORE={store} tollgate {words}"));
        let issue = || ticket(&sandbox, &format!("--store {store} --latest newest"));
        let run = |ticket: &str| tollgate(&format!("run --ticket {ticket} -- echo ran"));
        let (older, newer) = (issue(), issue());
        run(&older).exits(0).prints("").says("superseded");
        tollgate("status newest").shows("unserved").shows(&newer);
        tollgate(&format!("run --ticket {newer} -- sh -c 'exit 75'")).exits(75);
        run(&newer).exits(0).prints("ran\n");
        run(&newer).exits(0).prints("").says("ticket_done");

        let forgotten = issue();
        tollgate("reset latest newest").exits(0);
        run(&forgotten).exits(77).says("ticket_expired");
    });
}

#[test]
fn any_number_of_runs_during_one_give_one_after_it() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.hold("--latest k");
    let start = |number: u64| {
        let job = sandbox.start("--latest k", &format!("echo {number} >> ran"));
        let newest = format!("request {number} is the newest");
        let status = || sandbox.sh("tollgate status").stdout;
        eventually("its request", || status().contains(&newest));
        job
    };
    let [mut second, mut third, mut last] = [2, 3, 4].map(start);
    assert_eq!((second.code(), third.code()), (Some(0), Some(0)));
    sandbox.write("go", "");
    assert_eq!((running.code(), last.code()), (Some(0), Some(0)));
    assert_eq!(sandbox.read("ran"), "4\n");
}

#[test]
fn a_run_that_gives_up_is_told_its_ticket_and_a_check_issues_none() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.hold("--latest k");
    let refused = sandbox.sh("tollgate run --latest k --wait 0 -- echo ran");
    let refused = refused.exits(75).says("latest_running");
    let (_, rest) = refused.stderr.split_once("--ticket ").unwrap();
    let ticket = rest.split_whitespace().next().unwrap();
    sandbox.sh("tollgate check --latest k").exits(75);
    sandbox.write("go", "");
    assert_eq!(running.code(), Some(0));

    let again = sandbox.sh(&format!("tollgate run --ticket {ticket} -- echo ran"));
    again.exits(0).prints("ran\n");
}

#[test]
fn a_run_that_is_interrupted_while_it_waits_takes_its_request_back() {
    let sandbox = Sandbox::new();
    let older = ticket(&sandbox, "--latest k");
    let mut waiter = sandbox.start("--latest k --debounce 1h", "true");
    eventually("a waiter", || sandbox.waiters() == 1);
    sandbox.sh("tollgate status").shows("debouncing for");
    waiter.signal(Signal::SIGTERM);
    assert_eq!(waiter.code(), Some(143));
    let restored = sandbox.sh(&format!("tollgate run --ticket {older} -- echo ran"));
    restored.exits(0).prints("ran\n");
}

#[test]
fn a_ticket_keeps_its_own_settings_and_takes_none_of_an_ordered_lock() {
    let sandbox = Sandbox::new();
    let policy = "[guards.index]\nlatest = { key = 'doc:{id}', debounce = '1h' }\nlock = '{other}'";
    sandbox.write(".config/tollgate/config.toml", policy);
    let issued = ticket(&sandbox, "--guard index --input id=7");
    let check = |flags: &str| sandbox.sh(&format!("tollgate check --ticket {issued} {flags}"));
    let verdict = check("--json").exits(75).json();
    assert_eq!(
        [&verdict["reason"], &verdict["key"]],
        ["debouncing", "doc:7"]
    );
    check("--debounce 0").exits(2).says("tollgate ticket");

    let halting = sandbox.sh("tollgate ticket --latest k --halt");
    halting.exits(2).says("for an ordered lock");
    let in_order = ticket(&sandbox, "k");
    let mixed = sandbox.sh(&format!("tollgate check --latest k --ticket {in_order}"));
    mixed.exits(2).says("ordered lock");
}

#[test]
fn a_policys_max_delay_bounds_its_debounce() {
    let sandbox = Sandbox::new();
    let policy = "
        guards.unbounded.latest = { key = 'a', debounce = '5h' }
        guards.bounded.latest = { key = 'b', debounce = '5h', max_delay = '2h' }";
    sandbox.write(".config/tollgate/config.toml", policy);
    let hours = |flags| hours_of_debouncing(&sandbox, &ticket(&sandbox, flags));
    assert_eq!(hours("--guard unbounded"), 5);
    assert_eq!(hours("--guard bounded"), 2);
}

#[test]
fn a_ticket_takes_its_debounce_and_max_delay_from_flags_before_its_guard() {
    let sandbox = Sandbox::new();
    let policy = "guards.index.latest = { key = 'doc:{id}', debounce = '5h', max_delay = '4h' }";
    sandbox.write(".config/tollgate/config.toml", policy);
    for (flags, hours) in [
        ("--latest a --debounce 5h", 5),
        ("--latest b --debounce 5h --max-delay 2h", 2),
        ("--guard index --input id=1 --debounce 3h", 3),
        ("--guard index --input id=2 --max-delay 2h", 2),
    ] {
        let issued = ticket(&sandbox, flags);
        assert_eq!(hours_of_debouncing(&sandbox, &issued), hours, "{flags}");
    }
}

#[test]
fn a_ticket_with_stop_older_is_stopped_by_a_newer_one() {
    let sandbox = Sandbox::new();
    let issue = || ticket(&sandbox, "--latest k --stop-older");
    let mut older = sandbox.hold(&format!("--ticket {}", issue()));
    let newer = issue();
    assert_eq!(older.code(), Some(76));
    let complaint = sandbox.read("stderr");
    assert!(complaint.contains("superseded"), "{complaint}");
    let next = sandbox.sh(&format!("tollgate run --ticket {newer} -- echo ran"));
    next.exits(0).prints("ran\n");
}

#[test]
fn a_ticket_of_an_ordered_lock_takes_no_flag_of_a_latest() {
    let sandbox = Sandbox::new();
    for flag in ["--debounce 1h", "--max-delay 1h", "--stop-older"] {
        let refused = sandbox.sh(&format!("tollgate ticket k {flag}"));
        refused.exits(2).prints("").says("needs a --latest");
    }
}
