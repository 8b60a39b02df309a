//! Round trips and connections, which are exact.

use tokio::task::JoinSet;
use tollgate::{Every, OrderedLock, Period, RateLimit, Semaphore};
use tollgate_testkit::Proxy;

use super::*;

async fn counted(schema: &str) -> (Proxy, Gate) {
    let proxy = Proxy::start(SERVER.address());
    let url = format!("postgres://postgres@{}/postgres", proxy.address());
    let gate = gate_on(&format!("{url}?schema={schema}&listen=off"));
    // A gate that has made two calls keeps its connection.
    for _ in 0..2 {
        let _verdict = gate.call(&lock(), "warm").check().await.unwrap();
    }
    (proxy, gate)
}

#[tokio::test]
async fn admitting_refusing_and_finishing_every_kind_of_rule_take_two_round_trips_each() {
    let (proxy, gate) = counted("trips").await;
    let guard = Guard::builder("all")
        .with_ordered_lock(OrderedLock::new(), |(): &()| "k")
        .with_period(Period::new(Every::Year), |()| "k")
        .with_rate_limit(RateLimit::new(9, Every::Year), |()| "k")
        .with_lock(Lock::new(), |()| "k")
        .with_semaphore(Semaphore::new(2), |()| "k")
        .build()
        .unwrap();
    let before = proxy.round_trips();
    let trips = || proxy.round_trips() - before;

    let ticket = gate.issue(&guard, &()).await.unwrap();
    assert_eq!(trips(), 2);
    let held = permit(gate.call(&guard, &()).ticket(&ticket).acquire().await);
    assert_eq!(trips(), 4);
    assert!(gate.call(&lock(), "k").acquire().await.is_err());
    assert_eq!(trips(), 6);
    assert!(held.succeed().await.is_recorded());
    assert_eq!(trips(), 8);
}

#[tokio::test]
async fn another_gates_waiter_costs_no_further_round_trip() {
    let (proxy, gate) = counted("presence").await;
    let held = hold(&gate, "k").await;
    let other = gate_on(&url_of("presence"));
    let waiter = tokio::spawn(other.call(&lock(), "k").wait(PATIENCE).acquire());
    until_waiting(&other, "k", 1).await;

    let before = proxy.round_trips();
    held.succeed().await;
    assert_eq!(proxy.round_trips() - before, 2);
    drop(permit(waiter.await.unwrap()));
}

#[tokio::test]
async fn after_a_long_calm_only_the_first_waiter_costs_further_round_trips() {
    let (proxy, gate) = counted("calm").await;
    let other = gate_on(&url_of("calm"));
    let before = proxy.round_trips();
    for _ in 0..40 {
        hold(&gate, "k").await.succeed().await;
    }
    assert_eq!(proxy.round_trips() - before, 40 * 4);

    for trips in [3..=4, 2..=2] {
        let held = hold(&gate, "k").await;
        let waiter = tokio::spawn(other.call(&lock(), "k").wait(PATIENCE).acquire());
        until_waiting(&other, "k", 1).await;
        let before = proxy.round_trips();
        held.succeed().await;
        assert!(trips.contains(&(proxy.round_trips() - before)));
        permit(waiter.await.unwrap()).succeed().await;
    }
}

#[tokio::test]
async fn concurrent_calls_on_a_hot_key_share_transactions() {
    let (proxy, gate) = counted("hot").await;
    let limit = RateLimit::new(150, Every::Year);
    let guard = Guard::builder("hot").with_rate_limit(limit, |(): &()| "k");
    let guard = guard.build().unwrap();

    // So that calls gather behind the first however slowly they are made.
    proxy.delay(Duration::from_millis(100));
    let before = proxy.round_trips();
    let calls = JoinSet::from_iter((0..200).map(|_| gate.call(&guard, &()).acquire()));
    let decisions = calls.join_all().await;
    assert_eq!(decisions.iter().filter(|it| it.is_ok()).count(), 150);
    assert!(proxy.round_trips() - before < 100);
    assert_eq!(proxy.connections(), 1);
}

#[tokio::test]
async fn one_connection_serves_a_holder_and_any_number_of_waiters() {
    let gate = gate_on(&(url_of("unheld") + "&pool_size=1&listen=off&application_name=unheld"));
    let held = hold(&gate, "k").await;
    let wait = |_| gate.call(&lock(), "k").wait(PATIENCE).acquire();
    let _waiters = JoinSet::from_iter((0..300).map(wait));
    until_waiting(&gate, "k", 300).await;

    assert!(hold(&gate, "other").await.succeed().await.is_recorded());
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'unheld'";
    assert_eq!(SERVER.sql(sessions), "1");
    drop(held);
}
