//! Following the primary that the Sentinels name.

use std::thread;

use tollgate_testkit::{RedisSentinel, wait_until};

use crate::*;

#[test]
fn a_lease_and_its_line_outlive_a_failover() {
    let mut servers = RedisSentinel::start();
    let (gate, other) = (gate(&servers.url()), gate(&servers.url()));
    let confirmed = self::gate(&format!("{}?replicas=1", servers.url()));
    let permit = admitted(&confirmed, &lock(), "k");
    let waiting = thread::spawn(move || other.call(&lock(), "k").wait(PATIENCE * 3).acquire());
    wait_for_waiters(&gate, "k", 1);

    servers.fail_over();
    assert_held(&gate, "k");
    let fence = permit.fence();
    let finish = permit.succeed();
    assert!(finish.is_recorded() && finish.lease_lost().is_none());
    let next = waiting.join().unwrap().unwrap().permit().unwrap();
    assert!(next.fence() > fence);
}

#[test]
fn a_gate_leaves_a_primary_that_hangs_and_renews_on_the_new_one() {
    let servers = RedisSentinel::start();
    let gate = gate(&format!("{}?replicas=1", servers.url()));
    let permit = admitted(&gate, &lock_for(Duration::from_secs(18)), "k");
    servers.primary().suspend();
    wait_for_renewal(&gate, "k");
    assert!(permit.succeed().lease_lost().is_none());
}

#[test]
fn a_gate_leaves_a_primary_that_was_replaced_while_it_still_takes_writes() {
    let mut servers = RedisSentinel::start();
    servers.sentinels[0].kill();
    servers.sentinels[1].suspend();
    let gate = gate(&servers.url());
    succeed(&gate, &lock(), "k");

    // Unlike a failover, this never tells the old primary to step down.
    let [old, new] = &servers.servers[..] else {
        panic!("there are two servers");
    };
    ok(new, &["REPLICAOF", "NO", "ONE"]);
    let (sentinel, service) = (&servers.sentinels[2], RedisSentinel::SERVICE);
    let port = new.address().port().to_string();
    ok(sentinel, &["SENTINEL", "REMOVE", service]);
    ok(
        sentinel,
        &["SENTINEL", "MONITOR", service, "127.0.0.1", &port, "2"],
    );
    wait_until("the gate writes to the new primary", || {
        let _permit = gate.call(&lock(), "moved").acquire();
        new.command(&["EXISTS", "tollgate:lock:moved"]).integer() == 1
    });
    assert_eq!(old.info("role").unwrap(), "master");
}

#[test]
fn sentinels_and_servers_each_have_their_own_password() {
    let servers = RedisSentinel::start();
    let sentinel = &servers.sentinels[0];
    ok(
        servers.primary(),
        &[
            "ACL", "SETUSER", "ann", "on", ">secret1", "~*", "&*", "+@all",
        ],
    );
    ok(
        sentinel,
        &["ACL", "SETUSER", "bob", "on", ">secret2", "&*", "+@all"],
    );
    let with = |password: &str| {
        let place = format!("{}/{}/2", sentinel.address(), RedisSentinel::SERVICE);
        let options = format!("sentinel_username=bob&sentinel_password={password}");
        gate(&format!("redis+sentinel://ann:secret1@{place}?{options}"))
    };
    succeed(&with("secret2"), &lock(), "k");
    assert!(servers.primary().info("db2").is_some());
    assert_unusable(&with("secret1"), "password is wrong");

    let typo = format!("redis+sentinel://{}/typo", sentinel.address());
    assert_unusable(&gate(&typo), "no service named \"typo\"");
    let server = format!("redis+sentinel://{}/main", servers.primary().address());
    assert_unusable(&gate(&server), "not a Sentinel");
}
