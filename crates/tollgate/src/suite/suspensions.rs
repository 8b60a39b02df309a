//! Suspending a key or a guard.

use super::latest::requests;
use super::*;

fn suspend(process: &Process, key: &str) {
    process.suspend(Suspension::key(key));
}

fn a_suspended_key_refuses_every_rule_at_every_gate_with_the_operators_words(world: &World) {
    let ordered = OrderedLock::new().on("k");
    let [ticket] = world.issue(&ordered);
    let slots = Semaphore::new(9).on("k");
    let guards = [lock("k"), slots, per_minute(9).on("k"), daily().on("k")];
    let order = Suspension::key("k").why("their \"outage\"\n").by("ann");
    world.process().suspend(order);

    let calls = guards.iter().map(|guard| world.call(guard));
    for call in calls.chain([world.call(&ordered).ticket(&ticket)]) {
        let objection = world.denied(call, Reason::Suspended);
        assert_eq!((objection.key(), objection.retry_after()), ("k", None));
        let expected = r#"key "k" is suspended by "ann": "their \"outage\"\n""#;
        assert_eq!(objection.to_string(), expected);
    }
    assert!(matches!(world.check(&guards[0]), Verdict::Refused(_)));
    world.succeed(&lock("k:1"));

    world.process().unsuspend("k");
    assert_eq!(world.passes(&guards[2], 99), 9);
    world.succeed((&ordered, &ticket));
}

fn a_suspension_comes_before_every_other_verdict_and_names_the_first_rule(world: &World) {
    let done = daily().on("p");
    world.succeed(&done);
    let _held = world.admitted(&lock("a"));
    suspend(world, "k");

    let others = [done, lock("a"), per_minute(1).cost(2).on("r")];
    for other in others {
        let guard = other.and(Semaphore::new(1), "k").and(Lock::new(), "k");
        let objection = world.denied(&guard, Reason::Suspended);
        assert_eq!((objection.rule(), objection.key()), (RuleKind::Lock, "k"));
    }
}

fn a_suspended_guard_refuses_its_own_calls_alone(world: &World) {
    let guard = lock("a").and(per_minute(9), "r");
    let control = world.suspend(Suspension::guard("test").lasting(secs(90)));
    assert_eq!((control.key, control.guard), (None, Some("test".into())));

    let objection = world.denied(&guard, Reason::Suspended);
    assert_eq!(
        (objection.rule(), objection.key()),
        (RuleKind::RateLimit, "r")
    );
    assert_eq!(objection.retry_after(), Some(secs(90)));
    let without_rules = Guard::builder("test").build().unwrap();
    assert_eq!(
        world.denied(&without_rules, Reason::Suspended).rule(),
        RuleKind::Guard
    );

    world.succeed(
        &Guard::builder("child")
            .extends(&guard)
            .with_lock(Lock::new(), |_| "test")
            .build()
            .unwrap(),
    );
    world.succeed(&guard.child().undeclared().build().unwrap());
    assert!(!world.wait(world.gate.unsuspend("test")).unwrap());
    assert!(world.wait(world.gate.unsuspend_guard("test")).unwrap());
    world.succeed(&guard);
}

fn running_work_renews_settles_pauses_resumes_and_finishes(world: &World) {
    let guard = lock("k").and(per_minute(9).cost(5), "k").and(daily(), "k");
    let permit = world.admitted(&guard);
    suspend(world, "k");
    world.suspend(Suspension::guard("test"));

    world.wait(permit.settle("k", 1)).unwrap();
    assert_eq!(
        world.status("k")[1].rate_limit.as_ref().unwrap().windows[0].remaining,
        8
    );
    world.advance(200);
    assert!(!permit.is_lost());
    let paused = world.wait(permit.pause(secs(60))).unwrap();
    world.succeed(world.gate.resume(&paused));
    assert!(world.status("k")[0].period.as_ref().unwrap().done);
}

