//! Where a call with several locks and semaphores waits, and which other places it keeps.

use super::*;

/// A cap's key that sorts before every other key here, and one that sorts after.
const SPELLINGS: [&str; 2] = ["all", "whole"];

fn slots(limit: u64, key: &str) -> Guard {
    Semaphore::new(limit).on(key)
}

/// Runs `behaviour` for each spelling, in a scope of its own.
fn under_any_name(world: &World, behaviour: impl Fn(&Process, &str)) {
    for cap in SPELLINGS {
        println!("the cap is {cap:?}");
        behaviour(&world.scoped(cap), cap);
    }
}

/// How many wait at each key that has waiters.
fn lines(process: &Process) -> Vec<(String, u64)> {
    process.settle();
    let keys = process.status("").into_iter();
    let lines = keys.filter(|key| key.waiter_count > 0);
    lines.map(|key| (key.key, key.waiter_count)).collect()
}

fn a_tenants_backlog_leaves_the_rest_of_a_cap_to_the_others(world: &World) {
    under_any_name(world, |process, cap| {
        // Two fit in each, and the second has the cap's own limit.
        for share in [Semaphore::new(2), Semaphore::new(6).weight(3)] {
            process.settle();
            let tenant = |key| slots(6, cap).and(share.clone(), key);
            let flood = tenant("tenant:flood");
            let _running = [process.admitted(&flood), process.admitted(&flood)];
            let _backlog: Vec<_> = (0..10).map(|_| process.queue(&flood)).collect();
            let quiet = ["tenant:a", "tenant:a", "tenant:b", "tenant:c"];
            let _quiet = quiet.map(|key| process.admitted(&tenant(key)));
            process.denied(&tenant("tenant:d"), Reason::SemaphoreFull);
        }
    });
}

fn a_backlog_that_forms_while_the_cap_is_full_has_only_its_share_of_the_caps_line(world: &World) {
    under_any_name(world, |process, cap| {
        let tenant = |key| slots(3, cap).and(Semaphore::new(2), key);
        let running =
            ["tenant:a", "tenant:b", "tenant:c"].map(|key| process.admitted(&tenant(key)));
        let flood = tenant("tenant:flood");
        let mut backlog: Vec<_> = (0..10).map(|_| process.queue(&flood)).collect();
        let quiet = process.queue(&tenant("tenant:quiet"));
        assert!(lines(process).contains(&(cap.into(), 3)));

        drop(running);
        let _quiet = quiet.admitted();
        let ready = Vec::from_iter(backlog.iter_mut().map(Started::is_ready));
        assert_eq!(ready[..3], [true, true, false]);
    });
}

fn a_tight_cap_is_not_reserved_for_a_roomier_pool_that_others_have_filled(world: &World) {
    under_any_name(world, |process, cap| {
        for size in [5, 6] {
            process.settle();
            let capped = |pool| slots(5, cap).and(Semaphore::new(size), pool);
            let _outsiders = process.admitted(&Semaphore::new(size).weight(size).on("pool:busy"));
            let _running = process.admitted(&capped("pool:idle"));
            let _stuck: Vec<_> = (0..9)
                .map(|_| process.queue(&capped("pool:busy")))
                .collect();
            let _rest = [(); 4].map(|()| process.admitted(&capped("pool:idle")));
        }
    });
}

fn a_lock_is_kept_for_a_call_that_waits_for_a_slot(world: &World) {
    let slot = world.admitted(&slots(1, "pool"));
    let guard = lock("k").and(Semaphore::new(1).wait(secs(20)), "pool");
    let waiter = world.start(world.acquiring(&guard));
    world.denied(&guard, Reason::LockHeld);
    drop(slot);
    drop(waiter.admitted());
}

fn a_call_is_served_although_others_keep_each_of_its_semaphores_full(world: &World) {
    for (round, limits) in [[2, 3, 4], [4, 3, 2], [3, 3, 3]].into_iter().enumerate() {
        let process = world.scoped(&round.to_string());
        let [a, b, c] = limits;
        let parts = [slots(a, "a"), slots(b, "b"), slots(c, "c")];
        let fill = |(guard, limit)| Vec::from_iter((0..limit).map(|_| process.queue(guard)));
        let mut turns = Vec::from_iter(parts.iter().zip(limits).map(fill));
        let all = slots(a, "a").and(Semaphore::new(b), "b");
        let mut greedy = process.queue(&all.and(Semaphore::new(c), "c"));
        // Each key always has somebody waiting to take over from its oldest holder.
        for _ in 0..5 {
            for (guard, turn) in parts.iter().zip(&mut turns).rev() {
                turn.push(process.queue(guard));
                if turn[0].is_ready() {
                    turn.remove(0);
                }
            }
        }
        assert!(greedy.is_ready(), "{limits:?}");
    }
}

fn the_first_rule_to_object_gives_the_reason_and_the_wait_wherever_the_call_stands(world: &World) {
    let _held = world.admitted(&slots(1, "tenant").and(Semaphore::new(2).weight(2), "all"));
    for (on_cap, on_tenant, stands_at) in [(10, 3, "all"), (3, 10, "all"), (5, 5, "tenant")] {
        let guard = Semaphore::new(2).wait(secs(on_cap)).on("all");
        let guard = guard.and(Semaphore::new(1).wait(secs(on_tenant)), "tenant");
        let mut waiter = world.start(world.acquiring(&guard));
        assert_eq!(lines(world), [(stands_at.into(), 1)]);
        world.clock.advance(secs(on_cap) - TICK);
        assert!(!waiter.is_ready());
        world.clock.advance(TICK);
        assert_eq!(waiter.denied(Reason::SemaphoreFull).key(), "all");
    }
}

