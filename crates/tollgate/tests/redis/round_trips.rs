//! What a call costs on the network and in the server.

use std::thread;

use tollgate::{Every, Guard, RateLimit};
use tollgate_testkit::{Proxy, Redis};

use crate::*;

fn warm_gate(proxy: &Proxy) -> Gate {
    let gate = gate(&url_of(proxy));
    gate.ping().unwrap();
    gate
}

#[test]
fn a_whole_guard_is_one_round_trip_to_admit_and_one_to_finish() {
    let server = Redis::start();
    let proxy = Proxy::start(server.address());
    let gate = warm_gate(&proxy);
    for (guard, key) in [(mix(), "mix"), (lock(), "lock")] {
        let before = (proxy.round_trips(), calls_of(&server, "evalsha"));
        let so_far = || {
            (
                proxy.round_trips() - before.0,
                calls_of(&server, "evalsha") - before.1,
            )
        };
        let permit = admitted(&gate, &guard, key);
        assert_eq!(so_far(), (1, 1));
        assert!(gate.call(&guard, key).acquire().is_err());
        assert_eq!(so_far(), (2, 2));
        assert!(permit.succeed().is_recorded());
        assert_eq!(so_far(), (3, 3));
    }
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn a_guard_that_holds_nothing_needs_no_round_trip_to_finish() {
    let server = Redis::start();
    let proxy = Proxy::start(server.address());
    let gate = warm_gate(&proxy);
    let rate = RateLimit::new(5, Every::Minute);
    let guard = Guard::builder("test").with_rate_limit(rate, str::to_owned);
    let before = proxy.round_trips();
    succeed(&gate, &guard.build().unwrap(), "k");
    gate.close().unwrap();
    assert_eq!(proxy.round_trips() - before, 1);
}

#[test]
fn steps_that_are_queued_together_share_a_script_call() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let permits: Vec<_> = (0..200)
        .map(|key| admitted(&gate, &lock(), &key.to_string()))
        .collect();
    let before = calls_of(&server, "evalsha");
    assert_eq!(gate.status("").unwrap().keys.len(), permits.len());
    assert!(calls_of(&server, "evalsha") - before < 200);
}

#[test]
fn a_release_wakes_another_gate_by_push() {
    let server = Redis::start();
    let (holder, waiter) = (gate(&server.url()), gate(&server.url()));
    let permit = admitted(&holder, &lock(), "k");
    let waiting = thread::spawn(move || waiter.call(&lock(), "k").wait(PATIENCE).acquire());
    wait_for_waiters(&holder, "k", 1);
    let channels = server.command(&["PUBSUB", "CHANNELS", "tollgate:wake:*"]);
    assert_eq!(channels.array().len(), 2);
    assert_eq!(calls_of(&server, "publish"), 0);
    permit.succeed();
    assert_eq!(calls_of(&server, "publish"), 1);
    assert!(waiting.join().unwrap().unwrap().permit().is_some());
}

#[test]
fn the_poll_drains_a_line_whose_user_may_not_use_channels() {
    let server = Redis::start();
    ok(&server, &["ACL", "SETUSER", "default", "resetchannels"]);
    let (holder, waiter) = (gate(&server.url()), gate(&server.url()));
    let permit = admitted(&holder, &lock(), "k");
    let waiting = thread::spawn(move || waiter.call(&lock(), "k").wait(Duration::MAX).acquire());
    wait_for_waiters(&holder, "k", 1);
    assert!(permit.succeed().is_recorded());
    tollgate_testkit::wait_until("the waiter is admitted", || waiting.is_finished());
    assert!(waiting.join().unwrap().unwrap().permit().is_some());
}