fn a_holder_enters_its_lock_again_but_takes_no_other_suspended_key(world: &World) {
    let held = world.admitted(&lock("k"));
    let nested = |guard: &Guard| world.call(guard).owner(held.owner());
    world.suspend(Suspension::guard("test"));
    suspend(world, "k");
    suspend(world, "vendor");

    world.succeed(nested(
        &lock("k")
            .and(per_minute(1), "k")
            .and(Semaphore::new(1), "free"),
    ));
    let with_vendor = lock("k").and(Semaphore::new(1), "vendor");
    assert_eq!(
        world.denied(nested(&with_vendor), Reason::Suspended).key(),
        "vendor"
    );
    world.denied(nested(&lock("another")), Reason::Suspended);
}

fn the_resend_of_a_grant_is_granted(world: &World) {
    let operator = world.process();
    world.link().drops_next_reply = true;
    let call = world.start(world.acquiring(world.call(&lock("k"))));
    suspend(&operator, "k");
    world.advance(1);
    assert!(call.admitted().fence().is_some());
}

fn a_repeated_request_gets_its_permit_under_any_control(world: &World) {
    let guard = Semaphore::new(2).on("k").and(per_minute(9), "k");
    let detach = |process: &Process| {
        let admission = process.wait(process.call(&guard).detach(Some("id")));
        admission.unwrap().permit().unwrap()
    };
    let first = detach(world);
    world.advance(1);
    suspend(world, "k");
    world.set_override(Override::semaphore("k", 0));
    world.set_override(Override::parse("k", "5/hour").unwrap());

    let repeat = detach(&world.process());
    assert_eq!(repeat.token().to_string(), first.token().to_string());
}

fn a_waiter_is_held_back_gives_up_its_places_and_goes_within_two_seconds(world: &World) {
    let held = world.admitted(&Semaphore::new(1).on("vendor"));
    let mut waiter = world.queue(&lock("order").and(Semaphore::new(1), "vendor"));
    world.denied(&lock("order"), Reason::LockHeld);

    suspend(&world.process(), "vendor");
    world.advance(1);
    assert!(world.status("").iter().all(|key| key.waiter_count == 0));
    world.succeed(&lock("order"));
    drop(held);
    world.advance(5);
    assert!(!waiter.is_ready());

    world.process().unsuspend("vendor");
    world.advance(2);
    drop(waiter.admitted());
}

fn a_waiter_that_is_woken_before_it_has_heard_does_not_pass(world: &World) {
    let held = world.admitted(&lock("k"));
    let mut waiter = world.queue(&lock("k"));
    suspend(&world.process(), "k");
    world.wait(held.succeed());
    assert!(!waiter.is_ready());
    assert!(world.status("k").is_empty());
}

fn waiters_run_in_their_old_order_whichever_gate_hears_first(world: &World) {
    for guard in [
        lock("k"),
        per_minute(1).on("k").and(Semaphore::new(9), "roomy"),
    ] {
        let held = world.admitted(&guard);
        let gates = [world.deaf_process(), world.deaf_process()];
        let mut waiters = Vec::from_iter([0, 1, 0].map(|gate| {
            world.clock.advance(Duration::from_millis(70));
            gates[gate].queue(&guard)
        }));
        suspend(world, "k");
        drop(held);
        world.advance(2);
        waiters.push(gates[1].queue(&guard));

        // The gate of the oldest waiter hears of the lifting last.
        gates[0].link().reply_delay = Duration::from_millis(150);
        world.jump(60);
        world.advance(1);
        world.unsuspend("k");
        world.advance(1);
        gates[0].link().reply_delay = Duration::ZERO;
        while !waiters.is_empty() {
            world.advance(2);
            let ready = Vec::from_iter(waiters.iter_mut().map(Started::is_ready));
            assert!(!ready[1..].contains(&true), "{ready:?}");
            if ready[0] {
                drop(waiters.remove(0).admitted());
            }
        }
        world.jump(60);
    }
}

