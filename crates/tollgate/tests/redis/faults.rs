//! A network and a server that fail.

use std::thread;

use tollgate::{LeaseLost, OrderedLock};
use tollgate_testkit::{Certificates, Proxy, Redis, Warnings, wait_until};

use crate::*;

#[test]
fn a_step_whose_reply_is_lost_takes_effect_once() {
    let server = Redis::start();
    let proxy = Proxy::start(server.address());
    let gate = gate(&url_of(&proxy));
    gate.ping().unwrap();
    let remaining = || {
        let status = gate.status("k").unwrap();
        let usage = status.keys.iter().find_map(|key| key.rate_limit.clone());
        usage
            .unwrap()
            .windows
            .iter()
            .map(|window| window.remaining)
            .min()
    };

    proxy.drop_reply_to("EVALSHA");
    let permit = admitted(&gate, &mix(), "k");
    assert_eq!(remaining(), Some(99));

    proxy.drop_reply_to("EVALSHA");
    permit.settle("k", 11).unwrap();
    assert_eq!(remaining(), Some(89));

    proxy.drop_reply_to("EVALSHA");
    let finish = permit.succeed();
    assert!(finish.is_recorded() && finish.lease_lost().is_none());
    assert!(is_skipped(&gate, &mix(), "k"));

    proxy.drop_reply_to("EVALSHA");
    succeed(&gate, &lock(), "k");

    let ordered = Guard::builder("test").with_ordered_lock(OrderedLock::new(), str::to_owned);
    let ordered = ordered.build().unwrap();
    proxy.drop_reply_to("EVALSHA");
    let numbers = [(); 2].map(|()| gate.issue(&ordered, "k").unwrap().number());
    assert_eq!((numbers, proxy.dropped_replies()), ([1, 2], 5));
}

#[test]
fn flushing_the_scripts_is_invisible() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let permit = admitted(&gate, &mix(), "k");
    ok(&server, &["SCRIPT", "FLUSH"]);
    assert_held(&gate, "k");
    ok(&server, &["SCRIPT", "FLUSH"]);
    assert!(permit.succeed().is_recorded());
    assert!(is_skipped(&gate, &mix(), "k"));
}

#[test]
fn after_an_empty_restart_new_calls_work_and_old_holders_are_told() {
    let mut server = Redis::start();
    let gate = gate(&server.url());
    let old = admitted(&gate, &lock_for(Duration::from_secs(6)), "k");
    server.restart();
    let new = admitted(&gate, &lock(), "k");
    assert!(new.fence() > old.fence());
    assert!(matches!(
        old.lost(),
        LeaseLost::Revoked | LeaseLost::Expired
    ));
    assert!(old.succeed().lease_lost().is_some());
    assert_held(&gate, "k");
}

#[test]
fn with_an_append_only_file_leases_and_markers_outlive_a_crash() {
    let mut server = Redis::start_with(&["--appendonly", "yes", "--appendfsync", "always"]);
    let gate = gate(&server.url());
    succeed(&gate, &yearly(), "bill");
    let permit = admitted(&gate, &lock(), "k");
    server.restart();
    assert_held(&gate, "k");
    assert!(is_skipped(&gate, &yearly(), "bill"));
    assert!(permit.succeed().lease_lost().is_none());
}

#[test]
fn a_dead_or_hung_server_is_a_store_error_until_it_is_back() {
    let mut server = Redis::start();
    let gate = impatient_gate(&server.url());
    let wait_until_it_works = || wait_until("the gate reconnects", || gate.ping().is_ok());

    server.kill();
    assert_fails_for_now(&gate, "cannot connect");
    server.restart();
    wait_until_it_works();

    server.suspend();
    assert_fails_for_now(&gate, "not answer");
    server.resume();
    wait_until_it_works();
    // The admission that the server read on waking has been taken back.
    wait_until("nothing is held", || {
        gate.status("").is_ok_and(|status| status.keys.is_empty())
    });
}

#[test]
fn a_connection_that_has_gone_silent_is_replaced() {
    let server = Redis::start();
    let proxy = Proxy::start(server.address());
    let gate = impatient_gate(&url_of(&proxy));
    wait_until("the gate connects", || gate.ping().is_ok());
    let connections = proxy.connections();
    proxy.black_hole();
    for _ in 0..2 {
        assert!(gate.ping().is_err());
    }
    // The proxy holds on to the old one until it heals.
    wait_until("another is opened", || proxy.connections() > connections);
    proxy.heal();
    wait_until("the gate reconnects", || gate.ping().is_ok());
}

