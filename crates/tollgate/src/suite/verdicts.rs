//! What holds for every rule alike.

use super::*;

fn a_refusal_takes_no_lock_slot_or_quota(world: &World) {
    let _blocker = world.admitted(&Semaphore::new(1).on("z"));
    let others = lock("a")
        .and(per_minute(1), "a")
        .and(Semaphore::new(1), "a")
        .and(daily(), "a");
    for _ in 0..20 {
        world.denied(&others.and(Semaphore::new(1), "z"), Reason::SemaphoreFull);
    }
    world.succeed(&others);
}

fn a_tenants_quota_is_untouched_beside_an_exhausted_global_one(world: &World) {
    let global = per_minute(1).on("z-global");
    world.succeed(&global);
    for _ in 0..20 {
        world.denied(&global.and(per_minute(5), "tenant"), Reason::RateLimited);
    }
    assert_eq!(world.passes(&per_minute(5).on("tenant"), 20), 5);
}

fn rules_are_judged_by_kind_and_then_by_key(world: &World) {
    let ordered = OrderedLock::new().on("line");
    let [first, second] = world.issue(&ordered);
    let guard = Semaphore::new(1)
        .on("a")
        .and(Lock::new(), "c")
        .and(Lock::new(), "b")
        .and(per_minute(1), "d")
        .and(daily(), "e")
        .and(OrderedLock::new(), "line");
    let slot = world.admitted(&Semaphore::new(1).on("a"));
    let (b, c) = (world.admitted(&lock("b")), world.admitted(&lock("c")));
    world.succeed(&per_minute(1).on("d"));
    let claim = world.admitted(&daily().on("e"));
    let objects = |reason| {
        let objection = world.denied((&guard, &second), reason);
        (objection.rule(), objection.key().to_owned())
    };

    assert_eq!(objects(Reason::NotYourTurn).0, RuleKind::OrderedLock);
    world.succeed((&ordered, &first));
    assert_eq!(objects(Reason::PeriodRunning).0, RuleKind::Period);
    drop(claim);
    assert_eq!(objects(Reason::RateLimited).0, RuleKind::RateLimit);
    world.advance(60);
    assert_eq!(objects(Reason::LockHeld), (RuleKind::Lock, "b".into()));
    drop(b);
    assert_eq!(objects(Reason::LockHeld), (RuleKind::Lock, "c".into()));
    drop(c);
    assert_eq!(objects(Reason::SemaphoreFull).0, RuleKind::Semaphore);
    drop(slot);
    world.succeed((&guard, &second));
}

fn a_verdict_names_the_holder(world: &World) {
    let backup = Guard::builder("backup").extends(&lock("k"));
    let _held = world.admitted(&backup.build().unwrap());
    let objection = world.denied(&lock("k"), Reason::LockHeld);
    let holder = objection.holder().unwrap();
    assert!(holder.starts_with("backup@"), "{holder}");
    assert!(holder.ends_with(&format!(":{}", std::process::id())));
    assert_eq!(objection.retry_after(), None);
}

fn a_limit_of_zero_refuses_everything(world: &World) {
    world.denied(&Semaphore::new(0).weight(9).on("k"), Reason::SemaphoreFull);
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced] {
        for cost in [0, 1, 9] {
            let guard = per_minute(0).algorithm(algorithm).cost(cost).on("k");
            let objection = world.denied(&guard, Reason::RateLimited);
            assert_eq!(objection.retry_after(), None);
        }
    }
}

fn what_can_never_fit_is_rejected_at_once_ahead_of_any_refusal(world: &World) {
    let _held = world.admitted(&lock("a"));
    let refused = lock("a").and(per_minute(0), "a").and(per_minute(3), "b");
    for guard in [
        refused.and(Semaphore::new(2).weight(3), "z"),
        refused.and(per_minute(2).cost(3), "z"),
    ] {
        assert_eq!(world.queue(&guard).denied(Reason::CostOverLimit).key(), "z");
    }
    assert_eq!(world.passes(&per_minute(3).on("b"), 9), 3);
}

fn check_gives_the_verdict_and_takes_nothing(world: &World) {
    let guard = lock("k").and(per_minute(1), "k").and(daily(), "k");
    for _ in 0..3 {
        let Verdict::Admitted(windows) = world.check(&guard) else {
            panic!("not admitted");
        };
        assert_eq!(windows[0].remaining(), 1);
    }
    assert!(world.status("").is_empty());
    let permit = world.admitted(&guard);
    assert!(matches!(world.check(&guard), Verdict::Refused(_)));
    world.wait(permit.succeed());
    assert!(matches!(world.check(&guard), Verdict::Skipped(_)));
    let oversize = per_minute(1).cost(2).on("k");
    assert!(matches!(world.check(&oversize), Verdict::Rejected(_)));
}