fn a_suspension_too_brief_for_every_waiter_to_hear_of_keeps_their_order(world: &World) {
    let (guard, tenth) = (lock("k"), secs(1) / 10);
    for is_lifted in [true, false] {
        let held = world.admitted(&guard);
        let mut first = world.deaf_process().queue(&guard);
        world.clock.advance(7 * tenth);
        let mut second = world.queue(&guard);
        // Only the first has a poll meanwhile.
        world.suspend(Suspension::key("k").lasting(4 * tenth + TICK * u32::from(is_lifted)));
        world.clock.advance(4 * tenth);
        if is_lifted {
            world.unsuspend("k");
        }
        world.wait(held.succeed());
        world.advance(2);
        assert!(first.is_ready() && !second.is_ready());
        drop(first.admitted());
        world.advance(1);
        drop(second.admitted());
        world.advance(2);
    }
}

fn a_drain_fails_once_its_suspension_has_been_lifted(world: &World) {
    let held = world.admitted(&lock("k"));
    suspend(world, "k");
    let drain = world.start(world.gate.drain("k", Duration::MAX));
    world.unsuspend("k");
    world.wait(held.succeed());
    world.advance(1);
    assert!(!drain.value().unwrap());
}

fn a_waiter_waits_for_its_longest_wait_and_goes_when_the_suspension_expires(world: &World) {
    let guard = lock("k").and(Semaphore::new(1).wait(secs(10)), "s");
    world.suspend(Suspension::key("k").lasting(secs(15)));
    let mut first = world.start(world.acquiring(&guard));
    world.advance(9);
    assert!(!first.is_ready());
    world.advance(1);
    assert_eq!(first.denied(Reason::Suspended).retry_after(), Some(secs(5)));

    let mut second = world.start(world.acquiring(&guard));
    world.advance(4);
    assert!(!second.is_ready());
    world.advance(3);
    drop(second.admitted());
}

fn a_suspended_waiter_is_not_admitted_as_degraded(world: &World) {
    let guard = Semaphore::new(1).wait(secs(5)).on("k");
    let guard = guard.child().on_store_error(OnStoreError::Allow);
    suspend(world, "k");
    let waiter = world.start(world.acquiring(world.call(&guard.build().unwrap())));
    world.link().is_cut = true;
    world.advance(9);
    assert!(matches!(waiter.value(), Err(Error::Store(_))));
}

fn a_suspended_attempt_is_a_sign_of_life_and_passes_nobody_over(world: &World) {
    let ordered = OrderedLock::new().on("k");
    let [silent, asking, last] = world.issue(&ordered);
    suspend(world, "k");
    for _ in 0..3 {
        world.jump(500);
        world.denied((&ordered, &asking), Reason::Suspended);
    }
    let line = world.wait(world.gate.line(&silent)).unwrap().unwrap();
    let silences = Vec::from_iter(line.tickets.iter().map(|ticket| ticket.silent.as_secs()));
    assert_eq!(silences, [1_500, 0, 1_500]);

    world.unsuspend("k");
    world.denied((&ordered, &asking), Reason::NotYourTurn);
    for ticket in [silent, asking, last] {
        world.succeed((&ordered, &ticket));
    }
}

fn assert_drains_when_it_ends(world: &World, permit: AnyPermit) {
    let mut drain = world.start(world.gate.drain("k", Duration::MAX));
    world.advance(1);
    assert!(!drain.is_ready());
    world.wait(permit.succeed());
    world.advance(1);
    assert!(drain.value().unwrap());
}

fn a_drain_waits_until_the_key_has_no_lease_of_any_rule(world: &World) {
    let ordered = OrderedLock::new().on("k");
    let [ticket, _queued] = world.issue(&ordered);
    let guards = [lock("k"), Semaphore::new(1).on("k"), daily().on("k")];
    let calls = guards.iter().map(|guard| world.call(guard));
    let _elsewhere = world.admitted(&daily().on("k:1"));
    for call in calls.chain([world.call(&ordered).ticket(&ticket)]) {
        let permit = world.admitted(call);
        assert!(!world.wait(world.gate.drain("k", Duration::ZERO)).unwrap());
        assert_drains_when_it_ends(world, permit);
    }
}

