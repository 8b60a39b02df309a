//! Lost replies, late requests, dropped futures and a store that is down.

use super::*;

fn drop_next_reply(world: &World) {
    world.link().drops_next_reply = true;
}

fn an_admission_whose_reply_is_lost_takes_effect_once(world: &World) {
    let guard = lock("k")
        .and(Semaphore::new(2), "k")
        .and(per_minute(2), "k")
        .and(daily(), "k")
        .and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    drop_next_reply(world);
    let permit = world.admitted((&guard, &ticket));
    assert!(permit.fence().is_some());
    world.succeed(&Semaphore::new(2).on("k").and(per_minute(2), "k"));
    world.wait(permit.retry());
    world.succeed(&lock("k").and(Semaphore::new(1), "k"));

    drop_next_reply(world);
    world.succeed(&per_minute(1).on("alone"));
}

fn an_issue_settle_finish_or_pause_whose_reply_is_lost_takes_effect_once(world: &World) {
    let guard = OrderedLock::new()
        .on("k")
        .and(per_minute(100).cost(60), "k");
    drop_next_reply(world);
    let [first, second, third] = world.issue(&guard);
    assert_eq!([first.number(), second.number()], [1, 2]);

    let permit = world.admitted((&guard, &first));
    drop_next_reply(world);
    world.wait(permit.settle("k", 40)).unwrap();
    drop_next_reply(world);
    let finish = world.wait(permit.succeed());
    assert!(finish.is_recorded() && finish.lease_lost().is_none());

    let permit = world.admitted((&guard, &second));
    assert_eq!(permit.windows()[0].remaining(), 0);
    drop_next_reply(world);
    let paused = world.wait(permit.pause(secs(60))).unwrap();
    world.wait(world.admitted(world.gate.resume(&paused)).fail());

    drop_next_reply(world);
    world.denied((&guard, &third), Reason::OrderedLockChainFailed);
}

fn an_operators_step_whose_reply_is_lost_gives_its_true_answer(world: &World) {
    let [ticket] = world.issue(&OrderedLock::new().on("k"));
    let _held = world.admitted(&lock("k").and(per_minute(1), "k"));
    drop_next_reply(world);
    assert!(world.wait(world.gate.cancel(&ticket)).unwrap());
    drop_next_reply(world);
    assert_eq!(world.wait(world.gate.force_release("k")).unwrap(), 1);
    drop_next_reply(world);
    assert!(
        world
            .wait(world.gate.reset(RuleKind::RateLimit, "k"))
            .unwrap()
    );
}

fn a_request_that_arrives_after_its_call_has_ended_takes_nothing(world: &World) {
    let guard = lock("k").and(per_minute(9), "k");
    world.link().holds_next_request = true;
    world.succeed(&guard);
    world.deliver_held_request();

    let blocker = world.admitted(&guard);
    world.link().holds_next_request = true;
    world.denied(&guard, Reason::LockHeld);
    drop(blocker);
    world.deliver_held_request();
    assert_eq!(world.admitted(&guard).windows()[0].remaining(), 6);
}

fn a_store_that_is_down_is_an_error_within_the_timeout(world: &World) {
    for is_hung in [false, true] {
        let process = world.process();
        process.link().is_cut = !is_hung;
        process.link().is_hung = is_hung;
        let waiting = process.queue(&lock("k"));
        let checking = process.start(process.call(&lock("k")).check());
        world.advance(2);
        assert!(matches!(waiting.value(), Err(Error::Store(error)) if error.is_transient()));
        assert!(matches!(checking.value(), Err(Error::Store(_))));
    }
}

fn a_guard_that_allows_it_gets_a_degraded_permit(world: &World) {
    let guard = per_minute(1).on("k").and(Semaphore::new(1), "k");
    let guard = guard
        .child()
        .on_store_error(OnStoreError::Allow)
        .build()
        .unwrap();
    assert!(!world.admitted(&guard).is_degraded());
    world.denied(&guard, Reason::RateLimited);
    world.link().is_cut = true;
    let call = world.start(world.acquiring(&guard));
    world.advance(2);
    let permit = call.admitted();
    assert!(permit.is_degraded() && permit.windows().is_empty());
    world.wait(permit.settle("k", 5)).unwrap();
    world.wait(permit.succeed());
}

fn a_grant_that_its_caller_never_heard_of_is_given_back(world: &World) {
    let slow = world.process();
    slow.link().reply_delay = secs(3);
    let call = slow.start(slow.acquiring(slow.call(&lock("k"))));
    let ticket = slow.start(slow.gate.issue(&OrderedLock::new().on("k"), &()));
    slow.link().reply_delay = Duration::ZERO;
    world.advance(2);
    assert!(matches!(call.value(), Err(Error::Store(_))));
    assert!(matches!(ticket.value(), Err(Error::Store(_))));
    assert!(world.status("").is_empty());
}

