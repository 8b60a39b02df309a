//! Waiters of both builds in one line.

use std::time::{Duration, Instant};

use serde_json::json;
use tollgate_testkit::wait_until;

use super::{lock, with};
use crate::host::{Build, Host};
use crate::json::assert_includes;

both_ways_on_every_store!(
    waiters_are_served_in_order_of_arrival,
    an_urgent_waiter_passes_the_releases_too,
    waiters_that_stand_at_different_keys_are_all_served,
    a_newcomer_does_not_pass_a_heavier_waiter,
    a_waiter_keeps_its_place_at_an_earlier_key,
    a_waiter_stands_while_it_lives_and_no_longer,
    a_release_wakes_the_other_before_its_poll,
);

fn waiters_are_served_in_order_of_arrival(first: &Host, second: &Host) {
    let mut holder = first.hold("--lock k");
    let hosts = [second, first, second, second, first];
    let arrivals = hosts.into_iter().zip(1..);
    let waiters = Vec::from_iter(arrivals.map(|(host, place)| host.queue("--lock k", "k", place)));
    for waiter in waiters {
        let fence = holder.fence;
        holder.succeed();
        // One that went out of turn would hold the lock until this one's wait is over.
        holder = waiter.admitted();
        assert!(holder.fence > fence);
    }
}

fn an_urgent_waiter_passes_the_releases_too(first: &Host, second: &Host) {
    let today = match first.build {
        Build::Today => first,
        Build::Release => second,
    };
    let mut holder = first.hold("--lock k");
    let plain = [
        first.queue("--lock k", "k", 1),
        second.queue("--lock k", "k", 2),
    ];
    let urgent = today.queue("--lock k --priority 1h", "k", 3);
    let late = [
        first.queue("--lock k", "k", 4),
        second.queue("--lock k", "k", 5),
    ];
    for waiter in [urgent].into_iter().chain(plain).chain(late) {
        holder.succeed();
        holder = waiter.admitted();
    }
}

/// The release's waiter keeps a place at the cap, and today's does not.
fn waiters_that_stand_at_different_keys_are_all_served(first: &Host, second: &Host) {
    const RULES: &str = "--semaphore all=3 --semaphore tenant=1";

    let holder = first.hold(RULES);
    let waiters = [
        second.queue(RULES, "tenant", 1),
        first.queue(RULES, "tenant", 2),
    ];
    assert_eq!(second.status("all")[0]["waiter_count"], 1);
    holder.succeed();
    for waiter in waiters {
        assert_eq!(waiter.result(), "ran");
    }
}

fn a_newcomer_does_not_pass_a_heavier_waiter(first: &Host, second: &Host) {
    let holder = second.hold("--semaphore pool=3");
    let heavy = first.queue("--semaphore pool=3 --weight 3", "pool", 1);
    assert_eq!(second.run("--semaphore pool=3"), "semaphore_full");
    holder.succeed();
    assert_eq!(heavy.result(), "ran");
}

fn a_waiter_keeps_its_place_at_an_earlier_key(first: &Host, second: &Host) {
    let holder = second.hold("--lock b");
    let waiter = first.queue("--lock a --lock b", "b", 1);
    let kept = json!([{ "holder_count": 0, "waiters": [{ "blocked": false }] }]);
    assert_includes(&second.status("a"), &kept);
    assert_eq!(second.run("--lock a"), "lock_held");
    holder.succeed();
    assert_eq!(waiter.result(), "ran");
}

fn a_waiter_stands_while_it_lives_and_no_longer(first: &Host, second: &Host) {
    /// Longer than a waiter lasts whose heartbeat is not understood.
    const LONG_WAIT_MS: u64 = 4_500;

    let holder = second.hold("--lock k");
    let doomed = first.queue("--lock k", "k", 1);
    let next = second.queue("--lock k", "k", 2);
    wait_until("both have waited long", || {
        std::thread::sleep(Duration::from_millis(500));
        let waiters = &second.status("k")[0]["waiters"];
        waiters[1]["age_ms"].as_u64() > Some(LONG_WAIT_MS)
    });
    drop(doomed);
    second.await_waiters("k", 1);
    holder.succeed();
    assert_eq!(next.result(), "ran");
}

/// A waiter's first poll comes a second after it joins, and would hide a wake-up that never came.
/// So this tries until a few rounds are over within that second. A busy machine only needs more
/// rounds, and without wake-ups none is so short.
fn a_release_wakes_the_other_before_its_poll(first: &Host, second: &Host) {
    const FIRST_POLL: Duration = Duration::from_secs(1);

    let (releaser, sleeper) = (first.service(), second.service());
    let (mut rounds, mut short_rounds) = (0, 0);
    wait_until("waiters are woken by the other's release", || {
        rounds += 1;
        let key = format!("round:{rounds}");
        let permit = releaser.admit(&lock(&key));
        let sent_at = Instant::now();
        let waiter = sleeper.begin("admit", &with(lock(&key), "wait_ms", 60_000));
        first.await_waiters(&key, 1);
        releaser.finish_held(&permit, "success");
        waiter.answer().ok();
        short_rounds += u32::from(sent_at.elapsed() < FIRST_POLL);
        // A gate that has just begun to listen tries again unasked, so one round proves nothing.
        short_rounds == 3
    });
}
