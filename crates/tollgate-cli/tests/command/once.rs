//! `--once`.

use crate::sandbox::{Sandbox, eventually};
use crate::stores::on_each_store;

#[test]
fn only_a_success_closes_a_key_until_it_is_reset() {
    on_each_store(|store| {
        let sandbox = Sandbox::new();
        let tollgate =
            |words: &str| sandbox.sh(&format!("TOLLGATE_STORE={store} tollgate {words}"));
        let run = |command: &str| tollgate(&format!("run --once once=a=30d -- {command}"));
        run("false").exits(1);
        run("echo ran").exits(0).prints("ran\n");
        run("echo ran").exits(0).prints("").says("once_done");

        let verdict = tollgate("check --once once=a=1s --json").exits(0).json();
        assert_eq!(verdict["reason"], "once_done");
        assert!(verdict.get("result").is_none(), "{verdict}");
        tollgate("status once=a").shows("done, remembered for ");
        tollgate("reset once once=a").exits(0);
        run("echo ran").exits(0).prints("ran\n");
    });
}

#[test]
fn a_racer_is_refused_or_waits_and_is_skipped() {
    let sandbox = Sandbox::new();
    let mut holder = sandbox.hold("--once k=1h");
    let refused = sandbox.sh("tollgate run --once k=1h -- echo ran");
    refused.exits(75).says("once_running");
    let mut waiter = sandbox.start("--once k=1h --wait forever", "echo > ran");
    eventually("a waiter", || sandbox.waiters() == 1);
    sandbox.write("go", "");
    assert_eq!((holder.code(), waiter.code()), (Some(0), Some(0)));
    assert!(!sandbox.path("ran").exists());
}
