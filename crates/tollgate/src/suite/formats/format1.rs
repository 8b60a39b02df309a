//! What release 0.1 stores, and what must still be true of it.

use serde::{Deserialize, Serialize};

use super::CROWD;
use crate::suite::*;

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced];

/// What the store's clients were left holding.
#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    held_owner: String,
    held_fence: u64,
    last_fence: u64,
    strict_line: [Ticket; 4],
    lenient_line: [Ticket; CROWD],
    halted_line: [Ticket; 2],
    paused_line: [Ticket; 2],
    paused: Paused,
    detached_ticket: Ticket,
    detached: String,
}

fn slots(limit: usize, weight: u64, key: &str) -> Guard {
    Semaphore::new(limit as u64).weight(weight).on(key)
}

fn hourly(algorithm: Algorithm, cost: u64) -> Guard {
    let mut rate = RateLimit::new(10, Every::Hour).algorithm(algorithm);
    if algorithm == Algorithm::Paced {
        rate = rate.burst(10);
    }
    rate.cost(cost).on(&algorithm.to_string())
}

fn line(key: &str) -> Guard {
    let rule = OrderedLock::new().strict(key != "lenient");
    rule.halt(key == "halted").on(key)
}

fn every_rule(key: &str) -> Guard {
    lock(key)
        .and(Semaphore::new(1), key)
        .and(per_minute(10).cost(6), key)
        .and(daily(), key)
        .and(OrderedLock::new(), key)
}

fn issue_detached(process: &Process) -> Ticket {
    let issue = process
        .gate
        .issue_once(&every_rule("detached"), &(), "issue-1");
    process.wait(issue).unwrap()
}

fn detach(process: &Process, ticket: &Ticket) -> DetachedPermit {
    let call = process.call(&every_rule("detached")).ticket(ticket);
    let admission = process.wait(call.detach(Some("admit-1")));
    admission.unwrap().permit().unwrap()
}

pub(super) fn fill(world: &World) -> Tokens {
    let fail = |key, ticket| world.wait(world.admitted((&line(key), ticket)).fail());

    for algorithm in ALGORITHMS {
        world.succeed(&hourly(algorithm, 7));
    }
    world.wait(world.gate.cool_down("cool", secs(30))).unwrap();
    world.succeed(&daily().on("done"));

    let strict_line: [Ticket; 4] = world.issue(&line("strict"));
    world.succeed((&line("strict"), &strict_line[0]));
    fail("strict", &strict_line[1]);
    let lenient_line: [Ticket; CROWD] = world.issue(&line("lenient"));
    fail("lenient", &lenient_line[0]);
    let halted_line: [Ticket; 2] = world.issue(&line("halted"));
    fail("halted", &halted_line[0]);

    let paused_line: [Ticket; 2] = world.issue(&every_rule("paused"));
    let permit = world.admitted((&every_rule("paused"), &paused_line[0]));
    let paused = world.wait(permit.pause(secs(3_600))).unwrap();
    let detached_ticket = issue_detached(world);
    let detached = detach(world, &detached_ticket).token().to_string();

    let held = world.admitted(&lock("held"));
    let _lone = world.admitted(&lock("lone"));
    let _waiter = world.queue(&lock("held"));
    let _readers = [(); 2].map(|()| world.admitted(&Lock::shared().on("shared")));
    let _heavy = world.admitted(&slots(3, 2, "slots"));
    let _crowd = [(); CROWD].map(|()| world.admitted(&slots(CROWD + 1, 1, "crowd")));
    let _running = world.admitted((&line("lenient"), &lenient_line[1]));
    let last_fence = world.admitted(&lock("released")).fence().unwrap();

    world.kill();
    Tokens {
        held_owner: held.owner().to_owned(),
        held_fence: held.fence().unwrap(),
        last_fence,
        strict_line,
        lenient_line,
        halted_line,
        paused_line,
        paused,
        detached_ticket,
        detached,
    }
}

pub(super) fn check(world: &World, tokens: &Tokens) {
    locks_are_held_and_fences_rise(world, tokens);
    slots_are_taken(world);
    rates_and_periods_are_used(world);
    lines_keep_their_order(world, tokens);
    the_paused_run_resumes(world, tokens);
    the_detached_permit_works(world, tokens);
    each_thing_ends_at_its_time(world, tokens);
}

fn locks_are_held_and_fences_rise(world: &World, tokens: &Tokens) {
    // No time has passed, so only the stored fence can make this one greater.
    let fence = world.admitted(&lock("released")).fence().unwrap();
    assert!(fence > tokens.last_fence);

    for key in ["held", "lone", "shared"] {
        world.denied(&lock(key), Reason::LockHeld);
    }
    assert_eq!(world.status("held")[0].waiter_count, 1);
    let again = world.admitted(world.call(&lock("held")).owner(&tokens.held_owner));
    assert_eq!(again.fence(), Some(tokens.held_fence));
    assert_eq!(world.status("shared")[0].holder_count, 2);
    world.succeed(&Lock::shared().on("shared"));
}