fn a_finish_is_retried_until_the_lease_would_end(world: &World) {
    let guard = daily().on("k");
    let holder = world.process();
    let permit = holder.admitted(&guard);
    holder.link().is_cut = true;
    let mut finish = holder.start(permit.succeed());
    world.advance(40);
    assert!(!finish.is_ready());
    holder.link().is_cut = false;
    world.advance(2);
    assert!(finish.value().is_recorded());
    world.denied(&guard, Reason::PeriodDone);
}

fn an_error_that_will_not_pass_ends_a_finish_at_once(world: &World) {
    let permit = world.admitted(&lock("k"));
    world.link().is_refused = true;
    let finish = world.wait(permit.succeed());
    assert!(!finish.store_error().unwrap().is_transient());
}

fn a_resend_does_not_prolong_a_lease_without_auto_extend(world: &World) {
    let (guard, slow) = (Lock::new().ttl(secs(6)).auto_extend(false), world.process());
    slow.link().reply_delay = secs(1);
    slow.link().drops_next_reply = true;
    let admission = slow.start(slow.acquiring(slow.call(&guard.on("k"))));
    slow.link().reply_delay = Duration::ZERO;
    world.advance(1);
    let permit = admission.admitted();
    assert_eq!(permit.time_left(), Some(secs(5)));
    world.advance(5);
    world.succeed(&lock("k"));
}

fn a_grant_that_is_released_before_its_caller_hears_of_it_is_asked_for_again(world: &World) {
    let slow = world.process();
    slow.link().reply_delay = secs(1);
    slow.link().drops_next_reply = true;
    let admission = slow.start(slow.acquiring(slow.call(&lock("k"))));
    slow.link().reply_delay = Duration::ZERO;
    assert_eq!(world.wait(world.gate.release("k")).unwrap(), 1);
    world.advance(1);
    let permit = admission.admitted();
    world.advance(60);
    assert!(!permit.is_lost());
}

fn the_caller_gets_the_works_result_when_the_finish_is_never_recorded(world: &World) {
    let work = |_| async {
        world.link().is_cut = true;
        Ok::<_, ()>(7)
    };
    let running = world.start(world.call(&daily().on("k")).run(work));
    world.advance(60);
    let Ok(Outcome::Done(done)) = running.value() else {
        panic!("the result was lost");
    };
    assert_eq!(*done.value(), 7);
    assert!(done.finish().store_error().is_some());
}

fn futures_dropped_at_random_points_leave_nothing(world: &World) {
    let guard = lock("k").and(Semaphore::new(1), "k");
    let ordered = &OrderedLock::new().on("k");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut held = Vec::new();
    for _ in 0..1_000 {
        let call = world.call(&guard).wait(secs(rng.u64(0..2)));
        let is_issue = rng.u8(0..10) == 0;
        let mut future = Started::begin(world, async move {
            if is_issue {
                let ticket = world.gate.issue(ordered, &()).await.unwrap();
                world.gate.cancel(&ticket).await.unwrap();
            }
            if let Ok(Admission::Admitted(permit)) = world.acquiring(call).await {
                permit.succeed().await;
            }
        });
        match rng.u8(0..4) {
            0 => drop(future.is_ready()),
            1 => world.settle(),
            _ => {}
        }
        if !is_issue && rng.bool() {
            held.push(future);
        }
        if rng.u8(0..8) == 0 {
            held.clear();
        }
    }
    held.clear();
    world.wait(world.gate.clone().close()).unwrap();
    assert!(world.status("").is_empty());
    world.advance(2);
    let steps = world.link().steps;
    world.advance(600);
    assert_eq!(world.link().steps, steps, "a renewal or a poll is left");
}

fn close_waits_for_what_is_pending(world: &World) {
    let closing = world.process();
    let permit = closing.admitted(&lock("k"));
    closing.link().is_cut = true;
    drop(permit);
    let timed_out = closing.start(closing.gate.clone().close());
    world.advance(2);
    assert!(timed_out.value().is_err());

    let closed = closing.start(closing.gate.clone().close());
    closing.link().is_cut = false;
    world.advance(1);
    closed.value().unwrap();
    world.succeed(&lock("k"));
}

on_every_store!(
    an_admission_whose_reply_is_lost_takes_effect_once,
    an_issue_settle_finish_or_pause_whose_reply_is_lost_takes_effect_once,
    an_operators_step_whose_reply_is_lost_gives_its_true_answer,
    a_request_that_arrives_after_its_call_has_ended_takes_nothing,
    a_store_that_is_down_is_an_error_within_the_timeout,
    a_guard_that_allows_it_gets_a_degraded_permit,
    a_grant_that_its_caller_never_heard_of_is_given_back,
    a_finish_is_retried_until_the_lease_would_end,
    an_error_that_will_not_pass_ends_a_finish_at_once,
    a_resend_does_not_prolong_a_lease_without_auto_extend,
    a_grant_that_is_released_before_its_caller_hears_of_it_is_asked_for_again,
    futures_dropped_at_random_points_leave_nothing,
    @in_process_only
    // A client repeats its own endings, so its gate has none pending.
    close_waits_for_what_is_pending,
    // `Call::run` has no detached form.
    the_caller_gets_the_works_result_when_the_finish_is_never_recorded,
);
