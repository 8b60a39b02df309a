//! Detached permits, and requests that are repeated.

use super::*;

on_every_store!(
    @detached_only
    a_detached_permit_outlives_its_gate_and_lasts_while_it_is_renewed,
    a_repeated_admission_gets_the_same_permit_at_any_gate,
    a_repeat_is_not_charged_after_others_were_or_its_window_has_ended,
    the_first_ending_counts_and_a_repeat_hears_the_same,
    a_request_id_with_other_inputs_is_another_request,
    a_request_that_has_ended_is_not_admitted_again,
    a_copy_that_gives_up_leaves_the_permit_of_another_alone,
    a_copy_that_gives_up_does_not_strand_another_in_line,
    a_repeat_in_the_next_bucket_leaves_the_first_permit_alone,
    an_abandoned_call_without_a_request_id_frees_what_it_took,
    a_repeated_settle_pause_or_issue_counts_once,
    a_lone_rate_without_a_request_id_is_charged_each_time_and_settled_once,
    max_hold_ends_the_renewal_of_a_detached_permit,
    a_failure_or_pause_after_max_hold_is_a_retry,
    a_repeated_ending_hears_the_same_after_max_hold,
    a_repeat_does_not_prolong_a_released_lease,
    a_repeat_does_not_prolong_a_lease_past_max_hold,
    a_repeat_does_not_prolong_a_lease_without_auto_extend,
    without_auto_extend_the_last_sixth_is_lost_as_it_is_in_a_process,
    a_token_past_max_hold_stays_lost_when_its_request_is_granted_afresh,
    a_lost_token_neither_renews_nor_ends_a_later_grant_of_its_request,
    a_lost_token_marks_its_period_and_leaves_a_later_grant_its_lock,
    a_detached_run_without_a_lease_can_pause_after_a_resent_admission,
    a_degraded_permit_ends_without_the_store,
);

type Decision = Result<Admission<DetachedPermit>, Error>;

fn detach(process: &Process, guard: &Guard, id: &str) -> Decision {
    process.wait(process.call(guard).detach(Some(id)))
}

#[track_caller]
fn permit(decision: Decision) -> DetachedPermit {
    decision.unwrap().permit().unwrap()
}

/// The token as another process gets it.
#[track_caller]
fn token(decision: Decision) -> PermitToken {
    permit(decision).token().to_string().parse().unwrap()
}