fn a_call_is_not_refused_later_by_an_earlier_rule_with_a_shorter_wait(world: &World) {
    let cap = world.admitted(&Semaphore::new(2).weight(2).on("all"));
    let tenant = world.admitted(&slots(1, "tenant"));
    let guard = Semaphore::new(2).wait(secs(2)).on("all");
    let guard = guard.and(Semaphore::new(1).wait(secs(20)), "tenant");
    let waiter = world.start(world.acquiring(&guard));
    drop(cap);
    world.settle();
    let _other = world.admitted(&slots(2, "all"));
    world.denied(&slots(2, "all"), Reason::SemaphoreFull);
    world.advance(10);
    drop(tenant);
    drop(waiter.admitted());
}

fn a_call_that_waits_for_a_lock_keeps_nothing_that_its_holder_may_go_on_to_take(world: &World) {
    let inner = lock("b").and(Semaphore::new(1), "slots");
    for outer in [Lock::new(), Lock::shared()] {
        world.settle();
        let first = world.admitted(&inner);
        let holder = world.admitted(&lock("a"));
        let waiter = world.queue(&inner.and(outer, "a"));
        world.wait(first.succeed());
        world.succeed(&inner);
        drop(holder);
        drop(waiter.admitted());
    }
}

fn nested_work_gets_past_a_place_that_is_kept_for_its_own_slots_by_a_priority(world: &World) {
    under_any_name(world, |process, cap| {
        let outer = process.admitted(&Semaphore::new(2).weight(2).on(cap));
        let waiter = process.queue(&slots(2, cap).and(Semaphore::new(1), "inner"));
        let inner = slots(1, "inner");
        process.denied(&inner, Reason::SemaphoreFull);
        process.succeed(process.call(&inner).priority(secs(3_600)));
        drop(outer);
        drop(waiter.admitted());
    });
}

fn a_call_that_a_limit_of_0_will_refuse_holds_up_nobody_elsewhere(world: &World) {
    under_any_name(world, |process, cap| {
        let _held = process.admitted(&slots(1, "tenant"));
        let _waiter = process.queue(&slots(0, cap).and(Semaphore::new(1), "tenant"));
        assert_eq!(lines(process), [(cap.into(), 1)]);
    });
}

fn a_report_names_the_line_in_which_the_call_stands(world: &World) {
    under_any_name(world, |process, cap| {
        let guard = slots(2, cap).and(Semaphore::new(1), "tenant");
        let _held = [process.admitted(&guard), process.admitted(&slots(2, cap))];
        let _ahead = process.queue(&guard);
        let (report, reports) = std::sync::mpsc::channel();
        let on_wait = move |it: &Objection| drop(report.send((it.key().to_owned(), it.place())));
        let _waiter = process.queue(process.call(&guard).on_wait(on_wait));
        assert_eq!(reports.try_recv(), Ok(("tenant".into(), Some(2))));
    });
}

fn status_shows_a_kept_place_and_the_key_that_its_caller_waits_for(world: &World) {
    let _held = world.admitted(&Semaphore::new(2).weight(2).on("b:\u{1e}é"));
    let guard = lock("a").and(Semaphore::new(2), "b:\u{1e}é");
    let _waiter = world.queue(world.call(&guard).label("job\u{1e}7"));
    let [kept, awaited] = ["a", "b"].map(|key| world.status(key).remove(0).waiters.remove(0));
    assert_eq!(
        (kept.blocked, kept.waits_for.as_deref()),
        (false, Some("b:\u{1e}é"))
    );
    assert_eq!((awaited.blocked, awaited.waits_for), (true, None));
    assert_eq!(kept.caller_label.as_deref(), Some("job\u{1e}7"));
    assert_eq!(kept.label, awaited.label);
}

on_every_store!(
    status_shows_a_kept_place_and_the_key_that_its_caller_waits_for,
    a_tenants_backlog_leaves_the_rest_of_a_cap_to_the_others,
    a_backlog_that_forms_while_the_cap_is_full_has_only_its_share_of_the_caps_line,
    a_tight_cap_is_not_reserved_for_a_roomier_pool_that_others_have_filled,
    a_lock_is_kept_for_a_call_that_waits_for_a_slot,
    a_call_is_served_although_others_keep_each_of_its_semaphores_full,
    the_first_rule_to_object_gives_the_reason_and_the_wait_wherever_the_call_stands,
    a_call_is_not_refused_later_by_an_earlier_rule_with_a_shorter_wait,
    a_call_that_waits_for_a_lock_keeps_nothing_that_its_holder_may_go_on_to_take,
    nested_work_gets_past_a_place_that_is_kept_for_its_own_slots_by_a_priority,
    a_call_that_a_limit_of_0_will_refuse_holds_up_nobody_elsewhere,
    a_report_names_the_line_in_which_the_call_stands,
);
