use super::*;

fn strict() -> Guard {
    OrderedLock::new().on("k")
}

fn halting() -> Guard {
    OrderedLock::new().halt(true).on("k")
}

fn fail(world: &World, guard: &Guard, ticket: &Ticket) {
    world.wait(world.admitted((guard, ticket)).fail());
}

fn tickets_started_in_reverse_run_in_order_through_a_retry(world: &World) {
    let guard = strict();
    let tickets: [_; 3] = world.issue(&guard);
    let mut runs = Vec::new();
    for ticket in tickets.iter().rev().cycle().take(12) {
        let delivered: Ticket = ticket.to_string().parse().unwrap();
        if let Ok(Admission::Admitted(permit)) = world.acquire((&guard, &delivered)) {
            runs.push(delivered.number());
            match runs.len() {
                1 => world.wait(permit.retry()),
                _ => world.wait(permit.succeed()),
            };
        }
    }
    assert_eq!(runs, [1, 1, 2, 3]);
}

fn two_deliveries_never_run_at_once_and_a_later_one_learns_the_ending(world: &World) {
    let guard = OrderedLock::new().strict(false).on("k");
    let [first, second] = world.issue(&guard);
    let permit = world.admitted((&guard, &first));
    world.advance(3_600);
    world.denied((&guard, &first), Reason::TicketRunning);
    let again = world.call(&guard).ticket(&first).owner(permit.owner());
    world.denied(again, Reason::TicketRunning);
    world.wait(permit.fail());
    world.succeed((&guard, &second));
    world.denied((&guard, &first), Reason::TicketFailed);
    world.denied((&guard, &second), Reason::TicketDone);
}

fn a_crashed_delivery_keeps_its_turn(world: &World) {
    let (guard, doomed) = (strict(), world.process());
    let [first, second] = world.issue(&guard);
    let _held = doomed.admitted((&guard, &first));
    doomed.kill();
    world.advance(60);
    world.denied((&guard, &second), Reason::NotYourTurn);
    world.succeed((&guard, &first));
}

fn a_call_needs_its_own_guards_ticket(world: &World) {
    let [ticket] = world.issue(&strict());
    for call in [
        world.call(&strict()),
        world.call(&lock("k")).ticket(&ticket),
        world.call(&OrderedLock::new().on("other")).ticket(&ticket),
    ] {
        assert!(matches!(world.acquire(call), Err(Error::Invalid(_))));
    }
    assert!(world.wait(world.gate.issue(&lock("k"), &())).is_err());
}

fn a_skip_ends_the_ticket_and_a_rejected_cost_fails_it(world: &World) {
    let guard = strict();
    let [first, second, third, fourth] = world.issue(&guard);
    world.succeed(&daily().on("done"));
    world.denied((&guard.and(daily(), "done"), &first), Reason::PeriodDone);
    world.denied((&guard, &first), Reason::TicketDone);

    let oversize = guard.and(per_minute(1).cost(2), "k");
    let _ = world.check((&oversize, &second));
    world.denied((&oversize, &third), Reason::CostOverLimit);
    world.denied((&guard, &third), Reason::TicketFailed);
    world.succeed((&guard, &second));
    world.denied((&guard, &fourth), Reason::OrderedLockChainFailed);
}

fn a_silent_ticket_is_passed_over_after_its_timeout_and_a_tenth_of_asking(world: &World) {
    let guard = strict();
    let [dead, next] = world.issue(&guard);
    world.advance(599);
    world.denied((&guard, &next), Reason::NotYourTurn);
    world.advance(3_000);
    let _ = world.check((&guard, &next));
    world.advance(100);
    world.denied((&guard, &next), Reason::NotYourTurn);
    world.clock.advance(secs(60) - TICK);
    world.denied((&guard, &next), Reason::NotYourTurn);
    world.clock.advance(TICK);
    assert!(matches!(world.check((&guard, &next)), Verdict::Admitted(_)));
    world.succeed((&guard, &next));
    world.denied((&guard, &dead), Reason::TicketExpired);
}

fn tickets_that_were_only_in_a_backlog_are_spared(world: &World) {
    let guard = strict();
    let [first, second, third] = world.issue(&guard);
    world.advance(3_600);
    world.denied((&guard, &third), Reason::NotYourTurn);
    world.advance(59);
    world.succeed((&guard, &first));
    world.advance(59);
    world.denied((&guard, &third), Reason::NotYourTurn);
    world.succeed((&guard, &second));
    world.succeed((&guard, &third));
}

