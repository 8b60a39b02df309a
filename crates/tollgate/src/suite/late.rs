//! Requests that reach the store long after their gate has moved on, and the guards against them.

use super::*;

/// Leaves `guard`'s line a waiter of this gate that the gate knows nothing of, behind a holder.
fn strand_a_waiter(world: &World, guard: &Guard, blocker: &Guard) -> AnyPermit {
    world.link().holds_next_request = true;
    let permit = world.queue(guard).admitted();
    world.link().is_cut = true;
    drop(permit);
    world.advance(61);
    world.link().is_cut = false;
    let holder = world.admitted(blocker);
    world.deliver_held_request();
    assert_eq!(world.status("k")[0].waiter_count, 1);
    holder
}

fn a_waiter_that_its_gate_has_forgotten_does_not_block_a_line_for_ever(world: &World) {
    let holder = strand_a_waiter(world, &lock("k"), &lock("k"));
    let (first, mut second) = (world.queue(&lock("k")), world.queue(&lock("k")));
    world.wait(holder.succeed());
    world.advance(16);
    let _held = first.admitted();
    assert!(!second.is_ready());
}

fn a_waiter_that_its_gate_has_forgotten_does_not_use_up_a_semaphore(world: &World) {
    let slots = |weight| Semaphore::new(2).weight(weight).on("k");
    let _holder = strand_a_waiter(world, &slots(2), &slots(1));
    world.denied(&slots(1), Reason::SemaphoreFull);
    world.advance(16);
    world.succeed(&slots(1));
}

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

fn a_run_without_a_lease_can_pause_after_a_resent_admission(world: &World) {
    world.link().drops_next_reply = true;
    let permit = world.queue(&per_minute(1).on("k")).admitted();
    let paused = world.wait(permit.pause(secs(60))).unwrap();
    world.succeed(world.gate.resume(&paused));
}

on_every_store!(
    a_run_without_a_lease_can_pause_after_a_resent_admission,
    a_waiter_that_its_gate_has_forgotten_does_not_block_a_line_for_ever,
    a_waiter_that_its_gate_has_forgotten_does_not_use_up_a_semaphore,
    a_withdrawal_that_arrives_late_does_not_free_what_its_call_took_since,
);
