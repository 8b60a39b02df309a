//! The flags and exit codes that concern a run's leases and its store as a whole.

use crate::sandbox::Sandbox;

#[test]
fn ttl_sets_every_lease_of_the_run() {
    let status = Sandbox::new().sh(
        "tollgate run --lock a --shared-lock b --semaphore c=1 --period d=year \
         --ticket $(tollgate ticket e) --ttl 2h -- tollgate status --json",
    );
    let status = status.exits(0).json();
    let keys = status["keys"].as_array().unwrap();
    assert_eq!(keys.len(), 5, "{status}");
    for key in keys {
        let time_left = key["holders"][0]["time_left_ms"].as_u64().unwrap();
        assert!((3_600_000..=7_200_000).contains(&time_left), "{key}");
    }
}

#[test]
fn a_guard_that_allows_a_store_error_runs_but_is_not_checked_as_admitted() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "These are my notes, not a database.\n".repeat(200));
    sandbox.write(
        ".config/tollgate/config.toml",
        "store = 'sqlite:~/notes'
         [guards.open]
         on_store_error = 'allow'
         semaphore = { key = 'k', limit = 1 }",
    );
    let run = "tollgate run --guard open";
    let degraded = sandbox.sh(&format!("{run} -- echo ran"));
    degraded.exits(0).prints("ran\n");
    let locked = sandbox.sh(&format!("{run} --lock k -- echo ran"));
    locked.exits(2).prints("");
    let check = sandbox.sh("tollgate check --guard open --json");
    assert_eq!(check.exits(69).json()["verdict"], "store_error");
}