fn a_run_of_dead_tickets_goes_together_without_failing_the_chain(world: &World) {
    let guard = strict();
    let dead: [_; 70] = world.issue(&guard);
    let [live, last] = world.issue(&guard);
    world.advance(600);
    world.denied((&guard, &live), Reason::NotYourTurn);
    world.advance(60);
    world.denied((&guard, &last), Reason::NotYourTurn);
    world.succeed((&guard, &live));
    world.succeed((&guard, &last));
    world.denied((&guard, &dead[69]), Reason::TicketExpired);
}

fn attempts_renewals_and_snoozes_are_signs_of_life(world: &World) {
    let guard = strict().and(Lock::new(), "busy");
    let [first, second] = world.issue(&guard);
    let ask_for = |minutes| {
        for _ in 0..minutes {
            world.advance(60);
            world.denied((&guard, &second), Reason::NotYourTurn);
        }
    };
    let blocker = world.admitted(&lock("busy"));
    ask_for(9);
    world.denied((&guard, &first), Reason::LockHeld);
    ask_for(9);
    drop(blocker);
    let running = world.admitted((&guard, &first));
    ask_for(15);
    drop(running);
    assert!(world.wait(world.gate.snooze(&first, secs(300))).unwrap());
    ask_for(15);
    world.advance(60);
    world.succeed((&guard, &second));
    assert!(!world.wait(world.gate.snooze(&first, secs(1))).unwrap());
}

fn a_ticket_is_judged_by_the_settings_that_it_carries(world: &World) {
    let hasty = OrderedLock::new().poison_pill_timeout(secs(10));
    let [_dead] = world.issue(&hasty.on("k"));
    let [failing, lenient] = world.issue(&OrderedLock::new().strict(false).on("k"));
    world.advance(10);
    world.denied((&halting(), &failing), Reason::NotYourTurn);
    world.advance(1);
    fail(world, &halting(), &failing);
    world.succeed((&strict(), &lenient));
}

fn a_strict_failure_skips_each_later_ticket_in_its_turn_until_the_line_drains(world: &World) {
    let guard = strict();
    let [first, second, third] = world.issue(&guard);
    fail(world, &guard, &first);
    world.denied((&guard, &third), Reason::NotYourTurn);
    world.denied((&guard, &second), Reason::OrderedLockChainFailed);
    let [fourth] = world.issue(&guard);
    world.denied((&guard, &third), Reason::OrderedLockChainFailed);
    world.denied((&guard, &fourth), Reason::OrderedLockChainFailed);

    let [fresh] = world.issue(&guard);
    assert_eq!((fourth.number(), fresh.number()), (4, 1));
    world.denied((&guard, &first), Reason::TicketFailed);
    world.denied((&guard, &second), Reason::TicketDone);
    world.succeed((&guard, &fresh));
}

fn an_operator_clears_a_failure_by_skipping_the_ticket_that_status_shows(world: &World) {
    let guard = strict();
    let [first, second] = world.issue(&guard);
    fail(world, &guard, &first);
    let line = world.status("k").remove(0).ordered_lock.unwrap();
    assert_eq!(line.failed, [first]);
    assert!(world.wait(world.gate.skip(&line.failed[0])).unwrap());
    assert!(!world.wait(world.gate.skip(&line.failed[0])).unwrap());
    world.succeed((&guard, &second));
}

fn a_discarded_ticket_goes_once_its_run_and_an_outage_are_over(world: &World) {
    let guard = strict();
    let [discarded, next] = world.issue(&guard);
    let running = world.admitted((&guard, &discarded));
    world.gate.discard(&discarded);
    world.advance(3);
    world.wait(running.retry());
    world.link().is_cut = true;
    world.advance(20);
    world.link().is_cut = false;
    world.advance(2);
    world.succeed((&guard, &next));
}

fn a_ticket_can_be_cancelled_before_its_turn_and_earlier_ones_still_run(world: &World) {
    let (guard, gate) = (strict(), &world.gate);
    let [first, cancelled, third, failed, fifth] = world.issue(&guard);
    assert!(world.wait(gate.cancel_as_failed(&failed)).unwrap());
    assert!(world.wait(gate.cancel(&cancelled)).unwrap());
    assert!(!world.wait(gate.cancel_as_failed(&cancelled)).unwrap());

    let running = world.admitted((&guard, &first));
    assert!(matches!(
        world.wait(gate.skip(&first)),
        Err(Error::Refused(_))
    ));
    world.wait(running.succeed());
    world.denied((&guard, &cancelled), Reason::TicketDone);
    world.succeed((&guard, &third));
    world.denied((&guard, &failed), Reason::TicketFailed);
    world.denied((&guard, &fifth), Reason::OrderedLockChainFailed);
}

