//! Controls, histories and observed rules among PostgreSQL's transactions and indexes.

use tokio_postgres::NoTls;
use tollgate::{Every, Override, Period, RateLimit, Suspension};
use tollgate_testkit::{Proxy, wait_until};

use super::*;

async fn session() -> tokio_postgres::Client {
    let (client, socket) = tokio_postgres::connect(&SERVER.url(), NoTls).await.unwrap();
    tokio::spawn(socket);
    client
}

/// Stops a transaction as it writes a period's claim, until this session ends.
const HOLD_CLAIMS_BACK: &str = "
    SELECT pg_advisory_lock(16);
    CREATE FUNCTION draining.hold_back() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
    AS $$ BEGIN PERFORM pg_advisory_xact_lock(16); RETURN NEW; END $$;
    CREATE TRIGGER hold_back BEFORE INSERT ON draining.records
    FOR EACH ROW WHEN (NEW.kind = 4) EXECUTE FUNCTION draining.hold_back()";

#[tokio::test]
async fn a_drain_outwaits_an_admission_that_began_before_the_suspension() {
    let (operator, worker) = (gate_on(&url_of("draining")), gate_on(&url_of("draining")));
    operator.ping().await.unwrap();
    let blocker = session().await;
    blocker.batch_execute(HOLD_CLAIMS_BACK).await.unwrap();

    let yearly = Guard::builder("bill").with_period(Period::new(Every::Year), |(): &()| "k");
    let call = tokio::spawn(worker.call(&yearly.build().unwrap(), &()).acquire());
    tokio::task::yield_now().await;
    let blocked = "SELECT count(*) FROM pg_locks WHERE objid = 16 AND classid = 0 AND NOT granted";
    wait_until("the claim is being written", || SERVER.sql(blocked) == "1");
    operator.suspend(Suspension::key("k")).await.unwrap();
    let is_drained = async |wait| operator.drain("k", wait).await.unwrap();
    assert!(!is_drained(Duration::from_millis(300)).await);

    drop(blocker);
    let late = permit(call.await.unwrap());
    assert!(!is_drained(Duration::ZERO).await);
    late.succeed().await;
    assert!(is_drained(PATIENCE).await);
}

#[tokio::test]
async fn a_call_beside_others_controls_takes_two_round_trips_as_one_with_none_does() {
    let proxy = Proxy::start(SERVER.address());
    let url = format!("postgres://postgres@{}/postgres", proxy.address());
    let gate = gate_on(&format!("{url}?schema=steered&listen=off"));
    let trips_of_a_warm_call = async || {
        let mut trips = 0;
        for _ in 0..3 {
            let before = proxy.round_trips();
            let _verdict = gate.call(&lock(), "k").check().await.unwrap();
            trips = proxy.round_trips() - before;
        }
        trips
    };
    assert_eq!(trips_of_a_warm_call().await, 2);
    let operator = gate_on(&url_of("steered"));
    let other = Override::semaphore("other", 1);
    operator.set_override(other).await.unwrap();
    assert_eq!(trips_of_a_warm_call().await, 2);
}

#[tokio::test]
async fn a_locked_history_or_observed_key_costs_a_call_nothing_and_is_listed_by_the_index() {
    let gate = gate_on(&url_of("aside"));
    let tried = RateLimit::new(9, Every::Year).observe(true);
    let guard = Guard::builder("job").with_rate_limit(tried, |(): &()| "k");
    let guard = guard.with_lock(Lock::new().ttl(Duration::from_secs(3)), |()| "k");
    let guard = guard.history(5).build().unwrap();
    permit(gate.call(&guard, &()).acquire().await)
        .succeed()
        .await;
    gate.clone().close().await.unwrap();
    let indexed = "SELECT count(*) FROM aside.records WHERE kind <= 6";
    assert_eq!(SERVER.sql(indexed), "2");

    let blocker = session().await;
    let block = "SELECT pg_advisory_lock(aside.lock_id(address)) FROM aside.records";
    blocker.batch_execute(block).await.unwrap();
    let finish = permit(gate.call(&guard, &()).acquire().await)
        .succeed()
        .await;
    assert!(finish.is_recorded() && finish.lease_lost().is_none());
}