fn run_ends_the_permit_as_the_works_result_says(world: &World) {
    let guard = daily().on("k").and(OrderedLock::new().strict(false), "k");
    let [first, second] = world.issue(&guard);
    let call = |ticket| world.call(&guard).ticket(ticket);

    let retried = call(&first).run(|context| async move { Err::<(), _>(context.retry("busy")) });
    let error = world.wait(retried).unwrap_err();
    assert!(matches!(error, Error::Work { error: "busy", .. }));
    world.denied((&guard, &second), Reason::NotYourTurn);

    let failed = world.wait(call(&first).run(|_| async { Err::<(), _>("broken") }));
    assert!(matches!(failed, Err(Error::Work { finish, .. }) if finish.is_recorded()));
    world.denied((&guard, &first), Reason::TicketFailed);

    let done = world.wait(call(&second).run(|_| async { Ok::<_, ()>(7) }));
    assert_eq!(done.unwrap().into_value(), Some(7));
    world.denied(&daily().on("k"), Reason::PeriodDone);
}

fn a_panic_counts_as_a_retry(world: &World) {
    let guard = lock("k").and(daily(), "k").and(OrderedLock::new(), "k");
    let [ticket] = world.issue(&guard);
    let call = world.call(&guard).ticket(&ticket);
    let run = || world.wait(call.run::<(), (), _>(|_| async { panic!("the work panics") }));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
    world.succeed((&guard, &ticket));
}

fn keys_are_any_text_and_compared_exactly(world: &World) {
    let longest = "é".repeat(512);
    let keys = [
        "k", "K", "k ", "e\u{301}", "é", "{k}", "k:1", "*", "'; --", "\"]\n\\", "%s", "🔒",
        &longest,
    ];
    let guard = |key| lock(key).and(daily(), key).and(per_minute(1), key);
    let permits: Vec<_> = keys.iter().map(|key| world.admitted(&guard(key))).collect();
    for key in keys {
        assert_eq!(world.denied(&lock(key), Reason::LockHeld).key(), key);
    }
    assert_eq!(world.status("*").len(), 3);
    assert_eq!(world.status(&longest).len(), 3);
    for permit in permits {
        world.wait(permit.succeed());
    }
    world.denied(&guard(&longest), Reason::PeriodDone);
}

fn scopes_share_no_keys(world: &World) {
    let guard = lock("k");
    let mut permits = vec![world.admitted(&guard)];
    for name in ["a", "b", "a/b", "a%2Fb", "{a}", "a:lock"] {
        let scope = world.scoped(name);
        permits.push(scope.admitted(&guard));
        scope.denied(&guard, Reason::LockHeld);
        assert_eq!(scope.status("").len(), 1);
    }
    world.scoped("a").scoped("b").succeed(&guard);
    assert_eq!(world.status("").len(), 1);
}

fn a_guard_of_thirty_two_rules_is_one_step_each_way(world: &World) {
    let locks = (1..32).fold(lock("0"), |guard, n| guard.and(Lock::new(), &n.to_string()));
    world.succeed(&locks);
    assert_eq!(world.link().steps, 2);
}

fn a_guard_that_holds_nothing_needs_no_step_to_finish(world: &World) {
    world.succeed(&per_minute(1).on("k"));
    assert_eq!(world.link().steps, 1);
}

on_every_store!(
    a_refusal_takes_no_lock_slot_or_quota,
    a_tenants_quota_is_untouched_beside_an_exhausted_global_one,
    rules_are_judged_by_kind_and_then_by_key,
    a_verdict_names_the_holder,
    a_limit_of_zero_refuses_everything,
    what_can_never_fit_is_rejected_at_once_ahead_of_any_refusal,
    check_gives_the_verdict_and_takes_nothing,
    keys_are_any_text_and_compared_exactly,
    scopes_share_no_keys,
    a_guard_of_thirty_two_rules_is_one_step_each_way,
    a_guard_that_holds_nothing_needs_no_step_to_finish,
    @in_process_only
    // `Call::run` has no detached form.
    run_ends_the_permit_as_the_works_result_says,
    a_panic_counts_as_a_retry,
);
