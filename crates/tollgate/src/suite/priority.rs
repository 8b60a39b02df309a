//! A priority is a head start among the calls that wait.

use super::*;

type Waiter = Started<'static, Acquired>;

fn urgent(guard: &Guard, seconds: u64) -> Guard {
    guard.child().priority(secs(seconds)).build().unwrap()
}

/// Ends `permit`, and then each waiter's in turn. Only the next one may have been admitted.
#[track_caller]
fn assert_served_in_order(world: &World, mut permit: AnyPermit, waiters: impl Into<Vec<Waiter>>) {
    let mut waiters = waiters.into();
    while !waiters.is_empty() {
        world.wait(permit.retry());
        permit = waiters.remove(0).admitted();
        assert!(!waiters.iter_mut().any(Waiter::is_ready));
    }
    world.wait(permit.retry());
}

fn a_call_is_served_as_if_it_had_come_earlier_by_its_head_start(world: &World) {
    for guard in [lock("k"), Semaphore::new(1).on("k"), daily().on("k")] {
        let permit = world.admitted(&guard);
        let old = world.queue(&guard);
        world.advance(4);
        let recent = world.queue(&guard);
        world.advance(2);
        let by_three = world.queue(&urgent(&guard, 3));
        let by_one = world.queue(&urgent(&guard, 1));
        let by_a_day = world.queue(&urgent(&guard, DAY));
        assert_served_in_order(world, permit, [by_a_day, old, by_three, recent, by_one]);
    }
}

fn calls_of_one_priority_keep_their_order_and_shift_nobody_elses(world: &World) {
    let (guard, urgent) = (lock("k"), urgent(&lock("k"), 60));
    let permit = world.admitted(&guard);
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        first.push(world.queue(&urgent));
        last.push(world.queue(&guard));
    }
    first.append(&mut last);
    assert_served_in_order(world, permit, first);
}

fn a_stream_of_urgent_calls_starves_nobody(world: &World) {
    let (guard, urgent) = (lock("k"), urgent(&lock("k"), 5));
    let mut permit = world.admitted(&guard);
    let batch = world.queue(&guard);
    for _ in 0..4 {
        world.advance(1);
        let next = world.queue(&urgent);
        world.wait(permit.succeed());
        permit = next.admitted();
    }
    world.advance(2);
    let too_late = world.queue(&urgent);
    assert_served_in_order(world, permit, [batch, too_late]);
}

fn a_first_attempt_is_judged_at_its_rank_even_if_it_does_not_wait(world: &World) {
    let limit = per_minute(10).algorithm(Algorithm::Sliding);
    for (light, heavy) in [
        (
            Semaphore::new(4).on("k"),
            Semaphore::new(4).weight(4).on("k"),
        ),
        (Lock::shared().on("k"), lock("k")),
        (limit.clone().on("k"), limit.cost(10).on("k")),
    ] {
        let _held = world.admitted(&light);
        let _heavy = world.queue(&heavy);
        world.advance(5);
        assert!(world.acquire(&urgent(&light, 4)).is_err());
        assert!(matches!(
            world.check(&urgent(&light, 6)),
            Verdict::Admitted(_)
        ));
        world.succeed(&urgent(&light, 6));
    }
}

fn a_call_has_one_rank_in_every_line(world: &World) {
    let both = lock("a").and(Lock::new(), "b");
    let (a, b) = (world.admitted(&lock("a")), world.admitted(&lock("b")));
    let mut others = [world.queue(&lock("a")), world.queue(&lock("b"))];
    world.advance(1);
    let waiter = world.queue(&urgent(&both, 2));
    world.wait(a.succeed());
    world.settle();
    world.wait(b.succeed());
    let permit = waiter.admitted();
    assert!(!others.iter_mut().any(Waiter::is_ready));
    drop(permit);
    assert!(others.iter_mut().all(Waiter::is_ready));
}

fn a_call_overrides_its_guards_priority_which_a_child_inherits(world: &World) {
    let child = urgent(&lock("k"), 60).child().build().unwrap();
    let permit = world.admitted(&child);
    let plain = world.queue(&lock("k"));
    let lowered = world.queue(world.call(&child).priority(Duration::ZERO));
    let inherited = world.queue(&child);
    let raised = world.queue(world.call(&lock("k")).priority(secs(61)));
    assert_served_in_order(world, permit, [raised, inherited, plain, lowered]);
}

fn a_head_start_of_over_a_day_is_an_error(world: &World) {
    let too_long = secs(DAY) + TICK;
    let error = lock("k").child().priority(too_long).build().unwrap_err();
    assert!(error.to_string().contains("at most a day"), "{error}");
    let call = world.call(&lock("k")).priority(too_long);
    assert!(matches!(world.acquire(call), Err(Error::Invalid(_))));
}

fn an_urgent_rate_waiter_takes_the_next_turn(world: &World) {
    let guard = per_minute(2).algorithm(Algorithm::Paced).on("k");
    world.succeed(&guard);
    let (first, second) = (world.queue(&guard), world.queue(&guard));
    world.advance(10);
    let mut waiters = vec![world.queue(&urgent(&guard, 60)), first, second];
    for gap in [20, 30, 30] {
        world.clock.advance(secs(gap) - TICK);
        assert!(!waiters.iter_mut().any(Waiter::is_ready));
        world.clock.advance(TICK);
        drop(waiters.remove(0).admitted());
    }
}

