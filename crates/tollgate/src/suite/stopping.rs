//! `stop_older`: a newer request stops the one that runs.

use super::*;

fn stopping() -> Latest {
    Latest::new().stop_older(true)
}

fn the_run_is_stopped_at_its_next_renewal_and_the_newcomer_starts_at_its_end(world: &World) {
    let guard = stopping().on("k").and(Lock::new(), "host");
    let [older] = world.issue(&guard);
    let running = world.admitted((&guard, &older));
    assert_eq!(running.time_left(), Some(secs(6)));
    let mut lost = world.start(running.lost());
    let mut newcomer = world.queue(&guard);
    world.clock.advance(secs(2) - TICK);
    assert!(!lost.is_ready());
    world.clock.advance(TICK);
    assert_eq!(lost.value(), LeaseLost::Superseded);

    world.advance(1);
    assert!(!newcomer.is_ready());
    world.wait(running.retry());
    let successor = newcomer.admitted();
    world.denied((&guard, &older), Reason::Superseded);
    world.advance(20);
    assert!(!successor.is_lost());
}

fn a_run_that_does_not_stop_is_outwaited_for_its_lease(world: &World) {
    let guard = stopping().on("k");
    let _deaf = world.admitted(&guard);
    let mut newcomer = world.queue(&guard);
    world.clock.advance(secs(6) - TICK);
    assert!(!newcomer.is_ready());
    world.clock.advance(TICK);
    drop(newcomer.admitted());
}

fn either_requests_setting_stops_the_older(world: &World) {
    let plain = Latest::new().lease_ttl(secs(6));
    for (older, newer) in [(stopping(), plain.clone()), (plain, stopping())] {
        let running = world.admitted(&older.on("k"));
        let _ = world.issue::<1>(&newer.on("k"));
        world.advance(2);
        assert!(running.is_lost());
        world.wait(running.retry());
    }
}

fn a_request_that_is_cancelled_in_time_stops_nothing(world: &World) {
    let guard = stopping().on("k");
    let running = world.admitted(&guard);
    let [newer] = world.issue(&guard);
    world.wait(world.gate.cancel(&newer)).unwrap();
    world.advance(20);
    assert_eq!(world.wait(running.succeed()).lease_lost(), None);
}

fn a_stopped_run_stays_stopped_and_its_failure_is_a_retry(world: &World) {
    let guard = stopping().on("k");
    let [older] = world.issue(&guard);
    let running = world.admitted((&guard, &older));
    let [newer] = world.issue(&guard);
    world.advance(2);
    world.wait(world.gate.cancel(&newer)).unwrap();
    assert!(world.wait(running.fail()).lease_lost().is_some());
    world.succeed((&guard, &older));
}

fn a_protected_run_and_one_that_stands_in_for_it_are_never_stopped(world: &World) {
    let guard = stopping().max_delay(secs(30)).on("k");
    for runs_the_newer in [false, true] {
        let [protected] = world.issue(&guard);
        world.advance(30);
        let [newer] = world.issue(&guard);
        let ticket = if runs_the_newer { newer } else { protected };
        let running = world.admitted((&guard, &ticket));
        let _ = world.issue::<1>(&guard);
        world.advance(20);
        assert_eq!(world.wait(running.succeed()).lease_lost(), None);
        world.succeed(&guard);
    }
}

fn a_paused_run_makes_way_and_its_resume_is_skipped(world: &World) {
    let guard = stopping().on("k");
    for resumes_first in [false, true] {
        let paused = world.wait(world.admitted(&guard).pause(secs(600))).unwrap();
        let [newer] = world.issue(&guard);
        if resumes_first {
            world.denied(world.gate.resume(&paused), Reason::Superseded);
        }
        let permit = world.admitted((&guard, &newer));
        world.denied(world.gate.resume(&paused), Reason::Superseded);
        assert_eq!(world.wait(permit.succeed()).lease_lost(), None);
    }
}

fn a_repeated_admission_does_not_renew_a_stopped_run(world: &World) {
    let guard = stopping().on("k");
    let ask = || world.wait(world.call(&guard).detach(Some("id")));
    assert!(ask().is_ok());
    let _ = world.issue::<1>(&guard);
    assert!(matches!(
        ask(),
        Err(Error::LeaseLost(LeaseLost::Superseded))
    ));
}

on_every_store!(
    the_run_is_stopped_at_its_next_renewal_and_the_newcomer_starts_at_its_end,
    a_run_that_does_not_stop_is_outwaited_for_its_lease,
    either_requests_setting_stops_the_older,
    a_request_that_is_cancelled_in_time_stops_nothing,
    a_protected_run_and_one_that_stands_in_for_it_are_never_stopped,
    a_paused_run_makes_way_and_its_resume_is_skipped,
    a_stopped_run_stays_stopped_and_its_failure_is_a_retry,
    @detached_only
    a_repeated_admission_does_not_renew_a_stopped_run,
);
