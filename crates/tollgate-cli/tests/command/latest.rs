//! `--latest`, for direct runs and for tickets.

use nix::sys::signal::Signal;

use crate::sandbox::{Sandbox, eventually};
use crate::stores::on_each_store;

fn ticket(sandbox: &Sandbox, flags: &str) -> String {
    let issued = sandbox.sh(&format!("tollgate ticket {flags}")).exits(0);
    issued.stdout.trim().to_owned()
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
