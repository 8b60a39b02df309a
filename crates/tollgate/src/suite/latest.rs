//! Latest wins: which of a key's requests runs.

use super::*;
use crate::status::LatestStatus;

pub(super) fn requests(world: &World) -> LatestStatus {
    let mut keys = world.status("k").into_iter();
    keys.find_map(|key| key.latest).unwrap()
}

#[track_caller]
fn cancel(world: &World, ticket: &Ticket) {
    assert!(world.wait(world.gate.cancel(ticket)).unwrap());
}

fn a_request_supersedes_every_earlier_one_of_its_key(world: &World) {
    let guard = Latest::new().on("k").and(per_minute(1), "quota");
    let [first, second, third] = world.issue(&guard);
    let [of_another_key] = world.issue(&Latest::new().on("other"));
    let third: Ticket = third.to_string().parse().unwrap();
    assert_eq!((third.rule(), third.number()), (RuleKind::Latest, 3));

    let skip = world.denied((&guard, &first), Reason::Superseded);
    assert_eq!((skip.rule(), skip.ticket()), (RuleKind::Latest, None));
    world.process().succeed((&guard, &third));
    world.denied((&guard, &second), Reason::Superseded);
    world.denied((&guard, &third), Reason::TicketDone);
    world.succeed((&Latest::new().on("other"), &of_another_key));
}

fn a_waiter_is_skipped_at_once_whichever_rule_it_waits_for(world: &World) {
    let _held = world.admitted(&lock("busy").and(per_minute(1), "spent"));
    let plain = Latest::new().on("k");
    let guards = [
        Latest::new().debounce(secs(60)).on("k"),
        plain.and(Lock::new(), "busy"),
        plain.and(per_minute(1), "spent"),
        plain.and(Semaphore::new(0), "closed"),
    ];
    for guard in guards {
        let [older] = world.issue(&guard);
        let mut waiter = world.queue((&guard, &older));
        assert!(!waiter.is_ready());
        let _ = world.process().issue::<1>(&guard);
        waiter.after_wake_up().denied(Reason::Superseded);
    }
    assert!(world.status("").iter().all(|key| key.waiter_count == 0));
}

fn cancelling_restores_the_newest_earlier_request_that_has_not_been_skipped(world: &World) {
    let guard = Latest::new().on("k");
    let [first, second, third, fourth] = world.issue(&guard);
    world.denied((&guard, &third), Reason::Superseded);
    world.link().drops_next_reply = true;
    cancel(world, &fourth);
    assert!(!world.wait(world.gate.cancel(&fourth)).unwrap());

    world.denied((&guard, &fourth), Reason::TicketDone);
    world.denied((&guard, &third), Reason::Superseded);
    world.denied((&guard, &first), Reason::Superseded);
    let permit = world.admitted((&guard, &second));
    let while_it_runs = world.wait(world.gate.cancel(&second)).unwrap_err();
    assert_eq!(
        while_it_runs.objection().unwrap().reason(),
        Reason::TicketRunning
    );
    world.wait(permit.succeed());
}

fn any_number_of_requests_during_a_run_give_one_run_after_it(world: &World) {
    let guard = Latest::new().on("k");
    let [first] = world.issue(&guard);
    let running = world.admitted((&guard, &first));
    let [earlier @ .., newest] = world.issue::<40>(&guard);
    world.denied((&guard, &first), Reason::TicketRunning);
    world.denied((&guard, &earlier[0]), Reason::Superseded);
    let refusal = world.denied((&guard, &newest), Reason::LatestRunning);
    assert!(refusal.holder().is_some() && refusal.ticket().is_none());

    let mut waiter = world.queue((&guard, &newest));
    world.advance(100);
    assert!(!waiter.is_ready() && !running.is_lost());
    world.wait(running.succeed());
    world.wait(waiter.admitted().succeed());
    for ticket in &earlier {
        world.denied((&guard, ticket), Reason::Superseded);
    }
    assert_eq!(requests(world).pending, None);
}

fn a_retry_keeps_its_right_to_run_unless_there_is_a_newer_request(world: &World) {
    let guard = Latest::new().on("k");
    let [ticket] = world.issue(&guard);
    world.wait(world.admitted((&guard, &ticket)).retry());
    let doomed = world.process();
    let _crashed = doomed.admitted((&guard, &ticket));
    doomed.kill();
    let waiter = world.queue((&guard, &ticket));
    world.advance(60);
    let permit = waiter.admitted();

    let [newer] = world.issue(&guard);
    world.wait(permit.retry());
    world.denied((&guard, &ticket), Reason::Superseded);
    world.succeed((&guard, &newer));
}

fn only_a_success_serves_and_a_lost_or_failed_request_shows_as_unserved(world: &World) {
    let guard = Latest::new().on("k");
    let [older, lost] = world.issue(&guard);
    world.advance(30);
    let status = requests(world);
    assert!(status.unserved);
    assert_eq!(
        (status.pending, status.newest),
        (Some(secs(30)), Some(lost.clone()))
    );

    let permit = world.admitted((&guard, &lost));
    assert!(!requests(world).unserved);
    world.wait(permit.fail());
    world.denied((&guard, &older), Reason::Superseded);
    world.denied((&guard, &lost), Reason::TicketFailed);
    assert!(requests(world).unserved);

    world.succeed(&guard);
    assert!(!requests(world).unserved);
}