fn slots_are_taken(world: &World) {
    for (limit, key) in [(3, "slots"), (CROWD + 1, "crowd")] {
        world.denied(&slots(limit, 2, key), Reason::SemaphoreFull);
        world.succeed(&slots(limit, 1, key));
    }
}

fn rates_and_periods_are_used(world: &World) {
    for algorithm in ALGORITHMS {
        assert_eq!(world.passes(&hourly(algorithm, 1), 10), 3, "{algorithm}");
    }
    let cooling = world.denied(&per_minute(10).on("cool"), Reason::RateLimited);
    assert_eq!(cooling.retry_after(), Some(secs(30)));
    world.denied(&daily().on("done"), Reason::PeriodDone);
}

fn lines_keep_their_order(world: &World, tokens: &Tokens) {
    let (strict, [done, failed, third, fourth]) = (line("strict"), &tokens.strict_line);
    assert_eq!((third.key(), third.number()), ("strict", 3));
    world.denied((&strict, done), Reason::TicketDone);
    world.denied((&strict, failed), Reason::TicketFailed);
    world.denied((&strict, fourth), Reason::NotYourTurn);
    world.denied((&strict, third), Reason::OrderedLockChainFailed);
    assert!(world.wait(world.gate.skip(failed)).unwrap());
    world.succeed((&strict, fourth));

    let (lenient, [_, running, waiting, ..]) = (line("lenient"), &tokens.lenient_line);
    world.denied((&lenient, running), Reason::TicketRunning);
    world.denied((&lenient, waiting), Reason::NotYourTurn);
}

fn the_paused_run_resumes(world: &World, tokens: &Tokens) {
    let (guard, [first, second]) = (every_rule("paused"), &tokens.paused_line);
    world.denied(&daily().on("paused"), Reason::Paused);
    world.denied((&guard, second), Reason::NotYourTurn);

    let permit = world.admitted(world.gate.resume(&tokens.paused));
    assert_eq!(permit.bucket(), Some("2026-05-15"));
    world.denied(&lock("paused"), Reason::LockHeld);
    world.denied(&slots(1, 1, "paused"), Reason::SemaphoreFull);
    world.wait(permit.succeed());
    world.denied(world.gate.resume(&tokens.paused), Reason::AlreadyResumed);
    world.denied((&guard, first), Reason::TicketDone);
    world.denied(&daily().on("paused"), Reason::PeriodDone);
}

fn the_detached_permit_works(world: &World, tokens: &Tokens) {
    let (gate, ticket) = (&world.gate, &tokens.detached_ticket);
    let token: PermitToken = tokens.detached.parse().unwrap();
    assert_eq!(world.wait(token.renew(gate)).unwrap(), Some(secs(60)));
    // Requests that are repeated across an upgrade still count once.
    assert_eq!(&issue_detached(world), ticket);
    assert!(detach(world, ticket).fence().unwrap() < tokens.last_fence);

    world.wait(token.settle(gate, "detached", 2)).unwrap();
    assert_eq!(world.passes(&per_minute(10).on("detached"), 10), 8);
    world.denied(&lock("detached"), Reason::LockHeld);
    assert_eq!(world.wait(token.succeed(gate)).unwrap(), None);
    world.succeed(&lock("detached"));
    world.denied(&daily().on("detached"), Reason::PeriodDone);
    world.denied((&every_rule("detached"), ticket), Reason::TicketDone);
}

fn each_thing_ends_at_its_time(world: &World, tokens: &Tokens) {
    world.jump(59);
    world.denied(&lock("lone"), Reason::LockHeld);
    world.succeed(&per_minute(10).on("cool"));
    world.jump(1);
    for key in ["held", "lone", "shared"] {
        assert!(world.admitted(&lock(key)).fence().unwrap() > tokens.last_fence);
    }
    world.succeed(&slots(CROWD, CROWD as u64, "crowd"));
    for ticket in &tokens.lenient_line[1..] {
        world.succeed((&line("lenient"), ticket));
    }

    let first_day = daily().at(instant(world::START)).on("done");
    world.jump(2 * DAY);
    world.denied(&first_day, Reason::PeriodDone);
    for algorithm in ALGORITHMS {
        assert_eq!(world.passes(&hourly(algorithm, 1), 11), 10, "{algorithm}");
    }
    world.jump(DAY);
    world.succeed(&first_day);

    let (halted, [failed, waiting]) = (line("halted"), &tokens.halted_line);
    world.jump(3_650 * DAY);
    world.denied((&halted, waiting), Reason::NotYourTurn);
    world.succeed((&halted, failed));
    world.succeed((&halted, waiting));
}
