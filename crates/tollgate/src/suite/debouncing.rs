//! When a latest's newest request starts: `debounce`, and the protection of `max_delay`.

use super::latest::requests;
use super::*;

fn bounded() -> Guard {
    let latest = Latest::new().debounce(secs(10));
    latest.max_delay(secs(30)).on("k")
}

/// Issues one now, and then one every 8 s. The fourth is the newest when 30 s have passed.
fn stream(world: &World, guard: &Guard) -> [Ticket; 5] {
    std::array::from_fn(|index| {
        world.advance(if index == 0 { 0 } else { 8 });
        world.issue::<1>(guard)[0].clone()
    })
}

fn the_newest_starts_after_that_long_with_no_newer_request(world: &World) {
    let guard = Latest::new().debounce(secs(10)).on("k");
    let [.., newest] = stream(world, &guard);
    world.advance(3);
    let refusal = world.denied((&guard, &newest), Reason::Debouncing);
    assert_eq!(refusal.retry_after(), Some(secs(7)));
    let status = requests(world);
    assert_eq!((status.debouncing, status.unserved), (Some(secs(7)), false));

    let mut waiter = world.queue((&guard, &newest));
    world.clock.advance(secs(7) - TICK);
    assert!(!waiter.is_ready());
    world.clock.advance(TICK);
    world.wait(waiter.admitted().retry());
    world.succeed((&guard, &newest));
}

fn a_request_that_came_during_a_run_still_has_its_whole_debounce(world: &World) {
    let guard = Latest::new().debounce(secs(10)).on("k");
    let first = world.queue(&guard);
    world.advance(10);
    let running = first.admitted();
    let mut waiter = world.queue(&guard);
    world.clock.advance(secs(2) + TICK);
    world.wait(running.succeed());
    world.clock.advance(secs(8) - 2 * TICK);
    assert!(!waiter.is_ready());
    world.clock.advance(TICK);
    drop(waiter.admitted());
}

fn max_delay_bounds_the_wait_from_the_first_request_since_the_last_success(world: &World) {
    let guard = bounded();
    for _ in 0..2 {
        for _ in 0..3 {
            let _ = world.issue::<1>(&guard);
            world.advance(8);
        }
        let [fourth] = world.issue(&guard);
        let refusal = world.denied((&guard, &fourth), Reason::Debouncing);
        assert_eq!(refusal.retry_after(), Some(secs(6)));
        world.advance(6);
        world.succeed((&guard, &fourth));
        world.advance(100);
    }
}

fn the_protected_request_runs_although_there_are_newer_ones(world: &World) {
    let guard = bounded();
    let [_, _, third, protected, newest] = stream(world, &guard);
    world.denied((&guard, &third), Reason::Superseded);
    world.wait(world.admitted((&guard, &protected)).retry());
    let permit = world.admitted((&guard, &protected));
    world.denied((&guard, &newest), Reason::LatestRunning);
    world.wait(permit.succeed());

    let refusal = world.denied((&guard, &newest), Reason::Debouncing);
    assert_eq!(refusal.retry_after(), Some(secs(10)));
}

fn it_blocks_no_newer_one_and_is_skipped_once_that_has_started(world: &World) {
    let guard = bounded().and(Lock::new(), "busy");
    let _held = world.admitted(&lock("busy"));
    let [.., protected, newest] = stream(world, &guard);
    let mut waiter = world.queue((&guard, &protected));
    assert!(!waiter.is_ready());
    let permit = world.admitted((&bounded(), &newest));
    waiter.denied(Reason::Superseded);
    world.wait(permit.retry());
    world.denied((&bounded(), &protected), Reason::Superseded);
}

fn a_steady_stream_does_not_outrun_a_slow_queue(world: &World) {
    let (guard, mut queue, mut runs) = (bounded(), Vec::new(), 0);
    for _ in 0..60 {
        queue.extend(world.issue::<1>(&guard));
        world.advance(5);
        if queue.len() > 4
            && let Ok(Admission::Admitted(permit)) = world.acquire((&guard, &queue.remove(0)))
        {
            world.wait(permit.succeed());
            runs += 1;
        }
    }
    // Each takes max_delay, and 20 s in the queue.
    assert_eq!(runs, 6);
}

fn a_failure_does_not_restart_max_delay(world: &World) {
    let guard = bounded();
    let [.., protected, newest] = stream(world, &guard);
    world.wait(world.admitted((&guard, &protected)).fail());
    let _ = world.issue::<1>(&guard);
    world.succeed((&guard, &newest));
}

on_every_store!(
    the_newest_starts_after_that_long_with_no_newer_request,
    a_request_that_came_during_a_run_still_has_its_whole_debounce,
    max_delay_bounds_the_wait_from_the_first_request_since_the_last_success,
    the_protected_request_runs_although_there_are_newer_ones,
    it_blocks_no_newer_one_and_is_skipped_once_that_has_started,
    a_steady_stream_does_not_outrun_a_slow_queue,
    a_failure_does_not_restart_max_delay,
);
