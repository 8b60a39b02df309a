//! Lines whose waiters have died, when the store's clock steps back or an operator resets them.

use super::*;

fn step_back_an_hour(world: &World) {
    world.clock.set(world.clock.now() - secs(3_600));
}

/// Leaves a free key with a killed waiter in its line. Dropping the result would tell the store.
fn kill_a_waiter(world: &World, guard: &Guard) -> Started<'static, Acquired> {
    let (held, doomed) = (world.admitted(guard), world.process());
    let waiter = doomed.queue(guard);
    doomed.kill();
    world.wait(held.retry());
    assert!(world.acquire(guard).is_err());
    waiter
}

fn a_killed_waiter_goes_in_the_usual_time_after_the_clock_steps_back(world: &World) {
    for guard in [lock("k"), Semaphore::new(1).on("k"), daily().on("k")] {
        let _dead = kill_a_waiter(world, &guard);
        step_back_an_hour(world);
        world.advance(5);
        world.succeed(&guard);
    }
}

fn a_step_back_costs_no_holder_its_lease_and_no_waiter_its_place(world: &World) {
    let guard = Semaphore::new(1).on("k");
    let mut permit = world.admitted(&guard);
    let processes = [world.process(), world.process(), world.process()];
    let waiters = processes.each_ref().map(|process| process.queue(&guard));
    step_back_an_hour(world);
    world.advance(70);
    assert!(!permit.is_lost());
    world.denied(&guard, Reason::SemaphoreFull);
    for waiter in waiters {
        world.wait(permit.succeed());
        permit = waiter.after_wake_up().admitted();
    }
}

/// Leaves the lock `k` free, with a waiter in its line. The result keeps that waiter's gate alive.
fn forget_a_waiter(world: &World) -> (AnyPermit, Started<'static, Acquired>) {
    let (held, other) = (world.admitted(&lock("k")), world.admitted(&lock("other")));
    let forgetful = world.process();
    let polling = forgetful.queue(&lock("other"));
    let forgotten = forgetful.queue(&lock("k"));
    forgetful.link().is_refused = true;
    drop(forgotten);
    forgetful.link().is_refused = false;
    world.wait(held.succeed());
    world.denied(&lock("k"), Reason::LockHeld);
    (other, polling)
}

fn urgent_lock() -> Guard {
    lock("k").child().priority(secs(DAY)).build().unwrap()
}

fn a_waiter_that_its_gate_has_forgotten_goes_after_the_clock_steps_back(world: &World) {
    let _alive = forget_a_waiter(world);
    step_back_an_hour(world);
    world.advance(1);
    world.denied(&lock("k"), Reason::LockHeld);
    world.advance(15);
    world.succeed(&lock("k"));
}

fn a_forgotten_waiter_goes_although_urgent_ones_keep_passing_it(world: &World) {
    let _alive = forget_a_waiter(world);
    for _ in 0..15 {
        world.advance(1);
        let running = world.admitted(&urgent_lock());
        let next = world.queue(&urgent_lock());
        world.advance(1);
        world.wait(running.succeed());
        world.wait(next.admitted().succeed());
    }
    world.succeed(&lock("k"));
}

fn a_forgotten_waiter_goes_although_urgent_ones_pass_each_other_before_it(world: &World) {
    let _alive = forget_a_waiter(world);
    let less_urgent = lock("k").child().priority(secs(DAY / 2)).build().unwrap();
    for _ in 0..15 {
        let running = world.admitted(&urgent_lock());
        let passed = world.queue(&less_urgent);
        world.advance(1);
        let passing = world.queue(&urgent_lock());
        world.advance(1);
        world.wait(running.succeed());
        world.wait(passing.admitted().succeed());
        world.wait(passed.admitted().succeed());
    }
    world.succeed(&lock("k"));
}

fn a_line_lives_on_while_an_urgent_waiter_stands_before_a_live_or_killed_one(world: &World) {
    let _held = world.admitted(&lock("k"));
    let (doomed, deaf) = (world.process(), world.deaf_process());
    let _passed = [doomed.queue(&lock("k")), deaf.queue(&lock("k"))];
    world.advance(1);
    let _urgent = world.queue(&urgent_lock());
    doomed.kill();
    world.advance(50);
    let waiters = world.status("k").remove(0).waiters;
    let ages = Vec::from_iter(waiters.iter().map(|waiter| waiter.age));
    assert_eq!(ages, [secs(50), secs(51)]);
}

fn reset_clears_a_line_that_is_all_there_is_in_the_way(world: &World) {
    for (rule, guard) in [
        (RuleKind::Lock, lock("k")),
        (RuleKind::Semaphore, Semaphore::new(1).on("k")),
        (RuleKind::Period, daily().on("k")),
    ] {
        let _dead = kill_a_waiter(world, &guard);
        assert!(world.wait(world.gate.reset(rule, "k")).unwrap());
        assert!(!world.wait(world.gate.reset(rule, "k")).unwrap());
        world.succeed(&guard);
    }
}

fn a_live_waiter_outlasts_the_reset_of_its_line(world: &World) {
    let (held, deaf) = (world.admitted(&lock("k")), world.deaf_process());
    let waiter = deaf.queue(&lock("k"));
    world.wait(held.succeed());
    assert!(world.wait(world.gate.reset(RuleKind::Lock, "k")).unwrap());
    world.advance(1);
    drop(waiter.admitted());
}

on_every_store!(
    a_killed_waiter_goes_in_the_usual_time_after_the_clock_steps_back,
    a_step_back_costs_no_holder_its_lease_and_no_waiter_its_place,
    a_waiter_that_its_gate_has_forgotten_goes_after_the_clock_steps_back,
    a_forgotten_waiter_goes_although_urgent_ones_keep_passing_it,
    a_forgotten_waiter_goes_although_urgent_ones_pass_each_other_before_it,
    a_line_lives_on_while_an_urgent_waiter_stands_before_a_live_or_killed_one,
    reset_clears_a_line_that_is_all_there_is_in_the_way,
    a_live_waiter_outlasts_the_reset_of_its_line,
);