fn under_halt_neither_failure_nor_silence_moves_the_line(world: &World) {
    let guard = halting();
    let [first, second, third] = world.issue(&guard);
    fail(world, &guard, &first);
    for _ in 0..3 {
        world.jump(400 * DAY);
        world.denied((&guard, &second), Reason::NotYourTurn);
    }
    let line = world.status("k").remove(0).ordered_lock.unwrap();
    assert_eq!(line.tickets[0].state, status::TicketState::Failed);
    world.succeed((&guard, &first));

    assert!(world.wait(world.gate.cancel_as_failed(&second)).unwrap());
    world.denied((&guard, &third), Reason::NotYourTurn);
    assert!(world.wait(world.gate.skip(&second)).unwrap());
    world.succeed((&guard, &third));
    assert!(world.status("k").is_empty());
}

fn a_line_and_its_endings_are_kept_for_their_ttl(world: &World) {
    let guard = strict();
    let [first, second] = world.issue(&guard);
    world.succeed((&guard, &first));
    world.jump(DAY - 1);
    world.denied((&guard, &first), Reason::TicketDone);
    assert!(matches!(
        world.check((&guard, &second)),
        Verdict::Admitted(_)
    ));
    world.jump(1);
    let [fresh] = world.issue(&guard);
    assert_eq!(fresh.number(), 1);
    world.denied((&guard, &first), Reason::TicketExpired);
    world.denied((&guard, &second), Reason::TicketExpired);
    world.succeed((&guard, &fresh));
}

fn a_nested_guard_has_a_line_of_its_own(world: &World) {
    let (outer, inner) = (strict(), OrderedLock::new().on("inner"));
    let [ticket] = world.issue(&outer);
    let _running = world.admitted((&outer, &ticket));
    let [nested] = world.issue(&inner);
    assert_eq!(nested.number(), 1);
    world.succeed((&inner, &nested));
}

fn a_tickets_line_shows_who_is_ahead_and_who_is_away(world: &World) {
    let guard = strict();
    let [first, second, third] = world.issue(&guard);
    let permit = world.admitted((&guard, &first));
    let paused = world.wait(permit.pause(secs(600))).unwrap();
    assert_eq!(paused.ticket(), Some(first));
    world.wait(world.gate.snooze(&second, secs(30))).unwrap();
    world.advance(10);

    let line = world.wait(world.gate.line(&third)).unwrap().unwrap();
    let absences = line.tickets.iter().map(|it| (it.number, it.snoozed));
    let expected = [(1, None), (2, Some(secs(20))), (3, None)];
    assert_eq!(Vec::from_iter(absences), expected);
}

fn a_rejected_weight_halts_a_halting_line(world: &World) {
    let guard = halting();
    let [first, second] = world.issue(&guard);
    let oversize = guard.and(Semaphore::new(1).weight(2), "k");
    world.denied((&oversize, &first), Reason::CostOverLimit);
    world.denied((&guard, &second), Reason::NotYourTurn);
    world.succeed((&guard, &first));
    world.succeed((&guard, &second));
}

fn a_running_ticket_is_not_failed_by_another_deliverys_rejected_cost(world: &World) {
    let guard = strict();
    let [first, second] = world.issue(&guard);
    let running = world.admitted((&guard, &first));
    let oversize = guard.and(per_minute(1).cost(2), "k");
    world.denied((&oversize, &first), Reason::CostOverLimit);
    assert!(world.wait(running.succeed()).lease_lost().is_none());
    world.succeed((&guard, &second));
}

on_every_store!(
    a_tickets_line_shows_who_is_ahead_and_who_is_away,
    tickets_started_in_reverse_run_in_order_through_a_retry,
    two_deliveries_never_run_at_once_and_a_later_one_learns_the_ending,
    a_crashed_delivery_keeps_its_turn,
    a_call_needs_its_own_guards_ticket,
    a_skip_ends_the_ticket_and_a_rejected_cost_fails_it,
    a_silent_ticket_is_passed_over_after_its_timeout_and_a_tenth_of_asking,
    tickets_that_were_only_in_a_backlog_are_spared,
    a_run_of_dead_tickets_goes_together_without_failing_the_chain,
    attempts_renewals_and_snoozes_are_signs_of_life,
    a_ticket_is_judged_by_the_settings_that_it_carries,
    a_strict_failure_skips_each_later_ticket_in_its_turn_until_the_line_drains,
    an_operator_clears_a_failure_by_skipping_the_ticket_that_status_shows,
    a_ticket_can_be_cancelled_before_its_turn_and_earlier_ones_still_run,
    a_discarded_ticket_goes_once_its_run_and_an_outage_are_over,
    under_halt_neither_failure_nor_silence_moves_the_line,
    a_line_and_its_endings_are_kept_for_their_ttl,
    a_nested_guard_has_a_line_of_its_own,
    a_rejected_weight_halts_a_halting_line,
    a_running_ticket_is_not_failed_by_another_deliverys_rejected_cost,
);
