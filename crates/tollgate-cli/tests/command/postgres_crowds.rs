//! Many commands, each a gate of its own, on one PostgreSQL.

use std::time::Duration;

use tollgate_testkit::{Postgres, Proxy};

use crate::sandbox::{Job, Sandbox, eventually};

const GATES_SESSIONS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tollgate'";

/// On a busy machine, dozens of logins at once take longer than the default timeouts allow.
fn using(url: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let config = format!("store = '{url}?connect_timeout=20'\nstore_timeout = '20s'");
    sandbox.write(".config/tollgate/config.toml", config);
    sandbox
}

/// A server whose user is no superuser, after `ALTER {limit}`.
fn shop(setting: &str, limit: &str) -> (Postgres, Sandbox) {
    let server = Postgres::start_with(&["fsync=off", setting]);
    server.sql("CREATE ROLE shop LOGIN");
    server.sql("CREATE DATABASE shop OWNER shop");
    server.sql(&format!("ALTER {limit}"));
    let sandbox = using(&format!("postgres://shop@{}/shop", server.address()));
    (server, sandbox)
}

fn keep_at_most(server: &Postgres, most: u64) -> bool {
    server.sql(GATES_SESSIONS).parse::<u64>().unwrap() <= most
}

/// Each adds its number to the file `order` when it runs.
fn start_waiter(sandbox: &Sandbox, number: u64) -> Job {
    sandbox.start("--lock k --wait 5m", &format!("echo {number} >> order"))
}

fn serve_all(sandbox: &Sandbox, holder: Job, waiters: Vec<Job>) {
    sandbox.write("go", "");
    for mut job in [holder].into_iter().chain(waiters) {
        assert_eq!(job.code(), Some(0), "{}", sandbox.read("stderr"));
    }
}

#[test]
fn a_waiter_keeps_one_connection_and_a_holder_none() {
    let server = Postgres::start_with(&["fsync=off"]);
    let sandbox = using(&server.url());
    let holder = sandbox.hold("--lock k");
    eventually("the holder to hang up", || {
        server.sql(GATES_SESSIONS) == "0"
    });

    let waiters = Vec::from_iter((0..60).map(|number| start_waiter(&sandbox, number)));
    eventually("the whole line", || sandbox.waiters() == 60);
    eventually("one session each", || server.sql(GATES_SESSIONS) == "60");
    serve_all(&sandbox, holder, waiters);
}

#[test]
fn more_waiters_than_there_are_connections_leave_room_for_everyone_else() {
    for (setting, limit) in [
        ("max_connections=100", "ROLE shop CONNECTION LIMIT 8"),
        ("max_connections=100", "DATABASE shop CONNECTION LIMIT 8"),
        // Three are for superusers.
        ("max_connections=11", "ROLE shop CONNECTION LIMIT -1"),
    ] {
        let (server, sandbox) = shop(setting, limit);
        let holder = sandbox.hold("--lock k");
        let waiters = Vec::from_iter((0..10).map(|number| start_waiter(&sandbox, number)));
        eventually("the whole line", || sandbox.waiters() == 10);
        eventually("room", || keep_at_most(&server, 6));
        serve_all(&sandbox, holder, waiters);
    }
}

#[test]
fn waiters_give_their_connections_up_when_room_runs_short_later() {
    let (server, sandbox) = shop("max_connections=100", "ROLE shop CONNECTION LIMIT 20");
    let holder = sandbox.hold("--lock k");
    let waiters = Vec::from_iter((0..8).map(|number| start_waiter(&sandbox, number)));
    eventually("the whole line", || sandbox.waiters() == 8);
    server.sql("ALTER ROLE shop CONNECTION LIMIT 8");
    eventually("room", || keep_at_most(&server, 6));
    serve_all(&sandbox, holder, waiters);
}

#[test]
fn a_call_that_may_wait_outwaits_a_full_server_and_any_other_is_told() {
    let (server, sandbox) = shop("max_connections=100", "ROLE shop CONNECTION LIMIT 0");
    let mut patient = start_waiter(&sandbox, 1);
    for wait in ["", "--wait 3s"] {
        let run = format!("tollgate run --store-timeout 2s --lock k {wait} -- true");
        sandbox.sh(&run).exits(69).says("too many connections");
    }
    server.sql("ALTER ROLE shop CONNECTION LIMIT 5");
    assert_eq!(patient.code(), Some(0), "{}", sandbox.read("stderr"));
}

#[test]
fn a_crowd_at_a_distance_costs_the_holder_nothing_and_drains_in_order() {
    let server = Postgres::start_with(&["fsync=off"]);
    let proxy = Proxy::start(server.address());
    let sandbox = using(&format!("postgres://postgres@{}/postgres", proxy.address()));
    let holder = sandbox.hold("--lock k --ttl 10s");
    let mut waiters = Vec::new();
    for number in 1..=60 {
        waiters.push(start_waiter(&sandbox, number));
        eventually("one more in line", || sandbox.waiters() == number);
    }
    proxy.delay(Duration::from_millis(20));
    // Long enough for the holder to lose its lease, if the polls kept it from the key.
    std::thread::sleep(Duration::from_secs(10));
    serve_all(&sandbox, holder, waiters);
    let in_order = String::from_iter((1..=60).map(|number| format!("{number}\n")));
    assert_eq!(sandbox.read("order"), in_order);
}
