use super::*;

type Waiter = Started<'static, Acquired>;

const ROOMIEST: u64 = limits::MAX_COUNT as u64;

fn ready(waiters: &mut [Waiter]) -> Vec<bool> {
    waiters.iter_mut().map(Waiter::is_ready).collect()
}

fn waiters_of_several_processes_are_served_in_arrival_order(world: &World) {
    let processes = [world.process(), world.process(), world.process()];
    for guard in [lock("k"), Semaphore::new(1).on("k"), daily().on("k")] {
        let mut permit = world.admitted(&guard);
        let mut waiters = Vec::from([2, 0, 1, 1, 0, 2].map(|n| processes[n].queue(&guard)));
        while !waiters.is_empty() {
            world.wait(permit.retry());
            assert!(world.acquire(&guard).is_err(), "a newcomer overtook");
            permit = waiters.remove(0).after_wake_up().admitted();
            assert!(!ready(&mut waiters).contains(&true));
        }
    }
}

fn a_newcomer_does_not_take_what_is_free_for_a_waiter_who_is_slow_to_wake(world: &World) {
    let deaf = world.deaf_process();
    for guard in [lock("k"), Semaphore::new(1).on("k"), daily().on("k")] {
        let permit = world.admitted(&guard);
        let waiter = deaf.queue(&guard);
        world.wait(permit.retry());
        assert!(world.acquire(&guard).is_err());
        world.advance(1);
        drop(waiter.admitted());
    }
}

fn rate_waiters_go_in_order_each_at_its_exact_time(world: &World) {
    for (algorithm, gap, at_once) in [
        (Algorithm::Fixed, 60, 2),
        (Algorithm::Sliding, 60, 2),
        (Algorithm::Paced, 30, 1),
    ] {
        let guard = per_minute(2).algorithm(algorithm).on("k");
        assert_eq!(world.passes(&guard, 9), at_once);
        let mut waiters: Vec<_> = (0..4).map(|_| world.queue(&guard)).collect();
        while !waiters.is_empty() {
            world.clock.advance(secs(gap) - TICK);
            assert!(!ready(&mut waiters).contains(&true), "{algorithm}");
            world.clock.advance(TICK);
            waiters
                .drain(..at_once)
                .for_each(|next| drop(next.admitted()));
        }
    }
}

fn heavy_and_exclusive_waiters_are_not_starved(world: &World) {
    let slots = Semaphore::new(4);
    for (light, heavy) in [
        (slots.clone().on("k"), slots.weight(4).on("k")),
        (Lock::shared().on("k"), lock("k")),
    ] {
        let holder = world.admitted(&light);
        let heavy = world.queue(&heavy);
        assert!(world.acquire(&light).is_err());
        let mut behind = [world.queue(&light), world.queue(&light)];
        drop(holder);
        let permit = heavy.admitted();
        assert_eq!(ready(&mut behind), [false, false]);
        drop(permit);
        assert_eq!(ready(&mut behind), [true, true]);
    }
}

fn a_costly_rate_waiter_is_not_starved(world: &World) {
    let limit = per_minute(10).algorithm(Algorithm::Sliding);
    let light = limit.clone().on("k");
    world.succeed(&light);
    let heavy = world.queue(&limit.cost(10).on("k"));
    for _ in 0..6 {
        let objection = world.denied(&light, Reason::RateLimited);
        assert!(objection.retry_after().is_some());
        world.advance(10);
    }
    drop(heavy.admitted());
}

fn settling_down_or_a_reset_lets_a_rate_waiter_in_early(world: &World) {
    let guard = per_minute(100).cost(60).on("k");
    let first = world.admitted(&guard);
    let (second, third) = (world.queue(&guard), world.queue(&guard));
    world.wait(first.settle("k", 10)).unwrap();
    drop(second.admitted());
    world
        .wait(world.gate.reset(RuleKind::RateLimit, "k"))
        .unwrap();
    drop(third.admitted());
}

