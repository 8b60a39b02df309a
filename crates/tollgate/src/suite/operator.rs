use super::*;

fn release_frees_a_key_once_its_holder_stops(world: &World) {
    let guard = lock("k").and(Semaphore::new(1), "k");
    let permit = world.admitted(&guard);
    assert_eq!(world.wait(world.gate.release("k")).unwrap(), 2);
    assert!(world.status("k")[0].holders[0].revoked);
    world.denied(
        world.call(&lock("k")).owner(permit.owner()),
        Reason::LockHeld,
    );
    world.advance(20);
    assert_eq!(world.wait(permit.lost()), LeaseLost::Revoked);
    let mut waiter = world.queue(&guard);
    assert!(!waiter.is_ready());

    drop(permit);
    let successor = waiter.admitted();
    world.advance(120);
    assert!(!successor.is_lost());
    assert_eq!(world.wait(world.gate.release("unknown")).unwrap(), 0);
}

fn a_failure_or_pause_after_a_release_is_a_retry_before_the_holder_is_told(world: &World) {
    let guard = lock("k").and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    let released = || {
        let permit = world.admitted((&guard, &ticket));
        world.wait(world.gate.release("k")).unwrap();
        permit
    };

    let finish = world.wait(released().fail());
    assert_eq!(finish.lease_lost(), Some(LeaseLost::Revoked));
    let permit = released();
    world.link().drops_next_reply = true;
    let resent = world.wait(permit.fail());
    assert_eq!(resent.lease_lost(), Some(LeaseLost::Revoked));
    let pause = world.wait(released().pause(secs(60)));
    assert!(matches!(pause, Err(Error::LeaseLost(LeaseLost::Revoked))));
    world.succeed((&guard, &ticket));
}

fn a_forced_release_frees_a_key_at_once(world: &World) {
    let stale = world.admitted(&lock("k"));
    let waiter = world.queue(&lock("k"));
    assert_eq!(world.wait(world.gate.force_release("k")).unwrap(), 1);
    let successor = waiter.admitted();
    assert!(successor.fence() > stale.fence());
    world.advance(20);
    assert!(stale.is_lost() && !successor.is_lost());
}

fn reset_forgets_one_rules_state_for_one_key(world: &World) {
    let reset = |rule| world.wait(world.gate.reset(rule, "k")).unwrap();
    let ordered = OrderedLock::new().halt(true).on("k");
    let [ticket] = world.issue(&ordered);
    world.succeed(&daily().on("k").and(per_minute(1), "k"));
    world.succeed(&daily().on("k:2"));
    world.wait(world.gate.cool_down("k", secs(60))).unwrap();
    let _held = world.admitted(&lock("k").and(Semaphore::new(1), "k"));

    for (rule, guard) in [
        (RuleKind::Lock, lock("k")),
        (RuleKind::Semaphore, Semaphore::new(1).on("k")),
        (RuleKind::RateLimit, per_minute(1).on("k")),
        (RuleKind::Period, daily().on("k")),
    ] {
        assert!(!matches!(world.check(&guard), Verdict::Admitted(_)));
        assert!(reset(rule));
        assert!(!reset(rule));
        world.succeed(&guard);
    }
    world.denied(&daily().on("k:2"), Reason::PeriodDone);
    assert!(reset(RuleKind::OrderedLock));
    world.denied((&ordered, &ticket), Reason::TicketExpired);
}

fn status_shows_holders_waiters_usage_markers_and_lines(world: &World) {
    let guard = lock("a")
        .and(Semaphore::new(5).weight(2), "b")
        .and(per_minute(9).cost(4), "c")
        .and(OrderedLock::new(), "e");
    let tickets: [_; 2] = world.issue(&guard);
    let permit = world.admitted((&guard, &tickets[0]));
    world.succeed(&daily().on("d"));
    world.advance(3);
    let _waiter = world.queue(&lock("a"));
    world.advance(2);

    let [lock, slots, rate, period, line] = &world.status("")[..] else {
        panic!("{:#?}", world.status(""));
    };
    let holder = &lock.holders[0];
    assert_eq!((holder.age, holder.time_left), (secs(5), secs(55)));
    assert_eq!(
        (holder.fence, &*holder.owner),
        (permit.fence(), permit.owner())
    );
    assert_eq!((lock.waiter_count, lock.waiters[0].age), (1, secs(2)));
    let slots = slots.semaphore.as_ref().unwrap();
    assert_eq!((slots.in_use, slots.limit), (2, 5));
    let window = &rate.rate_limit.as_ref().unwrap().windows[0];
    assert_eq!((window.remaining, window.reset_after), (5, secs(55)));
    let bucket = period.period.as_ref().unwrap();
    assert_eq!(
        (&*period.key, &*bucket.bucket, bucket.done),
        ("d", "2026-05-15", true)
    );
    let queued = &line.ordered_lock.as_ref().unwrap().tickets;
    assert_eq!(queued[0].state, status::TicketState::Running);
    assert_eq!(
        (&queued[1].ticket, queued[1].silent),
        (&tickets[1], secs(5))
    );
    assert_eq!(world.status("c").len(), 1);
}

fn status_pages_cover_every_key(world: &World) {
    let keys: Vec<_> = (0..25).map(|n| format!("k{n:02}")).collect();
    for key in keys.iter().chain([&"j".to_owned(), &"l".to_owned()]) {
        world.succeed(&per_minute(1).on(key).and(daily(), key));
    }
    let (mut seen, mut cursor) = (std::collections::BTreeSet::new(), None::<String>);
    loop {
        let page = world.gate.status_page("k", cursor.as_deref(), 7);
        let page = world.wait(page).unwrap();
        seen.extend(page.keys.into_iter().map(|key| (key.key, key.rule as u8)));
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(seen.len(), 2 * keys.len());
    world.jump(3 * DAY);
    assert!(world.status("").is_empty());
}

on_every_store!(
    release_frees_a_key_once_its_holder_stops,
    a_failure_or_pause_after_a_release_is_a_retry_before_the_holder_is_told,
    a_forced_release_frees_a_key_at_once,
    reset_forgets_one_rules_state_for_one_key,
    status_shows_holders_waiters_usage_markers_and_lines,
    status_pages_cover_every_key,
);