fn a_latests_key_is_in_use_and_a_drain_waits_for_its_run_but_not_its_requests(world: &World) {
    let guard = Latest::new().on("k");
    let is_in_use = || world.wait(world.gate.is_in_use("k")).unwrap();
    assert!(!is_in_use());
    let [ticket] = world.issue(&guard);
    assert!(is_in_use());

    let permit = world.admitted((&guard, &ticket));
    let [_queued] = world.issue(&guard);
    suspend(world, "k");
    assert_drains_when_it_ends(world, permit);
}

fn a_ticket_is_cancelled_under_a_suspension(world: &World) {
    let (ordered, latest) = (OrderedLock::new().on("k"), Latest::new().on("k"));
    let ([first, second], [older, newer]) = (world.issue(&ordered), world.issue(&latest));
    suspend(world, "k");
    world.suspend(Suspension::guard("test"));
    for ticket in [&first, &newer] {
        assert!(world.wait(world.gate.cancel(ticket)).unwrap());
    }

    world.unsuspend("k");
    assert!(world.wait(world.gate.unsuspend_guard("test")).unwrap());
    world.succeed((&ordered, &second));
    world.succeed((&latest, &older));
}

fn a_paused_run_is_cancelled_under_a_suspension(world: &World) {
    let guard = daily().on("k");
    let paused = world.wait(world.admitted(&guard).pause(secs(60))).unwrap();
    suspend(world, "k");
    world.suspend(Suspension::guard("test"));
    assert!(world.wait(world.gate.cancel_paused(&paused)).unwrap());

    world.unsuspend("k");
    assert!(world.wait(world.gate.unsuspend_guard("test")).unwrap());
    world.succeed(&guard);
}

fn a_suspended_waiter_that_is_dropped_takes_its_request_back(world: &World) {
    let guard = Latest::new().on("k");
    let [older] = world.issue(&guard);
    let mut waiter = world.queue(&Latest::new().debounce(secs(60)).on("k"));
    suspend(world, "k");
    world.advance(2);
    assert!(!waiter.is_ready());
    assert_eq!(requests(world).newest.unwrap().number(), 2);

    drop(waiter);
    world.settle();
    world.unsuspend("k");
    world.succeed((&guard, &older));
}

on_every_store!(
    running_work_renews_settles_pauses_resumes_and_finishes,
    a_holder_enters_its_lock_again_but_takes_no_other_suspended_key,
    the_resend_of_a_grant_is_granted,
    a_waiter_is_held_back_gives_up_its_places_and_goes_within_two_seconds,
    a_paused_run_is_cancelled_under_a_suspension,
    a_suspended_waiter_that_is_dropped_takes_its_request_back,
    @in_process_only
    a_suspended_key_refuses_every_rule_at_every_gate_with_the_operators_words,
    a_suspension_comes_before_every_other_verdict_and_names_the_first_rule,
    a_suspended_guard_refuses_its_own_calls_alone,
    a_waiter_that_is_woken_before_it_has_heard_does_not_pass,
    waiters_run_in_their_old_order_whichever_gate_hears_first,
    a_suspension_too_brief_for_every_waiter_to_hear_of_keeps_their_order,
    a_drain_fails_once_its_suspension_has_been_lifted,
    a_waiter_waits_for_its_longest_wait_and_goes_when_the_suspension_expires,
    a_suspended_waiter_is_not_admitted_as_degraded,
    a_suspended_attempt_is_a_sign_of_life_and_passes_nobody_over,
    a_drain_waits_until_the_key_has_no_lease_of_any_rule,
    a_latests_key_is_in_use_and_a_drain_waits_for_its_run_but_not_its_requests,
    a_ticket_is_cancelled_under_a_suspension,
    @detached_only
    a_repeated_request_gets_its_permit_under_any_control,
);
