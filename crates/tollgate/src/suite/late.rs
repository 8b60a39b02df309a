//! Requests that reach the store long after their gate has moved on.

use super::*;

fn a_withdrawal_that_arrives_late_does_not_free_what_its_call_took_since(world: &World) {
    let half_a_second = Duration::from_millis(500);
    let guard = daily().lease_ttl(half_a_second).on("k");
    let own_clock = ManualClock::new(world.clock.now());
    let process = world.process_with_clock(&own_clock);
    let first = world.admitted(&guard);
    let waiter = process.queue(&guard);

    // It takes the day to be over, and withdraws from the bucket without hearing back.
    own_clock.set(own_clock.now() + secs(DAY));
    process.link().holds_next_request = true;
    process.link().reply_delay = secs(3);
    own_clock.advance(half_a_second);
    process.link().reply_delay = Duration::ZERO;
    world.wait(first.retry());

    // Its watch tells it the store's time, by which the bucket is current after all.
    own_clock.advance(secs(2));
    let _permit = waiter.admitted();
    process.deliver_held_request();
    world.denied(&guard, Reason::PeriodRunning);
}

on_every_store!(a_withdrawal_that_arrives_late_does_not_free_what_its_call_took_since);
