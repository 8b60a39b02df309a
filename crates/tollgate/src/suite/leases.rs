use std::future::pending;

use super::*;

fn six_second_lock() -> Guard {
    Lock::new().ttl(secs(6)).on("k")
}

fn a_lease_is_renewed_every_third_of_its_ttl(world: &World) {
    let guard = six_second_lock()
        .and(Semaphore::new(1), "k")
        .and(daily(), "k");
    let permit = world.admitted(&guard);
    world.advance(100);
    assert_eq!(world.link().steps, 1 + 50);
    assert_eq!(permit.time_left(), Some(secs(6)));
    world.denied(&lock("k"), Reason::LockHeld);
    world.denied(&Semaphore::new(1).on("k"), Reason::SemaphoreFull);
    world.denied(&daily().on("k"), Reason::PeriodRunning);
}

fn without_auto_extend_the_holder_is_told_a_sixth_before_the_ttl(world: &World) {
    let fixed = Lock::new().ttl(secs(60)).auto_extend(false);
    let permit = world.admitted(&six_second_lock().and(fixed, "fixed"));
    let mut lost = world.start(permit.lost());
    world.clock.advance(secs(50) - TICK);
    assert!(!lost.is_ready());
    world.clock.advance(TICK);
    assert_eq!(lost.value(), LeaseLost::Expired);
    world.clock.advance(secs(10) - TICK);
    world.denied(&lock("fixed"), Reason::LockHeld);
    world.clock.advance(TICK);
    world.succeed(&lock("fixed"));
}

fn a_waiter_gets_in_when_a_killed_holders_ttl_is_up(world: &World) {
    let (guard, doomed) = (Lock::new().ttl(secs(2)).on("k"), world.process());
    let _held = doomed.admitted(&guard);
    doomed.kill();
    let mut waiter = world.queue(&guard);
    world.clock.advance(secs(2) - TICK);
    assert!(!waiter.is_ready());
    world.clock.advance(TICK);
    drop(waiter.admitted());
}

fn a_holder_frozen_past_its_ttl_cannot_harm_its_successor(world: &World) {
    let guard = lock("k").and(Semaphore::new(1), "k");
    let frozen = world.process();
    let stale = frozen.admitted(&guard);
    world.jump(60);
    assert!(stale.is_lost());
    let successor = world.admitted(&guard);
    assert!(successor.fence() > stale.fence());

    let finish = frozen.wait(stale.succeed());
    assert_eq!(finish.lease_lost(), Some(LeaseLost::Expired));
    world.denied(&lock("k"), Reason::LockHeld);
    world.denied(&Semaphore::new(1).on("k"), Reason::SemaphoreFull);
    world.advance(120);
    assert!(!successor.is_lost());
}

fn a_short_outage_is_survived_and_a_long_one_is_told_before_a_successor(world: &World) {
    let faults: [fn(&Process, bool); 2] = [
        |process, is_on| process.link().is_cut = is_on,
        |process, is_on| process.link().is_hung = is_on,
    ];
    for set_fault in faults {
        let (guard, holder) = (six_second_lock(), world.process());
        let permit = holder.admitted(&guard);
        world.advance(1);
        set_fault(&holder, true);
        world.advance(2);
        set_fault(&holder, false);
        world.advance(20);
        assert!(!permit.is_lost());

        set_fault(&holder, true);
        let mut lost = holder.start(permit.lost());
        while !lost.is_ready() {
            world.clock.advance(Duration::from_millis(100));
        }
        world.clock.advance(Duration::from_millis(850));
        world.denied(&guard, Reason::LockHeld);
        world.clock.advance(Duration::from_millis(150));
        world.succeed(&guard);
    }
}

fn a_holder_counts_from_when_it_sent_the_request(world: &World) {
    let slow = world.process();
    slow.link().reply_delay = Duration::from_millis(1_500);
    let admission = slow.start(slow.acquiring(slow.call(&six_second_lock())));
    slow.kill();
    world.clock.advance(Duration::from_millis(1_500));
    let permit = admission.admitted();
    world.clock.advance(Duration::from_millis(3_500));
    assert!(permit.is_lost());
    world.denied(&lock("k"), Reason::LockHeld);
}