fn guards_that_name_keys_in_opposite_orders_do_not_deadlock(world: &World) {
    let one_way = lock("a").and(Lock::new(), "b").and(Semaphore::new(1), "c");
    let other_way = Semaphore::new(1)
        .on("c")
        .and(Lock::new(), "b")
        .and(Lock::new(), "a");
    let (a, b) = (world.admitted(&lock("a")), world.admitted(&lock("b")));
    let waiters = [&one_way, &other_way, &one_way].map(|guard| world.queue(guard));
    drop((b, a));
    waiters.into_iter().for_each(|next| drop(next.admitted()));
}

fn waiters_stuck_on_a_lock_use_up_no_semaphore_or_rate(world: &World) {
    let shared = Semaphore::new(1).on("pool").and(per_minute(3), "api");
    let _held = world.admitted(&lock("stuck"));
    let stuck = shared.and(Lock::new(), "stuck");
    let _waiters: Vec<_> = (0..10).map(|_| world.queue(&stuck)).collect();
    world.advance(5);
    assert_eq!(world.passes(&shared, 9), 3);
}

fn a_guard_whose_keys_others_keep_busy_in_turns_is_served(world: &World) {
    let parts = [lock("a"), lock("b"), Semaphore::new(1).on("c")];
    let mut turns = parts.each_ref().map(|guard| vec![world.queue(guard)]);
    let all = lock("a").and(Lock::new(), "b").and(Semaphore::new(1), "c");
    let mut greedy = world.queue(&all);
    // Each key always has somebody waiting to take over from its holder.
    for _ in 0..3 {
        for (guard, turn) in parts.iter().zip(&mut turns).rev() {
            turn.push(world.queue(guard));
            if turn[0].is_ready() {
                turn.remove(0);
            }
        }
    }
    assert!(greedy.is_ready());
}

fn a_hand_off_costs_the_same_however_long_the_line(world: &World) {
    let guards = [lock("k"), Semaphore::new(3).on("k")];
    for (guard, length) in guards.iter().flat_map(|guard| [(guard, 50), (guard, 500)]) {
        let before = world.link().steps;
        // One at a time, since calls that are sent together may reach a store in any order.
        let waiters: Vec<_> = (0..length).map(|_| world.queue(guard)).collect();
        waiters.into_iter().for_each(|next| drop(next.admitted()));
        assert!(world.link().steps - before <= 3 * length);
    }
}

fn idle_waiters_share_one_poll_and_leave_other_keys_alone(world: &World) {
    let holder = world.process();
    let held = holder.admitted(&lock("k"));
    let call = || world.call(&lock("k")).wait(Duration::MAX);
    let wait = |_| Started::begin(world, world.acquiring(call()));
    let mut waiters: Vec<_> = (0..5_000).map(wait).collect();
    let before = world.link().steps;
    world.advance(90);
    world.succeed(&lock("other"));
    assert!(world.link().steps - before <= 90 + 5);
    assert!(!held.is_lost() && !ready(&mut waiters).contains(&true));
    assert_eq!(world.status("k")[0].waiter_count, 5_000);
}

fn a_cancelled_waiter_leaves_at_once(world: &World) {
    let _reader = world.admitted(&Lock::shared().on("k"));
    let writer = world.queue(&lock("k"));
    let reader = world.queue(&Lock::shared().on("k"));
    drop(writer);
    drop(reader.admitted());
    assert_eq!(world.status("k")[0].waiter_count, 0);
}