fn a_key_is_unserved_if_a_cancelled_request_had_another_skipped(world: &World) {
    let guard = Latest::new().on("k");
    let [alone] = world.issue(&guard);
    cancel(world, &alone);
    assert!(!requests(world).unserved);

    let [older, newer] = world.issue(&guard);
    world.denied((&guard, &older), Reason::Superseded);
    cancel(world, &newer);
    assert!(requests(world).unserved);
}

fn a_late_success_serves_its_request_and_leaves_the_successor_alone(world: &World) {
    let (guard, frozen) = (Latest::new().on("k"), world.process());
    let [older] = world.issue(&guard);
    let stale = frozen.admitted((&guard, &older));
    frozen.link().is_cut = true;
    world.advance(60);
    let [newer] = world.issue(&guard);
    let successor = world.admitted((&guard, &newer));

    frozen.link().is_cut = false;
    assert!(frozen.wait(stale.succeed()).lease_lost().is_some());
    world.denied((&guard, &older), Reason::TicketDone);
    world.advance(60);
    assert!(!successor.is_lost());
    world.wait(successor.retry());
    assert!(requests(world).unserved);
}

fn a_paused_run_has_started_and_keeps_the_key(world: &World) {
    let guard = Latest::new().on("k");
    let [first] = world.issue(&guard);
    let paused = world.wait(world.admitted((&guard, &first)).pause(secs(600)));
    let paused: Paused = paused.unwrap().to_string().parse().unwrap();
    let [newer] = world.issue(&guard);
    world.denied((&guard, &first), Reason::Paused);
    world.denied((&guard, &newer), Reason::LatestRunning);

    let waiter = world.queue((&guard, &newer));
    world.succeed(world.gate.resume(&paused));
    drop(waiter.admitted());
}

fn another_rules_skip_serves_a_request_and_its_rejection_fails_it(world: &World) {
    let guard = Latest::new().on("k").and(daily(), "day");
    world.succeed(&guard);
    let [older, newer] = world.issue(&guard);
    world.denied((&guard, &newer), Reason::PeriodDone);
    world.denied((&guard, &older), Reason::Superseded);
    assert!(!requests(world).unserved);

    let oversize = Latest::new().on("k").and(per_minute(1).cost(2), "quota");
    world.denied(&oversize, Reason::CostOverLimit);
    assert!(requests(world).unserved);
}

fn an_operator_skips_a_request_as_served_or_forgets_the_key(world: &World) {
    let guard = Latest::new().on("k");
    let [older, newer] = world.issue(&guard);
    assert!(world.wait(world.gate.skip(&newer)).unwrap());
    world.denied((&guard, &older), Reason::Superseded);
    assert!(!requests(world).unserved);

    let [suspended] = world.issue(&guard);
    world.suspend(Suspension::key("k"));
    world.denied((&guard, &suspended), Reason::Suspended);
    world.unsuspend("k");
    assert!(world.wait(world.gate.reset(RuleKind::Latest, "k")).unwrap());
    assert!(world.status("k").is_empty());
    world.denied((&guard, &suspended), Reason::TicketExpired);
}

fn an_idle_key_is_forgotten_after_its_ttl_unless_a_request_has_snoozed(world: &World) {
    let guard = Latest::new().ttl(secs(100)).on("k");
    let [ticket] = world.issue(&guard);
    assert!(world.wait(world.gate.snooze(&ticket, secs(50))).unwrap());
    world.advance(149);
    assert!(matches!(
        world.check((&guard, &ticket)),
        Verdict::Admitted(_)
    ));
    world.advance(1);
    world.denied((&guard, &ticket), Reason::TicketExpired);
}

fn a_ticket_of_the_other_rule_is_invalid(world: &World) {
    let (latest, ordered) = (Latest::new().on("k"), OrderedLock::new().on("k"));
    let ([request], [ticket]) = (world.issue(&latest), world.issue(&ordered));
    for call in [(&latest, &ticket), (&ordered, &request)] {
        assert!(matches!(world.acquire(call), Err(Error::Invalid(_))));
    }
    world.succeed((&latest, &request));
    world.succeed((&ordered, &ticket));
}

on_every_store!(
    a_request_supersedes_every_earlier_one_of_its_key,
    a_waiter_is_skipped_at_once_whichever_rule_it_waits_for,
    cancelling_restores_the_newest_earlier_request_that_has_not_been_skipped,
    any_number_of_requests_during_a_run_give_one_run_after_it,
    a_retry_keeps_its_right_to_run_unless_there_is_a_newer_request,
    only_a_success_serves_and_a_lost_or_failed_request_shows_as_unserved,
    a_key_is_unserved_if_a_cancelled_request_had_another_skipped,
    a_late_success_serves_its_request_and_leaves_the_successor_alone,
    a_paused_run_has_started_and_keeps_the_key,
    another_rules_skip_serves_a_request_and_its_rejection_fails_it,
    an_operator_skips_a_request_as_served_or_forgets_the_key,
    an_idle_key_is_forgotten_after_its_ttl_unless_a_request_has_snoozed,
    a_ticket_of_the_other_rule_is_invalid,
);
