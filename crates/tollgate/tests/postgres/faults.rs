//! Crashes, broken connections and damaged records.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::task::JoinSet;
use tollgate::{Every, OrderedLock, Period, Reason, Ticket};
use tollgate_testkit::{Proxy, wait_until};

use super::*;

fn ordered() -> Guard<str> {
    let guard = Guard::builder("test").with_ordered_lock(OrderedLock::new(), str::to_owned);
    guard.build().unwrap()
}

fn yearly() -> Guard<str> {
    let guard = Guard::builder("test").with_period(Period::new(Every::Year), str::to_owned);
    guard.build().unwrap()
}

/// What the store has acknowledged under one key.
struct Acknowledged {
    key: String,
    lease: Permit,
    ticket: Ticket,
}

async fn acknowledge(gate: &Gate, key: String) -> Acknowledged {
    let lease = hold(gate, &key).await;
    let ticket = gate.issue(&ordered(), &key).await.unwrap();
    let run = permit(gate.call(&yearly(), &key).acquire().await);
    assert!(run.succeed().await.is_recorded());
    Acknowledged { key, lease, ticket }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_was_acknowledged_survives_kill_9_under_load_and_holders_carry_on() {
    // By these settings alone, the last ten seconds of commits would be lost.
    let mut server = Postgres::start_with(&["synchronous_commit=off", "wal_writer_delay=10s"]);
    let gate = gate_on(&server.url());
    let (done, stop) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(AtomicBool::new(false)),
    );
    let mut callers = JoinSet::new();
    for caller in 0..8 {
        let (gate, done, stop) = (gate.clone(), done.clone(), stop.clone());
        callers.spawn(async move {
            let mut all = Vec::new();
            while !stop.load(SeqCst) && all.len() < 1_000 {
                all.push(acknowledge(&gate, format!("{caller}:{}", all.len())).await);
                done.fetch_add(1, SeqCst);
            }
            all
        });
    }
    wait_until("there is load", || done.load(SeqCst) >= 50);
    server.restart();
    let before = done.load(SeqCst);
    wait_until("the load goes on", || done.load(SeqCst) >= before + 20);
    stop.store(true, SeqCst);
    assert!(log_of(&server).contains("automatic recovery"));

    let other = gate_on(&server.url());
    let mut checks = JoinSet::new();
    for it in callers.join_all().await.into_iter().flatten() {
        checks.spawn(assert_is_kept(other.clone(), it));
    }
    checks.join_all().await;
}

async fn assert_is_kept(gate: Gate, Acknowledged { key, lease, ticket }: Acknowledged) {
    let refusal = gate.call(&lock(), &key).acquire().await.unwrap_err();
    assert_eq!(refusal.objection().unwrap().reason(), Reason::LockHeld);
    let finish = lease.succeed().await;
    assert!(finish.is_recorded() && finish.lease_lost().is_none());

    let again = gate.call(&yearly(), &key).acquire().await;
    assert!(matches!(again, Ok(Admission::Skipped(_))), "{again:?}");
    assert_eq!(ticket.number(), 1);
    drop(permit(
        gate.call(&ordered(), &key).ticket(&ticket).acquire().await,
    ));
}

fn through(proxy: &Proxy, schema: &str) -> String {
    format!(
        "postgres://postgres@{}/postgres?schema={schema}",
        proxy.address()
    )
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_takes_effect_once() {
    let proxy = Proxy::start(SERVER.address());
    let gate = gate_on(&through(&proxy, "lost_reply"));
    gate.ping().await.unwrap();

    proxy.drop_reply_to(".save(");
    assert_eq!(gate.issue(&ordered(), "k").await.unwrap().number(), 1);
    assert_eq!(gate.issue(&ordered(), "k").await.unwrap().number(), 2);
    proxy.drop_reply_to(".save(");
    let held = hold(&gate, "lock").await;
    assert_eq!(gate.status("lock").await.unwrap().keys[0].holder_count, 1);
    assert_eq!(proxy.dropped_replies(), 2);
    drop(held);
}

#[tokio::test]
async fn a_connection_that_goes_silent_is_replaced() {
    let proxy = Proxy::start(SERVER.address());
    let url = through(&proxy, "silent") + "&pool_size=1";
    let gate = Gate::builder(url).build().unwrap();
    wait_until("it connects", || pollster::block_on(gate.ping()).is_ok());

    // The reply that is held back stays so, but new connections work.
    proxy.delay(10 * PATIENCE);
    assert_names(&store_error(&gate).await, "did not answer");
    proxy.heal();
    wait_until("it reconnects", || pollster::block_on(gate.ping()).is_ok());
}

#[tokio::test]
async fn a_damaged_record_fails_its_own_steps_and_none_that_share_their_transaction() {
    let gate = gate_on(&(url_of("damaged") + "&pool_size=1"));
    let held = hold(&gate, "bad").await;
    SERVER.sql(r"UPDATE damaged.records SET value = '\xff'");

    let both = Guard::builder("both")
        .with_lock(Lock::new(), |_: &str| "bad")
        .with_lock(Lock::new(), str::to_owned)
        .build()
        .unwrap();
    let (mut good, mut bad) = (JoinSet::new(), JoinSet::new());
    for key in (0..20).map(|key| key.to_string()) {
        bad.spawn(gate.call(&both, &key).acquire());
        good.spawn(gate.call(&lock(), &key).acquire());
    }
    let _permits = Vec::from_iter(good.join_all().await.into_iter().map(permit));
    for decision in bad.join_all().await {
        assert!(decision.unwrap_err().to_string().contains("is damaged"));
    }
    assert_eq!(SERVER.sql("SELECT count(*) FROM damaged.members"), "21");
    drop(held);
}

#[tokio::test]
async fn of_several_hosts_a_gate_follows_the_one_that_takes_writes() {
    let mut first = Postgres::start_with(&["fsync=off"]);
    let read_only = Postgres::start_with(&["fsync=off", "default_transaction_read_only=on"]);
    let hosts = [first.address(), read_only.address(), SERVER.address()];
    let hosts = hosts.map(|host| host.to_string()).join(",");
    let gate = gate_on(&format!(
        "postgres://postgres@{hosts}/postgres?schema=moved"
    ));
    let before = hold(&gate, "k").await;

    // As after a failover that lost the latest commits.
    first.kill();
    let after = hold(&gate, "k").await;
    assert_eq!(
        SERVER.sql("SELECT count(*) FROM moved.members WHERE role = 1"),
        "1"
    );
    assert!(after.fence() > before.fence());
    assert!(before.succeed().await.lease_lost().is_some());
}