fn run_stops_work_whose_lease_is_lost_and_that_is_a_retry(world: &World) {
    let guard = lock("k").and(daily(), "k").and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    let call = world.call(&guard).ticket(&ticket);
    let running = world.start(call.run(|_| pending::<Result<(), ()>>()));
    world.wait(world.gate.release("k")).unwrap();
    world.advance(20);
    assert!(matches!(
        running.value(),
        Err(Error::LeaseLost(LeaseLost::Revoked))
    ));
    world.succeed((&guard, &ticket));
}

fn work_that_continues_and_succeeds_is_marked_and_reports_the_loss(world: &World) {
    let guard = daily().on("k").and(OrderedLock::new(), "k");
    let guard = guard.child().on_lost(OnLost::Continue).build().unwrap();
    let [ticket] = world.issue(&guard);
    let work = |context: Context| async move { Ok::<_, ()>(context.lost().await) };
    let running = world.start(world.call(&guard).ticket(&ticket).run(work));
    world.jump(120);
    let Ok(Outcome::Done(done)) = running.value() else {
        panic!("the work was stopped");
    };
    assert_eq!(done.finish().lease_lost(), Some(*done.value()));
    world.denied((&guard, &ticket), Reason::TicketDone);
    world.denied(&daily().on("k"), Reason::PeriodDone);
}

fn a_late_success_leaves_a_ticket_that_another_delivery_holds(world: &World) {
    let guard = OrderedLock::new().on("k");
    let [first, second] = world.issue(&guard);
    let stale = world.admitted((&guard, &first));
    world.jump(60);
    let redelivery = world.admitted((&guard, &first));
    world.wait(stale.succeed());
    world.denied((&guard, &second), Reason::NotYourTurn);
    assert!(world.wait(redelivery.succeed()).lease_lost().is_none());
}

fn a_late_success_is_recorded_for_a_ticket_that_was_passed_over(world: &World) {
    let guard = OrderedLock::new().on("k");
    let [first, second] = world.issue(&guard);
    let stale = world.admitted((&guard, &first));
    world.jump(600);
    world.denied((&guard, &second), Reason::NotYourTurn);
    world.jump(60);
    world.succeed((&guard, &second));
    world.wait(stale.succeed());
    world.denied((&guard, &first), Reason::TicketDone);
}

fn a_failure_after_a_lost_lease_is_a_retry(world: &World) {
    let guard = lock("k").and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    let knows = world.admitted((&guard, &ticket));
    world.jump(55);
    assert!(world.wait(knows.fail()).lease_lost().is_some());

    let does_not_know = world.admitted((&guard, &ticket));
    world.wait(world.gate.force_release("k")).unwrap();
    assert!(world.wait(does_not_know.fail()).lease_lost().is_some());
    world.succeed((&guard, &ticket));
}

fn max_hold_ends_renewal(world: &World) {
    let guard = six_second_lock()
        .child()
        .max_hold(secs(31))
        .build()
        .unwrap();
    let hung = world.admitted(&guard);
    world.advance(30);
    assert!(!hung.is_lost());
    world.advance(1);
    let cause = world.wait(hung.lost());
    // A client may stop by its own count just before, and then it learns no cause.
    assert!(cause == LeaseLost::MaxHold || matches!(hung, AnyPermit::Detached(_)));
    world.advance(6);
    world.succeed(&guard);
}

on_every_store!(
    a_lease_is_renewed_every_third_of_its_ttl,
    a_waiter_gets_in_when_a_killed_holders_ttl_is_up,
    a_holder_frozen_past_its_ttl_cannot_harm_its_successor,
    a_short_outage_is_survived_and_a_long_one_is_told_before_a_successor,
    a_holder_counts_from_when_it_sent_the_request,
    a_late_success_leaves_a_ticket_that_another_delivery_holds,
    a_late_success_is_recorded_for_a_ticket_that_was_passed_over,
    a_failure_after_a_lost_lease_is_a_retry,
    max_hold_ends_renewal,
    @in_process_only
    // A client hears of it at its next request, as a test of detached permits shows.
    without_auto_extend_the_holder_is_told_a_sixth_before_the_ttl,
    // `Call::run` has no detached form.
    run_stops_work_whose_lease_is_lost_and_that_is_a_retry,
    work_that_continues_and_succeeds_is_marked_and_reports_the_loss,
);
