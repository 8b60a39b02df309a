use super::*;

fn everything() -> Guard {
    lock("k")
        .and(Semaphore::new(1), "k")
        .and(RateLimit::new(1, Every::Day), "k")
        .and(daily(), "k")
        .and(OrderedLock::new(), "k")
}

/// Pauses the first of two tickets for an hour, and sends the value through JSON.
fn pause(world: &World) -> (Paused, [Ticket; 2]) {
    let tickets = world.issue(&everything());
    let permit = world.admitted((&everything(), &tickets[0]));
    let paused = world.wait(permit.pause(secs(3_600))).unwrap();
    let json = serde_json::to_string(&paused).unwrap();
    (serde_json::from_str(&json).unwrap(), tickets)
}

fn a_pause_frees_locks_and_slots_but_keeps_its_bucket_and_turn(world: &World) {
    let (_, [first, second]) = pause(world);
    for _ in 0..3 {
        world.advance(1_000);
        world.succeed(&lock("k").and(Semaphore::new(1), "k"));
        world.denied(&daily().on("k"), Reason::Paused);
        world.denied((&everything(), &first), Reason::Paused);
        world.denied((&everything(), &second), Reason::NotYourTurn);
    }
}

fn another_process_resumes_with_the_locks_and_no_second_charge(world: &World) {
    let (paused, [first, second]) = pause(world);
    let other = world.process();
    let permit = other.admitted(other.gate.resume(&paused));
    assert!(permit.fence().is_some());
    assert_eq!(permit.bucket(), Some("2026-05-15"));
    world.denied(&lock("k"), Reason::LockHeld);
    world.denied(&Semaphore::new(1).on("k"), Reason::SemaphoreFull);
    world.denied(world.gate.resume(&paused), Reason::Paused);

    other.wait(permit.succeed());
    world.denied(world.gate.resume(&paused), Reason::AlreadyResumed);
    world.denied((&everything(), &first), Reason::TicketDone);
    world.denied((&everything(), &second), Reason::PeriodDone);
    world.jump(7_200);
    world.denied(world.gate.resume(&paused), Reason::AlreadyResumed);
}

fn a_resume_that_is_refused_retried_or_killed_stays_paused(world: &World) {
    let (paused, _) = pause(world);
    let blocker = world.admitted(&lock("k"));
    world.denied(world.gate.resume(&paused), Reason::LockHeld);
    let waiting = world.queue(world.gate.resume(&paused));
    drop(blocker);
    world.wait(waiting.admitted().retry());

    let doomed = world.process();
    let _held = doomed.admitted(doomed.gate.resume(&paused));
    doomed.kill();
    world.advance(60);
    world.denied(&daily().on("k"), Reason::Paused);
    world.succeed(world.gate.resume(&paused));
}

fn a_resume_is_not_skipped_by_its_period_or_by_a_failed_chain(world: &World) {
    let frozen = world.process();
    let stale = frozen.admitted(&daily().on("k"));
    world.jump(60);
    let (paused, [_, second]) = pause(world);
    frozen.wait(stale.succeed());
    world.wait(world.gate.cancel_as_failed(&second)).unwrap();
    world.succeed(world.gate.resume(&paused));
}

fn a_resume_on_a_later_day_marks_the_bucket_of_its_admission(world: &World) {
    let guard = daily().on("k");
    let paused = world.wait(world.admitted(&guard).pause(secs(3 * DAY)));
    world.jump(2 * DAY);
    world.succeed(world.gate.resume(&paused.unwrap()));
    world.denied(
        &daily().at(instant(world::START)).on("k"),
        Reason::PeriodDone,
    );
    world.succeed(&guard);
}

fn a_line_outlives_its_ttl_while_a_ticket_is_paused(world: &World) {
    let guard = OrderedLock::new().ttl(secs(100)).on("k");
    let [first, second] = world.issue(&guard);
    let paused = world.wait(world.admitted((&guard, &first)).pause(secs(DAY)));
    world.jump(DAY - 1);
    world.succeed(world.gate.resume(&paused.unwrap()));
    world.succeed((&guard, &second));
}

