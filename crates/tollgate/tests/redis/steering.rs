//! Controls, histories and observed rules among Redis's keys.

use tollgate::{Override, Suspension};

use crate::*;

/// With a history, and an observed rate and semaphore that have room for one call.
pub fn with_side_steps() -> Guard<str> {
    let rate = RateLimit::new(1, Every::Year).observe(true);
    let builder = Guard::builder("job").extends(&lock()).history(1);
    let builder = builder.with_rate_limit(rate, str::to_owned);
    let builder = builder.with_semaphore(Semaphore::new(1).observe(true), str::to_owned);
    builder.build().unwrap()
}

#[test]
fn new_records_are_under_meta_and_expire_unless_a_control_lasts() {
    let server = Redis::start();
    let gate = gate(&server.url());
    for _ in 0..2 {
        succeed(&gate, &with_side_steps(), "k");
    }
    let brief = Override::semaphore("k", 1).lasting(PATIENCE);
    gate.set_override(brief).unwrap();
    let expected = [
        "controls:",
        "controls:expiries",
        "controls:ids",
        "format",
        "history:job",
        "observed_rate:k",
        "rate_refusals:k",
        "runs:job",
    ];
    let lasting = || {
        let keys = keys_of(&server).into_iter();
        let is_lasting = |key: &String| server.command(&["TTL", key]).integer() < 0;
        keys.filter(is_lasting).count()
    };
    let keys = keys_of(&server);
    let new_keys = keys
        .iter()
        .filter(|key| !key.starts_with("tollgate:receipt:"));
    assert_eq!(
        Vec::from_iter(new_keys.map(|key| &key["tollgate:meta:".len()..])),
        expected
    );
    assert_eq!(lasting(), 0);

    gate.suspend(Suspension::key("k")).unwrap();
    assert_eq!(lasting(), 3);
    gate.unsuspend("k").unwrap();
    assert_eq!(lasting(), 0);
}

#[test]
fn a_foreign_value_under_a_history_or_an_observed_key_changes_no_verdict() {
    let server = Redis::start();
    ok(&server, &["SET", "tollgate:meta:history:job", "theirs"]);
    ok(&server, &["SET", "tollgate:meta:observed_rate:k", "theirs"]);
    let gate = gate(&server.url());
    let permit = admitted(&gate, &with_side_steps(), "k");
    assert!(permit.would_refuse().is_none() && permit.succeed().is_recorded());
    assert_eq!(
        server.command(&["GET", "tollgate:meta:history:job"]).text(),
        "theirs"
    );
}

#[test]
fn a_foreign_value_in_place_of_the_controls_admits_nobody() {
    let server = Redis::start();
    ok(&server, &["SET", "tollgate:meta:controls:", "theirs"]);
    assert!(!store_error(&gate(&server.url()), &lock(), "k").is_transient());
}

#[test]
fn a_full_memory_still_takes_a_suspension() {
    let server = Redis::start();
    let gate = gate(&server.url());
    succeed(&gate, &lock(), "k");
    ok(&server, &["CONFIG", "SET", "maxmemory", "1"]);
    gate.suspend(Suspension::key("k")).unwrap();
    assert_eq!(gate.controls("").unwrap().len(), 1);
}