fn any_number_of_killed_waiters_delay_a_line_by_five_seconds_at_most(world: &World) {
    let every_seven_seconds = RateLimit::new(1, secs(7)).algorithm(Algorithm::Sliding);
    for guard in [
        lock("k"),
        Semaphore::new(1).on("k"),
        daily().on("k"),
        every_seven_seconds.on("k"),
    ] {
        let doomed: Vec<_> = (0..4).map(|_| world.process()).collect();
        let permit = world.admitted(&guard);
        let _dead: Vec<_> = (0..100).map(|n| doomed[n % 4].queue(&guard)).collect();
        let live = world.queue(&guard);
        world.clock.advance(secs(7) - TICK);
        doomed.iter().for_each(Process::kill);
        drop(permit);
        world.advance(5);
        drop(live.admitted());
    }
}

fn waiters_sit_out_an_outage_and_keep_their_order(world: &World) {
    let (guard, unlucky) = (lock("k"), world.process());
    let permit = world.admitted(&guard);
    let waiters = [
        unlucky.queue(&guard),
        unlucky.queue(&guard),
        world.queue(&guard),
    ];
    unlucky.link().is_cut = true;
    world.advance(10);
    assert_eq!(world.status("k")[0].waiter_count, 1);
    unlucky.link().is_cut = false;
    world.advance(3);
    drop(permit);
    for waiter in waiters {
        drop(waiter.after_wake_up().admitted());
    }
}

fn each_rule_has_its_own_wait_counted_from_the_calls_start(world: &World) {
    let guard = Lock::new().wait(secs(10)).on("k");
    let guard = guard.and(Semaphore::new(1).wait(secs(3)), "k");
    let held = world.admitted(&lock("k"));
    let _slot = world.admitted(&Semaphore::new(1).on("k"));

    let mut on_lock = world.start(world.acquiring(&guard));
    world.clock.advance(secs(10) - TICK);
    assert!(!on_lock.is_ready());
    world.clock.advance(TICK);
    on_lock.denied(Reason::LockHeld);
    world.denied(world.call(&guard).wait(Duration::ZERO), Reason::LockHeld);

    let too_late = world.start(world.acquiring(&guard));
    world.advance(5);
    drop(held);
    too_late.denied(Reason::SemaphoreFull);
    assert!(world.status("k").iter().all(|key| key.waiter_count == 0));
}

fn period_waiters_are_skipped_by_a_success_or_move_on_to_the_next_bucket(world: &World) {
    let guard = Period::new(Every::Minute).on("k");
    let running = world.admitted(&guard);
    let waiters: Vec<_> = (0..40).map(|_| world.queue(&guard)).collect();
    world.wait(running.succeed());
    for waiter in waiters {
        waiter.denied(Reason::PeriodDone);
    }

    world.advance(60);
    let _slow = world.admitted(&guard);
    let waiter = world.queue(&guard);
    world.advance(60);
    assert_eq!(waiter.admitted().bucket(), Some("2026-05-15T14-32"));
    assert!(world.status("k").iter().all(|key| key.waiter_count == 0));
}

fn waiting_tickets_stay_alive_and_are_woken_in_turn(world: &World) {
    let guard = OrderedLock::new().poison_pill_timeout(secs(30)).on("k");
    let [first, second, _dead, fourth] = world.issue(&guard);
    let other = world.process();
    let mut last = world.queue((&guard, &fourth));
    let next = other.queue((&guard, &second));
    let running = world.admitted((&guard, &first));
    world.advance(100);
    world.wait(running.succeed());
    let running = next.after_wake_up().admitted();
    assert!(!last.is_ready());
    other.wait(running.succeed());
    world.advance(10 + 3);
    drop(last.admitted());
}

fn a_waiter_can_follow_its_place_in_line(world: &World) {
    let guard = lock("k");
    let _held = world.admitted(&guard);
    let ahead = [world.queue(&guard), world.queue(&guard)];
    let (report, reports) = std::sync::mpsc::channel();
    let on_wait = move |objection: &Objection| report.send(objection.place()).unwrap();
    let _waiter = world.queue(world.call(&guard).on_wait(on_wait));
    drop(ahead);
    world.advance(1);
    assert_eq!(Vec::from_iter(reports.try_iter()), [Some(3), Some(1)]);
}

