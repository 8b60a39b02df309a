//! More calls than the gate sends at once, on a server that has stopped for a while.

use std::ops::Range;
use std::thread;

use tokio::task::JoinSet;
use tollgate::Admission;
use tollgate_testkit::{Redis, RedisCluster};

use crate::*;

/// More than any of the gate's queues has turns for.
const CROWD: usize = 2_500;

type Calls = JoinSet<Result<Admission, Error>>;

async fn open(url: &str, store_timeout: Duration) -> tollgate::Gate {
    let builder = tollgate::Gate::builder(url).store_timeout(store_timeout);
    builder.open().await.unwrap()
}

/// Returns once each call has been started.
async fn call_each(gates: impl Iterator<Item = tollgate::Gate>) -> Calls {
    let mut calls = JoinSet::new();
    for (index, gate) in gates.enumerate() {
        calls.spawn(gate.call(&lock(), &index.to_string()).acquire());
    }
    tokio::time::sleep(BRIEFLY).await;
    calls
}

async fn assert_admitted(calls: Calls) {
    for admission in calls.join_all().await {
        assert!(admission.unwrap().permit().is_some());
    }
}

#[tokio::test]
async fn a_stall_that_is_shorter_than_the_timeout_fails_no_call() {
    let server = Redis::start();
    // Half of it is short of the silence after which the gate takes a connection for dead.
    let timeout = Duration::from_secs(7);
    let gate = open(&server.url(), timeout).await;
    server.suspend();
    let calls = call_each(std::iter::repeat_n(gate, CROWD)).await;
    thread::sleep(timeout / 2);
    server.resume();
    assert_admitted(calls).await;
}

#[tokio::test]
async fn a_shard_that_hangs_holds_up_no_other() {
    let cluster = RedisCluster::start();
    let gate = open(&cluster.url(), Duration::from_secs(4)).await;
    let tenants_in = |slots: Range<i64>| {
        let tenants = (0..100).map(|tenant| gate.scoped(&tenant.to_string()).unwrap());
        Vec::from_iter(tenants.filter(|tenant| {
            let slot = cluster.nodes[0].command(&["CLUSTER", "KEYSLOT", tenant.namespace()]);
            slots.contains(&slot.integer())
        }))
    };
    // The first node has the first third of the slots.
    let (unlucky, lucky) = (tenants_in(0..5_000), tenants_in(6_000..16_384));

    cluster.nodes[0].suspend();
    let mut stuck = call_each(unlucky.into_iter().cycle().take(CROWD)).await;
    assert_admitted(call_each(lucky.into_iter()).await).await;
    assert!(stuck.try_join_next().is_none());
    cluster.nodes[0].resume();
}
