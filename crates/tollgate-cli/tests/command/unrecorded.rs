//! A store that turns the command's finish away, for a cause that waiting will not mend.

use std::time::Instant;

use tollgate_testkit::{Postgres, Redis};

use crate::sandbox::Sandbox;

/// The lease is far longer than a test waits, so a finish that is retried for its ttl fails here.
#[track_caller]
fn assert_reported_at_once(store: &str, cause: &str, break_store: impl FnOnce(&Sandbox)) {
    let sandbox = Sandbox::new();
    let mut job = sandbox.hold(&format!("--store {store} --lock k --ttl 10m"));
    break_store(&sandbox);
    sandbox.write("go", "");
    let told_to_end = Instant::now();
    assert_eq!(job.code(), Some(0));
    println!("reported after {:.2?}", told_to_end.elapsed());

    let stderr = sandbox.read("stderr");
    assert!(stderr.contains("end was not recorded"), "{stderr}");
    assert!(stderr.contains(cause), "{stderr}");
}

#[test]
fn a_changed_redis_password_is_reported_at_once() {
    let server = Redis::start();
    let set_user = |rules: &[&str]| {
        let reply = server.command(&[&["ACL", "SETUSER", "shop"], rules].concat());
        assert_eq!(reply.text(), "OK");
    };
    set_user(&["on", ">old", "~*", "&*", "+@all"]);
    let store = format!("redis://shop:old@{}", server.address());
    assert_reported_at_once(&store, "password is wrong", |_| {
        set_user(&["resetpass", ">new"]);
        server.command(&["CLIENT", "KILL", "USER", "shop"]);
    });
}

#[test]
fn a_narrowed_redis_acl_is_reported_at_once() {
    let server = Redis::start();
    assert_reported_at_once(&server.url(), "permission", |_| {
        server.command(&["ACL", "SETUSER", "default", "-@scripting"]);
    });
}

#[test]
fn a_revoked_postgres_privilege_is_reported_at_once() {
    let server = Postgres::start_with(&["fsync=off"]);
    server.sql("CREATE ROLE shop LOGIN");
    let setup = Sandbox::new().sh("tollgate postgres-sql --role shop");
    server.sql(&setup.exits(0).stdout);
    let store = format!("postgres://shop@{}/postgres", server.address());
    assert_reported_at_once(&store, "permission denied", |_| {
        server.sql("REVOKE ALL ON ALL TABLES IN SCHEMA tollgate FROM shop");
    });
}

#[test]
fn a_sqlite_file_of_a_newer_format_is_reported_at_once() {
    assert_reported_at_once("sqlite:state.db", "upgrade tollgate", |sandbox| {
        let file = rusqlite::Connection::open(sandbox.path("state.db")).unwrap();
        file.pragma_update(None, "user_version", 99).unwrap();
    });
}