/// Forty calls of `guard` that keep their places at its keys. They wait for a roomier one.
fn keeping_their_places(world: &World, guard: &Guard) -> Vec<Waiter> {
    let stuck = guard.and(Semaphore::new(ROOMIEST), "full");
    (0..40).map(|_| world.queue(&stuck)).collect()
}

fn fill_the_roomiest_key(world: &World) -> AnyPermit {
    world.admitted(&Semaphore::new(ROOMIEST).weight(ROOMIEST).on("full"))
}

fn a_long_line_of_kept_places_leaves_the_rest_of_its_key_free(world: &World) {
    let _full = fill_the_roomiest_key(world);
    let slots = Semaphore::new(44).on("k");
    let mut stuck = keeping_their_places(world, &slots);
    let mut others: Vec<_> = (0..4).map(|_| world.admitted(&slots)).collect();
    world.denied(&slots, Reason::SemaphoreFull);

    stuck.pop();
    world.settle();
    others.push(world.admitted(&slots));
    world.denied(&slots, Reason::SemaphoreFull);
}

fn a_newcomer_does_not_overtake_a_waiter_far_back_in_a_long_line(world: &World) {
    let slots = |limit, weight| Semaphore::new(limit).weight(weight).on("k");
    let _full = fill_the_roomiest_key(world);
    let trillion = 1_000_000_000_000;
    for (light, far_back) in [
        (slots(100, 1), slots(100, 61)),
        (slots(100, 1), slots(40, 1)),
        (slots(trillion, 1), slots(trillion, trillion)),
    ] {
        let stuck = keeping_their_places(world, &light);
        world.succeed(&light);
        let mut waiter = world.queue(&far_back);
        assert!(!waiter.is_ready() && world.acquire(&light).is_err());
        drop((waiter, stuck));
        world.settle();
    }
}

fn a_rate_waiter_sits_out_a_cool_down_that_began_after_it(world: &World) {
    let guard = per_minute(1).on("k");
    world.succeed(&guard);
    let mut waiter = world.queue(&guard);
    world.wait(world.gate.cool_down("k", secs(90))).unwrap();
    world.clock.advance(secs(90) - TICK);
    assert!(!waiter.is_ready());
    world.clock.advance(TICK);
    drop(waiter.admitted());
}

on_every_store!(
    waiters_of_several_processes_are_served_in_arrival_order,
    a_newcomer_does_not_take_what_is_free_for_a_waiter_who_is_slow_to_wake,
    rate_waiters_go_in_order_each_at_its_exact_time,
    heavy_and_exclusive_waiters_are_not_starved,
    a_costly_rate_waiter_is_not_starved,
    settling_down_or_a_reset_lets_a_rate_waiter_in_early,
    guards_that_name_keys_in_opposite_orders_do_not_deadlock,
    waiters_stuck_on_a_lock_use_up_no_semaphore_or_rate,
    a_guard_whose_keys_others_keep_busy_in_turns_is_served,
    a_hand_off_costs_the_same_however_long_the_line,
    idle_waiters_share_one_poll_and_leave_other_keys_alone,
    a_cancelled_waiter_leaves_at_once,
    any_number_of_killed_waiters_delay_a_line_by_five_seconds_at_most,
    waiters_sit_out_an_outage_and_keep_their_order,
    each_rule_has_its_own_wait_counted_from_the_calls_start,
    period_waiters_are_skipped_by_a_success_or_move_on_to_the_next_bucket,
    waiting_tickets_stay_alive_and_are_woken_in_turn,
    a_waiter_can_follow_its_place_in_line,
    a_long_line_of_kept_places_leaves_the_rest_of_its_key_free,
    a_newcomer_does_not_overtake_a_waiter_far_back_in_a_long_line,
    a_rate_waiter_sits_out_a_cool_down_that_began_after_it,
);
