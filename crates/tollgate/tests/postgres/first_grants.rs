//! A role that was set up for release 0.1 needs nothing more.

use tollgate::{
    Every, Latest, Once, OrderedLock, Override, Period, RateLimit, RuleKind, Semaphore, Suspension,
};

use super::*;

const FIRST_SCHEMA: &str = include_str!("../../fixtures/format-1/postgres/dump.sql");

/// As release 0.1 documents them, so they never change.
const FIRST_GRANTS: &str = "
    GRANT USAGE ON SCHEMA tollgate TO shop;
    GRANT SELECT ON tollgate.format TO shop;
    GRANT SELECT, UPDATE ON tollgate.fences TO shop;
    GRANT SELECT, INSERT, UPDATE, DELETE ON tollgate.records, tollgate.members TO shop;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA tollgate TO shop";

#[tokio::test]
async fn the_first_releases_schema_and_grants_are_enough() {
    let server = Postgres::start_with(&["fsync=off"]);
    server.sql(FIRST_SCHEMA);
    server
        .sql("CREATE ROLE shop LOGIN; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA tollgate FROM PUBLIC");
    server.sql(FIRST_GRANTS);

    let url = format!("postgres://shop@{}/postgres", server.address());
    let gate = gate_on(&url);
    use_the_first_rules(&gate).await;
    wake_a_waiter(&gate, &gate_on(&url)).await;
    use_what_came_later(&gate).await;
    // The failure of a sweep or a side step would show nowhere else.
    let log = log_of(&server);
    assert!(!log.contains("permission denied"), "{log}");
}

async fn use_the_first_rules(gate: &Gate) {
    let guard = Guard::builder("test")
        .extends(&lock())
        .with_semaphore(Semaphore::new(2), str::to_owned)
        .with_rate_limit(RateLimit::new(9, Every::Year), str::to_owned)
        .with_period(Period::new(Every::Year), str::to_owned)
        .with_ordered_lock(OrderedLock::new(), str::to_owned);
    let guard = guard.build().unwrap();
    let ticket = gate.issue(&guard, "k").await.unwrap();
    let held = permit(gate.call(&guard, "k").ticket(&ticket).acquire().await);
    held.settle("k", 2).await.unwrap();
    let paused = held.pause(PATIENCE).await.unwrap();
    let resumed = permit(gate.resume(&paused).acquire().await);
    assert_eq!(gate.release("k").await.unwrap(), 2);
    assert!(resumed.succeed().await.is_recorded());

    gate.cool_down("k", PATIENCE).await.unwrap();
    assert!(!gate.status("k").await.unwrap().keys.is_empty());
    assert!(gate.reset(RuleKind::Period, "k").await.unwrap());
}

async fn wake_a_waiter(gate: &Gate, other: &Gate) {
    let held = hold(gate, "busy").await;
    let waiter = tokio::spawn(other.call(&lock(), "busy").wait(PATIENCE).acquire());
    until_waiting(gate, "busy", 1).await;
    assert!(held.succeed().await.is_recorded());
    assert!(permit(waiter.await.unwrap()).succeed().await.is_recorded());
}

async fn use_what_came_later(gate: &Gate) {
    let recorded = || {
        let guard = Guard::builder("test").history(5);
        guard.with_semaphore(Semaphore::new(1).observe(true), str::to_owned)
    };
    gate.set_override(Override::semaphore("new", 1))
        .await
        .unwrap();
    for guard in [
        recorded().with_once(Once::new(PATIENCE), str::to_owned),
        recorded().with_latest(Latest::new(), str::to_owned),
    ] {
        let held = permit(gate.call(&guard.build().unwrap(), "new").acquire().await);
        assert!(held.succeed().await.is_recorded());
    }
    assert_eq!(gate.histories().await.unwrap().len(), 2);

    gate.suspend(Suspension::key("new")).await.unwrap();
    assert!(gate.drain("new", PATIENCE).await.unwrap());
    assert_eq!(gate.controls("").await.unwrap().len(), 2);
    assert!(gate.unsuspend("new").await.unwrap());
}