#[test]
fn many_callers_do_not_storm_a_server_that_turns_them_away() {
    let server = Redis::start_with(&["--requirepass", "right"]);
    let gate = gate(&format!("redis://:wrong@{}", server.address()));
    for _ in 0..500 {
        assert!(gate.ping().is_err());
    }
    let connections: u32 = server
        .info("total_connections_received")
        .unwrap()
        .parse()
        .unwrap();
    assert!(connections < 100, "{connections}");
}

#[test]
fn waiters_whose_connection_is_cut_are_still_served() {
    let server = Redis::start();
    let proxy = Proxy::start(server.address());
    let (holder, waiter) = (gate(&server.url()), gate(&url_of(&proxy)));
    let permit = admitted(&holder, &lock(), "k");
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| drop(waiter.call(&lock(), "k").wait(PATIENCE).acquire().unwrap()));
        }
        wait_for_waiters(&holder, "k", 3);
        proxy.cut();
        permit.succeed();
        proxy.heal();
    });
}

#[test]
fn a_full_memory_admits_nobody_but_renews_and_releases() {
    let server = Redis::start();
    let (gate, newcomer) = (gate(&server.url()), impatient_gate(&server.url()));
    let renewed = admitted(&gate, &lock_for(Duration::from_secs(6)), "renewed");
    let finished = admitted(&gate, &mix(), "finished");
    ok(&server, &["CONFIG", "SET", "maxmemory", "1"]);
    ok(&server, &["SCRIPT", "FLUSH"]);

    wait_for_renewal(&gate, "renewed");
    assert!(renewed.succeed().lease_lost().is_none());
    assert_fails_for_now(&newcomer, "memory is full");
    assert!(finished.succeed().is_recorded());
    assert!(!keys_of(&server).iter().any(|key| key.contains(":lock:")));

    ok(&server, &["CONFIG", "SET", "maxmemory", "0"]);
    assert!(is_skipped(&gate, &mix(), "finished"));
}

#[test]
fn a_replica_gives_no_verdict() {
    let primary = Redis::start();
    let port = primary.address().port().to_string();
    let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]);
    assert_fails_for_now(&impatient_gate(&replica.url()), "replica");
}

#[test]
fn with_replicas_a_grant_counts_only_once_they_have_it() {
    let primary = Redis::start();
    let port = primary.address().port().to_string();
    let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]);
    let url = format!("{}?replicas=1", primary.url());
    let (gate, hasty) = (
        gate(&url),
        gate_with(&url, "tollgate", Duration::from_secs(2)),
    );
    let permit = admitted(&gate, &lock(), "k");
    assert_eq!(replica.command(&["EXISTS", "tollgate:lock:k"]).integer(), 1);

    replica.suspend();
    assert_fails_for_now(&hasty, "0 of 1 replicas");
    let unconfirmed = hasty
        .suspend(tollgate::Suspension::key("other"))
        .unwrap_err();
    assert!(
        unconfirmed.to_string().contains("0 of 1 replicas"),
        "{unconfirmed}"
    );
    assert_held(&gate, "k");
    assert!(permit.succeed().is_recorded());
    wait_until("the grant is taken back", || {
        gate.status("").unwrap().keys.is_empty()
    });
}

#[test]
fn an_evicting_policy_is_a_warning_even_where_config_is_denied() {
    let warnings = Warnings::collect();
    for (policy, denied, expected) in [
        ("noeviction", "-config", 0),
        ("volatile-lru", "-config", 1),
        ("allkeys-lfu", "-info", 0),
    ] {
        let server = Redis::start_with(&["--maxmemory-policy", policy]);
        ok(&server, &["ACL", "SETUSER", "default", denied]);
        succeed(&gate(&server.url()), &lock(), "k");
        let about_it = format!("{} has maxmemory-policy {policy}", server.address());
        assert_eq!(warnings.count(&[&about_it]), expected, "{policy}");
    }
}

#[test]
fn a_call_that_may_wait_outlasts_a_server_with_no_connection_to_spare() {
    let server = Redis::start_with_tls(&Certificates::make(), "nameless");
    let over_tls = format!("rediss://{}?verify=none", server.tls_address());
    let occupant = gate(&server.url());
    occupant.ping().unwrap();
    ok(&server, &["CONFIG", "SET", "maxclients", "1"]);
    let waiters = [server.url(), over_tls].map(|url| {
        let gate = impatient_gate(&url);
        assert_fails_for_now(&gate, "max number of clients");
        thread::spawn(move || {
            let admission = gate.call(&lock(), "k").wait(PATIENCE).acquire();
            admission.unwrap().permit().unwrap().succeed();
        })
    });
    thread::sleep(3 * BRIEFLY);
    drop(occupant);
    for waiter in waiters {
        waiter.join().unwrap();
    }
}