fn queue(process: &Process, guard: &Guard, id: &'static str) -> Started<'static, Decision> {
    process.start(process.call(guard).wait(Duration::MAX).detach(Some(id)))
}

fn a_detached_permit_outlives_its_gate_and_lasts_while_it_is_renewed(world: &World) {
    let guard = lock("k").and(daily(), "k");
    let token = token(detach(&world.process(), &guard, "a"));
    world.advance(59);
    assert_eq!(
        world.wait(token.renew(&world.gate)).unwrap(),
        Some(secs(60))
    );
    world.advance(59);
    world.denied(&lock("k"), Reason::LockHeld);

    world.advance(1);
    let renewal = world.wait(token.renew(&world.gate));
    assert!(matches!(renewal, Err(Error::LeaseLost(_))));
    assert!(world.wait(token.succeed(&world.gate)).unwrap().is_some());
    world.denied(&guard, Reason::PeriodDone);
}

fn a_repeated_admission_gets_the_same_permit_at_any_gate(world: &World) {
    let guard = lock("k").and(per_minute(2), "k");
    let first = permit(detach(world, &guard, "a"));
    drop(world.admitted(&per_minute(2).on("k")));
    world.advance(1);

    let repeat = permit(detach(&world.process(), &guard, "a"));
    assert_eq!(repeat.token().to_string(), first.token().to_string());
    assert_eq!(repeat.fence().unwrap(), first.fence().unwrap());
    assert!(matches!(detach(world, &guard, "b"), Err(Error::Refused(_))));
}

fn a_repeat_is_not_charged_after_others_were_or_its_window_has_ended(world: &World) {
    let guard = per_minute(2).on("k");
    let first = token(detach(world, &guard, "a")).to_string();
    assert_eq!(world.passes(&guard, 9), 1);
    assert_eq!(
        token(detach(&world.process(), &guard, "a")).to_string(),
        first
    );

    world.advance(299);
    assert_eq!(token(detach(world, &guard, "a")).to_string(), first);
    assert_eq!(world.passes(&guard, 9), 2);
    world.advance(1);
    assert_eq!(
        permit(detach(world, &guard, "a")).windows()[0].remaining(),
        1
    );
}

fn the_first_ending_counts_and_a_repeat_hears_the_same(world: &World) {
    let (guard, gate) = (daily().on("k"), &world.gate);
    let failed = token(detach(world, &guard, "a"));
    for _ in 0..2 {
        assert_eq!(world.wait(failed.fail(gate)).unwrap(), None);
    }
    let success = world.wait(failed.succeed(gate));
    assert!(matches!(success, Err(Error::AlreadyEnded)));
    let pause = world.wait(failed.pause(gate, secs(60)));
    assert!(matches!(pause, Err(Error::AlreadyEnded)));

    let late = token(detach(world, &guard, "b"));
    world.advance(60);
    for _ in 0..2 {
        assert!(world.wait(late.retry(gate)).unwrap().is_some());
    }
}

fn a_request_id_with_other_inputs_is_another_request(world: &World) {
    let remaining = |cost| {
        let guard = per_minute(10).cost(cost).on("k");
        permit(detach(world, &guard, "a")).windows()[0].remaining()
    };
    assert_eq!([remaining(1), remaining(1), remaining(5)], [9, 9, 4]);

    let _first = permit(detach(world, &lock("x"), "a"));
    let wider = detach(world, &lock("x").and(Lock::new(), "y"), "a");
    assert!(matches!(wider, Err(Error::Refused(_))));
}

fn a_request_that_has_ended_is_not_admitted_again(world: &World) {
    for guard in [lock("k"), per_minute(9).on("k")] {
        let token = token(detach(world, &guard, "a"));
        assert_eq!(world.wait(token.succeed(&world.gate)).unwrap(), None);
        world.advance(299);
        let repeat = detach(&world.process(), &guard, "a");
        assert!(matches!(repeat, Err(Error::AlreadyEnded)));
    }
}

fn a_copy_that_gives_up_leaves_the_permit_of_another_alone(world: &World) {
    let guard = lock("k").and(daily(), "k");
    let holder = world.admitted(&lock("k"));
    let deaf = world.deaf_process();
    let first_copy = queue(&deaf, &guard, "a");
    world.wait(holder.succeed());
    let token = token(detach(world, &guard, "a"));

    drop(first_copy);
    deaf.settle();
    assert!(world.wait(token.renew(&world.gate)).is_ok());
}

fn a_copy_that_gives_up_does_not_strand_another_in_line(world: &World) {
    let guard = lock("k").and(daily(), "k");
    let holder = world.admitted(&lock("k"));
    let copies = [queue(world, &guard, "a"), queue(world, &guard, "a")];
    let [first_copy, second_copy] = copies;
    drop(first_copy);
    world.settle();
    assert_eq!(world.status("k")[0].waiter_count, 0);

    world.advance(1);
    world.wait(holder.succeed());
    assert!(permit(second_copy.value()).fence().is_some());
}

fn a_repeat_in_the_next_bucket_leaves_the_first_permit_alone(world: &World) {
    let guard = lock("k").and(Period::new(Every::Minute), "k");
    world.advance(59);
    let token = token(detach(world, &guard, "a"));
    world.advance(1);
    assert!(matches!(detach(world, &guard, "a"), Err(Error::Refused(_))));
    assert!(world.wait(token.renew(&world.gate)).is_ok());
}

fn an_abandoned_call_without_a_request_id_frees_what_it_took(world: &World) {
    world.link().reply_delay = secs(1);
    drop(world.start(world.call(&lock("k")).detach(None)));
    world.link().reply_delay = Duration::ZERO;
    world.advance(1);
    drop(world.admitted(&lock("k")));
}

fn a_repeated_settle_pause_or_issue_counts_once(world: &World) {
    let other = world.process();
    let rate = per_minute(100).cost(60);
    let guard = OrderedLock::new().on("k").and(rate, "k");
    let issue = |by: &Process, id| by.wait(by.gate.issue_once(&guard, &(), id)).unwrap();
    let ticket = issue(world, "a");
    assert_eq!(issue(&other, "a"), ticket);
    assert_eq!(issue(&other, "b").number(), 2);

    let token = token(world.wait(world.call(&guard).ticket(&ticket).detach(Some("a"))));
    let mut pauses = Vec::new();
    for by in [world, &other] {
        by.wait(token.settle(&by.gate, "k", 40)).unwrap();
        pauses.push(by.wait(token.pause(&by.gate, secs(60))).unwrap());
    }
    assert_eq!(world.passes(&per_minute(100).cost(10).on("k"), 10), 6);
    world.succeed(world.gate.resume(&pauses[0]));
    world.denied(world.gate.resume(&pauses[1]), Reason::AlreadyResumed);
}

fn a_lone_rate_without_a_request_id_is_charged_each_time_and_settled_once(world: &World) {
    // The plain memory gate has a short cut for such a guard.
    for gate in [&world.gate, &Gate::memory_with_clock(&world.clock)] {
        let guard = per_minute(100).cost(40).on("k");
        let detach = || world.wait(gate.call(&guard, &()).detach(None));
        for token in [token(detach()), token(detach())] {
            world.wait(token.settle(gate, "k", 10)).unwrap();
            world.wait(token.settle(gate, "k", 0)).unwrap();
        }
        assert_eq!(permit(detach()).windows()[0].remaining(), 40);
    }
}

fn max_hold_ends_the_renewal_of_a_detached_permit(world: &World) {
    let guard = lock("k").child().max_hold(secs(70)).build().unwrap();
    let token = token(detach(world, &guard, "a"));
    world.advance(50);
    assert_eq!(
        world.wait(token.renew(&world.gate)).unwrap(),
        Some(secs(20))
    );
    world.advance(20);
    let renewal = world.wait(token.renew(&world.gate));
    assert!(matches!(renewal, Err(Error::LeaseLost(LeaseLost::MaxHold))));
    world.advance(40);
    drop(world.admitted(&guard));
}

fn a_failure_or_pause_after_max_hold_is_a_retry(world: &World) {
    let guard = lock("k").and(OrderedLock::new(), "k");
    let guard = guard.child().max_hold(secs(10)).build().unwrap();
    let [ticket] = world.issue(&guard);
    let deliver = || token(world.wait(world.call(&guard).ticket(&ticket).detach(None)));

    let overdue = deliver();
    world.advance(10);
    let loss = world.wait(overdue.fail(&world.gate)).unwrap();
    assert_eq!(loss, Some(LeaseLost::MaxHold));

    let overdue = deliver();
    world.advance(10);
    let pause = world.wait(overdue.pause(&world.gate, secs(60)));
    assert!(matches!(pause, Err(Error::LeaseLost(LeaseLost::MaxHold))));
    world.succeed((&guard, &ticket));
}

fn a_repeated_ending_hears_the_same_after_max_hold(world: &World) {
    let guard = lock("k").child().max_hold(secs(10)).build().unwrap();
    let token = token(detach(world, &guard, "a"));
    for _ in 0..2 {
        assert_eq!(world.wait(token.fail(&world.gate)).unwrap(), None);
        world.advance(10);
    }
}

fn a_repeat_does_not_prolong_a_released_lease(world: &World) {
    for guard in [lock("lock"), Semaphore::new(1).on("slots")] {
        let _first = permit(detach(world, &guard, "a"));
        for key in ["lock", "slots"] {
            world.wait(world.gate.release(key)).unwrap();
        }
        world.advance(59);
        let repeat = detach(world, &guard, "a");
        assert!(matches!(repeat, Err(Error::LeaseLost(LeaseLost::Revoked))));
        assert!(world.acquire(&guard).is_err());
        world.advance(1);
        world.succeed(&guard);
    }
}

fn a_repeat_does_not_prolong_a_lease_past_max_hold(world: &World) {
    let guard = daily().on("k").child().max_hold(secs(10)).build().unwrap();
    let _first = permit(detach(world, &guard, "a"));
    world.advance(9);
    assert_eq!(permit(detach(world, &guard, "a")).ttl(), Some(secs(1)));
    world.advance(59);
    let repeat = detach(world, &guard, "a");
    assert!(matches!(repeat, Err(Error::LeaseLost(LeaseLost::MaxHold))));
    world.advance(1);
    world.succeed(&guard);
}

fn a_repeat_does_not_prolong_a_lease_without_auto_extend(world: &World) {
    let guards = [
        Lock::new().auto_extend(false).on("k"),
        Semaphore::new(1).auto_extend(false).on("k"),
    ];
    for guard in guards {
        let first = permit(detach(world, &guard, "a"));
        world.advance(49);
        let repeat = permit(detach(world, &guard, "a"));
        assert_eq!(
            (repeat.fence(), repeat.ttl()),
            (first.fence(), Some(secs(11)))
        );
        world.advance(10);
        let repeat = detach(world, &guard, "a");
        assert!(matches!(repeat, Err(Error::LeaseLost(LeaseLost::Expired))));
        world.advance(1);
        world.succeed(&guard);
    }
}

fn without_auto_extend_the_last_sixth_is_lost_as_it_is_in_a_process(world: &World) {
    let guard = Lock::new().auto_extend(false).on("k");
    let guard = guard.and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    let token = token(world.wait(world.call(&guard).ticket(&ticket).detach(None)));
    world.clock.advance(secs(50) - TICK);
    assert!(world.wait(token.renew(&world.gate)).is_ok());
    world.clock.advance(TICK);
    let renewal = world.wait(token.renew(&world.gate));
    assert!(matches!(renewal, Err(Error::LeaseLost(LeaseLost::Expired))));

    let loss = world.wait(token.fail(&world.gate)).unwrap();
    assert_eq!(loss, Some(LeaseLost::Expired));
    world.succeed((&guard, &ticket));
}

fn a_token_past_max_hold_stays_lost_when_its_request_is_granted_afresh(world: &World) {
    let guard = lock("k").child().max_hold(secs(10)).build().unwrap();
    let overdue = token(detach(world, &guard, "a"));
    world.advance(60);
    let _afresh = permit(detach(world, &guard, "a"));
    let renewal = world.wait(overdue.renew(&world.gate));
    assert!(matches!(renewal, Err(Error::LeaseLost(LeaseLost::MaxHold))));
}

fn a_lost_token_neither_renews_nor_ends_a_later_grant_of_its_request(world: &World) {
    let guard = lock("k").and(OrderedLock::new(), "k");
    let [first, second] = world.issue(&guard);
    let deliver = || token(world.wait(world.call(&guard).ticket(&first).detach(Some("a"))));
    let lost = deliver();
    world.advance(60);
    let later = deliver();

    let renewal = world.wait(lost.renew(&world.gate));
    assert!(matches!(renewal, Err(Error::LeaseLost(_))));
    assert!(world.wait(lost.fail(&world.gate)).unwrap().is_some());
    world.denied(&lock("k"), Reason::LockHeld);

    assert!(world.wait(later.renew(&world.gate)).is_ok());
    assert_eq!(world.wait(later.succeed(&world.gate)).unwrap(), None);
    world.succeed((&guard, &second));
}

fn a_lost_token_marks_its_period_and_leaves_a_later_grant_its_lock(world: &World) {
    let guard = lock("k").and(daily(), "k");
    let lost = token(detach(world, &guard, "a"));
    world.advance(60);
    let _later = token(detach(world, &guard, "a"));

    assert!(world.wait(lost.succeed(&world.gate)).unwrap().is_some());
    world.denied(&lock("k"), Reason::LockHeld);
    world.denied(&daily().on("k"), Reason::PeriodDone);
}

fn a_detached_run_without_a_lease_can_pause_after_a_resent_admission(world: &World) {
    world.link().drops_next_reply = true;
    let call = world.call(&per_minute(1).on("k")).wait(Duration::MAX);
    let token = token(world.wait(call.detach(None)));
    let paused = world.wait(token.pause(&world.gate, secs(60))).unwrap();
    world.succeed(world.gate.resume(&paused));
}

fn a_degraded_permit_ends_without_the_store(world: &World) {
    let guard = Semaphore::new(1).on("k").child();
    let guard = guard.on_store_error(OnStoreError::Allow).build().unwrap();
    world.link().is_cut = true;
    let call = world.start(world.call(&guard).detach(Some("a")));
    world.advance(2);
    let permit = permit(call.value());
    assert!(permit.is_degraded() && permit.ttl().is_none());
    assert_eq!(world.wait(permit.token().renew(&world.gate)).unwrap(), None);
    let loss = world.wait(permit.token().succeed(&world.gate)).unwrap();
    assert_eq!(loss, None);
}