fn a_rate_waiter_that_has_been_passed_still_hears_of_quota_given_back(world: &World) {
    let guard = RateLimit::new(100, Every::Hour).cost(50).on("k");
    world.succeed(&guard);
    world.succeed(&guard);
    let (passed, urgent) = (world.queue(&guard), world.queue(&urgent(&guard, 60)));
    let reset = world.gate.reset(RuleKind::RateLimit, "k");
    world.wait(reset).unwrap();
    drop((urgent.admitted(), passed.admitted()));
}

fn a_waiter_that_is_passed_at_a_lock_gives_up_its_later_places_at_once(world: &World) {
    let slots = |weight| Semaphore::new(2).weight(weight);
    let passed = Lock::shared().on("a").and(slots(2), "slots");
    // The urgent call takes the lock, or waits for it behind a reader.
    for has_reader in [false, true] {
        let process = world.scoped(&has_reader.to_string());
        let _reader = has_reader.then(|| process.admitted(&Lock::shared().on("a")));
        let _half = process.admitted(&slots(1).on("slots"));
        let _passed = process.queue(&passed);
        let behind = process.queue(&slots(1).on("slots"));
        let _urgent = process.queue(&urgent(&lock("a"), 60));
        drop(behind.admitted());
    }
}

fn a_waiter_that_is_passed_at_a_lock_has_that_locks_wait(world: &World) {
    let _held = world.admitted(&Semaphore::new(1).on("slots"));
    let guard = lock("a").and(Semaphore::new(1).wait(secs(60)), "slots");
    let passed = world.start(world.acquiring(&guard));
    let _urgent = world.admitted(&urgent(&lock("a"), 60));
    assert_eq!(passed.denied(Reason::LockHeld).key(), "a");
}

fn priority_reorders_no_tickets(world: &World) {
    let guard = OrderedLock::new().on("k");
    let [first, second, third] = world.issue(&guard);
    let permit = world.admitted((&guard, &first));
    let next = world.queue((&guard, &second));
    let mut last = world.queue((&urgent(&guard, DAY), &third));
    world.wait(permit.succeed());
    let permit = next.admitted();
    assert!(!last.is_ready());
    world.wait(permit.succeed());
    drop(last.admitted());
}

fn a_paused_run_keeps_its_priority(world: &World) {
    let pause = world.admitted(&urgent(&lock("k"), 60)).pause(secs(60));
    let paused: Paused = world.wait(pause).unwrap().to_string().parse().unwrap();
    let permit = world.admitted(&lock("k"));
    let plain = world.queue(&lock("k"));
    let resume = world.queue(world.gate.resume(&paused));
    assert_served_in_order(world, permit, [resume, plain]);
}

fn a_head_start_counts_once_after_a_lost_reply(world: &World) {
    let guard = lock("k");
    let permit = world.admitted(&guard);
    let old = world.queue(&guard);
    world.advance(8);
    let recent = world.queue(&guard);
    world.link().drops_next_reply = true;
    let unlucky = world.queue(&urgent(&guard, 5));
    world.advance(2);
    assert_served_in_order(world, permit, [old, unlucky, recent]);
}

fn a_suspended_waiter_keeps_its_head_start(world: &World) {
    let guard = lock("k");
    let permit = world.admitted(&guard);
    let plain = world.queue(&guard);
    world.suspend(Suspension::key("k"));
    world.advance(2);
    let urgent = world.queue(&urgent(&guard, 60));
    world.unsuspend("k");
    world.advance(2);
    assert_served_in_order(world, permit, [urgent, plain]);
}

/// The recipe of docs/rules.md.
fn headroom_admits_urgent_calls_at_once_beside_a_backlog(world: &World) {
    let paced = |burst| per_minute(60).algorithm(Algorithm::Paced).burst(burst);
    for (batch, interactive) in [
        (Semaphore::new(8).on("k"), Semaphore::new(10).on("k")),
        (per_minute(8).on("fixed"), per_minute(10).on("fixed")),
        (paced(8).on("paced"), paced(10).on("paced")),
    ] {
        let _backlog: Vec<_> = (0..50).map(|_| world.queue(&batch)).collect();
        assert!(world.acquire(&interactive).is_err());
        let interactive = urgent(&interactive, 3_600);
        let _running = [world.admitted(&interactive), world.admitted(&interactive)];
        assert!(world.acquire(&interactive).is_err());
    }
}

on_every_store!(
    a_call_is_served_as_if_it_had_come_earlier_by_its_head_start,
    calls_of_one_priority_keep_their_order_and_shift_nobody_elses,
    a_stream_of_urgent_calls_starves_nobody,
    a_first_attempt_is_judged_at_its_rank_even_if_it_does_not_wait,
    a_call_has_one_rank_in_every_line,
    a_call_overrides_its_guards_priority_which_a_child_inherits,
    a_head_start_of_over_a_day_is_an_error,
    an_urgent_rate_waiter_takes_the_next_turn,
    a_rate_waiter_that_has_been_passed_still_hears_of_quota_given_back,
    a_waiter_that_is_passed_at_a_lock_gives_up_its_later_places_at_once,
    a_waiter_that_is_passed_at_a_lock_has_that_locks_wait,
    priority_reorders_no_tickets,
    a_paused_run_keeps_its_priority,
    a_head_start_counts_once_after_a_lost_reply,
    a_suspended_waiter_keeps_its_head_start,
    headroom_admits_urgent_calls_at_once_beside_a_backlog,
);
