//! The same command on Redis, with only the store's URL changed.

use tollgate_testkit::Redis;

use crate::sandbox::Sandbox;

#[test]
fn hosts_that_share_a_redis_share_its_locks_and_periods() {
    let server = Redis::start_with(&["--requirepass", "secret"]);
    let store = format!("--store redis://:secret@{}", server.address());
    let (here, there) = (Sandbox::new(), Sandbox::new());

    let _holder = here.hold(&format!("{store} --lock k"));
    there
        .sh(&format!("tollgate run {store} --lock k -- true"))
        .exits(75);
    let status = there.sh(&format!("tollgate status {store}")).exits(0);
    assert!(status.stdout.contains("redis://127.0.0.1") && !status.stdout.contains("secret"));

    let bill = format!("tollgate run {store} --period bill=year -- echo billed");
    here.sh(&bill).exits(0).prints("billed\n");
    there.sh(&bill).exits(0).prints("");
}

#[test]
fn a_wrong_password_is_a_store_error_that_does_not_show_it() {
    let server = Redis::start_with(&["--requirepass", "right"]);
    let store = format!("--store redis://:secret@{}", server.address());
    let ran = Sandbox::new().sh(&format!("tollgate run {store} --lock k -- echo ran"));
    let ran = ran.exits(69).prints("").says("password is wrong");
    assert!(!ran.stderr.contains("secret"));
}

#[test]
fn status_warns_of_a_policy_that_evicts_and_run_stays_silent() {
    let server = Redis::start_with(&["--maxmemory-policy", "volatile-lru"]);
    let (sandbox, store) = (Sandbox::new(), format!("--store {}", server.url()));
    let status = sandbox.sh(&format!("tollgate status {store}"));
    status.exits(0).says("set it to noeviction");
    let ran = sandbox.sh(&format!("tollgate run {store} --lock k -- true"));
    ran.exits(0).says_nothing();
}
