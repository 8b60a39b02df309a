//! Making the tables, privileges, and servers that cannot be used.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::{env, fs};

use tollgate::postgres::setup_sql;
use tollgate::{Every, RateLimit};

use super::*;

#[tokio::test]
async fn thirty_two_processes_racing_on_an_empty_database_admit_exactly_the_limit() {
    const RACER: &str = "TOLLGATE_TEST_RACER_URL";
    if let Ok(url) = env::var(RACER) {
        return race(&url).await;
    }
    SERVER.sql("CREATE DATABASE empty");
    let url = format!("postgres://postgres@{}/empty", SERVER.address());
    let this_test = std::thread::current().name().unwrap().to_owned();
    let start_racer = |_| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &this_test, "--nocapture"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env(RACER, &url).spawn().unwrap()
    };
    let mut racers: Vec<_> = (0..32).map(start_racer).collect();
    for racer in &mut racers {
        drop(racer.stdin.take());
    }
    let mut admitted = 0;
    for racer in racers {
        let output = racer.wait_with_output().unwrap();
        assert!(output.status.success());
        let printed = String::from_utf8(output.stdout).unwrap();
        admitted += printed.matches("<admitted>").count();
    }
    assert_eq!(admitted, 500);
}

async fn race(url: &str) {
    let limit = RateLimit::new(500, Every::Year);
    let guard = Guard::builder("race").with_rate_limit(limit, |(): &()| "k");
    let (gate, guard) = (gate_on(url), guard.build().unwrap());
    // The start signal is the end of the input.
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    for _ in 0..25 {
        match gate.call(&guard, &()).acquire().await {
            Ok(_) => println!("<admitted>"),
            Err(Error::Refused(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

#[tokio::test]
async fn the_printed_sql_is_all_that_a_role_needs_and_can_run_twice() {
    SERVER.sql(r#"CREATE ROLE "O'Shop"";" LOGIN"#);
    let address = SERVER.address();
    let gate = gate_on(&format!(
        "postgres://O'Shop%22;:hunter2@{address}/postgres?schema=by_hand"
    ));
    let error = store_error(&gate).await;
    assert_names(&error, "permission denied for database");
    assert_names(&error, "tollgate postgres-sql");
    assert!(!error.is_transient());

    SERVER.sql(&setup_sql("by_hand", None).unwrap());
    SERVER.sql("REVOKE ALL ON ALL FUNCTIONS IN SCHEMA by_hand FROM PUBLIC");
    assert_names(&store_error(&gate).await, "permission denied for schema");

    SERVER.sql(&setup_sql("by_hand", Some("O'Shop\";")).unwrap());
    let held = hold(&gate, "k").await;
    assert_eq!(gate.status("").await.unwrap().keys.len(), 1);
    assert!(held.succeed().await.is_recorded());

    SERVER.sql(r#"REVOKE INSERT ON by_hand.members FROM "O'Shop"";""#);
    let error = store_error(&gate).await;
    assert_names(&error, "permission denied for table members");
    assert_eq!(SERVER.sql("SELECT count(*) FROM by_hand.records"), "0");
}

#[tokio::test]
async fn a_role_that_owns_only_its_schema_sets_it_up() {
    SERVER.sql("CREATE ROLE tenant LOGIN; CREATE SCHEMA owned AUTHORIZATION tenant");
    let url = format!(
        "postgres://tenant@{}/postgres?schema=owned",
        SERVER.address()
    );
    assert!(hold(&gate_on(&url), "k").await.fence().is_some());
}

#[tokio::test]
async fn a_newer_format_is_refused_even_by_a_gate_that_is_already_open() {
    let gate = gate_on(&url_of("newer"));
    gate.ping().await.unwrap();
    SERVER.sql("UPDATE newer.format SET version = 2");
    let error = store_error(&gate).await;
    assert_names(&error, "is in format 2");
    assert!(!error.is_transient());
    assert!(gate.status("").await.is_err());

    // A later format need not keep today's functions.
    SERVER.sql("DROP FUNCTION newer.lock");
    assert_names(&store_error(&gate).await, "newer format");
    assert_eq!(SERVER.sql("SELECT count(*) FROM newer.records"), "0");
}

#[tokio::test]
async fn a_wrong_password_and_a_dead_server_are_named_and_no_password_is() {
    let mut server = Postgres::start_with(&["fsync=off"]);
    server.sql("CREATE ROLE ann SUPERUSER LOGIN PASSWORD 'hunter@2'");
    let rules = "host all all 127.0.0.1/32 scram-sha-256";
    fs::write(server.folder().join("data/pg_hba.conf"), rules).unwrap();
    server.restart();

    let address = server.address();
    let url = |password| format!("postgresql://ann:{password}@{address}/postgres");
    let error = store_error(&gate_on(&url("hunter3"))).await;
    assert_names(&error, "password authentication failed");
    assert!(!error.is_transient());
    gate_on(&url("hunter@2")).ping().await.unwrap();

    server.kill();
    let error = store_error(&Gate::builder(url("hunter@2")).build().unwrap()).await;
    assert_names(&error, "refused");
    assert_names(&error, &address.to_string());
    assert!(error.is_transient());
}

#[tokio::test]
async fn a_read_only_server_gives_no_verdict() {
    let held = hold(&gate_on(&url_of("standby")), "k").await;
    let url = url_of("standby") + "&options=-cdefault_transaction_read_only%3Don";
    // A refusal writes nothing, so only the store's own check can stop it.
    let error = store_error(&Gate::builder(url).build().unwrap()).await;
    assert!(error.is_transient(), "{error}");
    drop(held);
}

#[tokio::test]
async fn the_longest_names_fit_and_keys_stay_text() {
    // Random, because the server compresses what it indexes.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut longest = || String::from_iter((0..1_024).map(|_| rng.alphanumeric()));
    let builder = Gate::builder(url_of("names")).store_timeout(PATIENCE);
    let gate = builder.namespace(longest()).build().unwrap();
    let shared = Guard::builder("test").with_lock(Lock::shared(), str::to_owned);
    let shared = shared.build().unwrap();
    for key in [&longest(), "'); DROP TABLE records; --", "%_\\\"$${,}é"] {
        let held = permit(gate.call(&shared, key).owner(&longest()).acquire().await);
        let listed = gate.status(key).await.unwrap().keys;
        assert_eq!(Vec::from_iter(listed.iter().map(|it| &it.key)), [key]);
        assert!(held.succeed().await.lease_lost().is_none());
    }
}