fn a_pause_expires_after_its_max(world: &World) {
    let (paused, [first, _]) = pause(world);
    world.jump(3_600);
    world.denied(world.gate.resume(&paused), Reason::PauseExpired);
    assert!(matches!(
        world.wait(world.gate.cancel_paused(&paused)),
        Err(Error::Rejected(_))
    ));
    world.succeed((&daily().on("k").and(OrderedLock::new(), "k"), &first));
}

fn a_resume_may_run_past_the_max_and_pause_again(world: &World) {
    let (paused, _) = pause(world);
    world.jump(3_590);
    let permit = world.admitted(world.gate.resume(&paused));
    world.advance(200);
    world.denied(&daily().on("k"), Reason::PeriodRunning);
    let again = world.wait(permit.pause(secs(60))).unwrap();
    world.denied(world.gate.resume(&paused), Reason::AlreadyResumed);
    world.succeed(world.gate.resume(&again));
}

fn cancelling_a_pause_is_a_failure(world: &World) {
    let (paused, [first, second]) = pause(world);
    let _unrelated = world.admitted(&lock("k"));
    assert!(world.wait(world.gate.cancel_paused(&paused)).unwrap());
    assert!(!world.wait(world.gate.cancel_paused(&paused)).unwrap());
    world.denied(world.gate.resume(&paused), Reason::AlreadyResumed);
    world.denied((&everything(), &first), Reason::TicketFailed);
    world.denied((&everything(), &second), Reason::OrderedLockChainFailed);
    world.succeed(&daily().on("k"));
}

fn a_run_whose_lease_is_lost_cannot_pause(world: &World) {
    let guard = lock("k").and(daily(), "k");
    let permit = world.admitted(&guard);
    world.wait(world.gate.force_release("k")).unwrap();
    assert!(matches!(
        world.wait(permit.pause(secs(60))),
        Err(Error::LeaseLost(_))
    ));
    world.succeed(&guard);
}

fn a_resume_that_waits_for_another_takes_over_or_learns_of_the_end(world: &World) {
    let (paused, _) = pause(world);
    let first = world.admitted(world.gate.resume(&paused));
    let second = world.queue(world.gate.resume(&paused));
    world.wait(first.retry());
    let second = second.admitted();
    let third = world.queue(world.gate.resume(&paused));
    world.wait(second.succeed());
    third.denied(Reason::AlreadyResumed);
}

fn a_ticket_whose_pause_has_expired_is_passed_over_loudly(world: &World) {
    let guard = OrderedLock::new().on("k");
    let (_, [first, second]) = pause(world);
    world.jump(3_599);
    for seconds in [1, 60] {
        world.denied((&guard, &second), Reason::NotYourTurn);
        world.jump(seconds);
    }
    world.succeed((&guard, &second));
    world.denied((&guard, &first), Reason::TicketExpired);
}

on_every_store!(
    a_pause_frees_locks_and_slots_but_keeps_its_bucket_and_turn,
    another_process_resumes_with_the_locks_and_no_second_charge,
    a_resume_that_is_refused_retried_or_killed_stays_paused,
    a_resume_is_not_skipped_by_its_period_or_by_a_failed_chain,
    a_resume_on_a_later_day_marks_the_bucket_of_its_admission,
    a_line_outlives_its_ttl_while_a_ticket_is_paused,
    a_pause_expires_after_its_max,
    a_resume_may_run_past_the_max_and_pause_again,
    cancelling_a_pause_is_a_failure,
    a_run_whose_lease_is_lost_cannot_pause,
    a_resume_that_waits_for_another_takes_over_or_learns_of_the_end,
    a_ticket_whose_pause_has_expired_is_passed_over_loudly,
);
