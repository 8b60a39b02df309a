//! Rules that are only tried out.

use super::*;
use crate::status::Observed;

fn observed(process: &Process) -> Vec<Observed> {
    process.wait(process.gate.status("")).unwrap().observed
}

fn would_refuse(permit: &AnyPermit) -> Option<Reason> {
    permit.would_refuse().map(Objection::reason)
}

fn an_observed_rate_counts_what_it_would_admit_and_tells_what_it_would_refuse(world: &World) {
    let rate = RateLimit::new(2, Every::Month).observe(true);
    let guard = rate.wait(secs(9)).on("k");
    let permits = Vec::from_iter((0..5).map(|_| world.admitted(&guard)));
    let limited = Some(Reason::RateLimited);
    let reasons = Vec::from_iter(permits.iter().map(would_refuse));
    assert_eq!(reasons, [None, None, limited, limited, limited]);
    assert_eq!(
        permits[2].would_refuse().unwrap().window().unwrap().limit(),
        2
    );
    assert!(permits.iter().all(|permit| permit.windows().is_empty()));

    // Only the calls that it admitted were charged.
    world.wait(permits[4].settle("k", 9)).unwrap();
    world.wait(permits[0].settle("k", 0)).unwrap();
    let [shown] = &observed(world)[..] else {
        panic!("one is observed")
    };
    assert_eq!(
        (shown.rule, &*shown.key, shown.would_refuse),
        (RuleKind::RateLimit, "k", 3)
    );
    assert_eq!(shown.rate_limit.as_ref().unwrap().windows[0].remaining, 1);
    assert!(world.status("").is_empty());

    assert!(
        world
            .wait(world.gate.reset(RuleKind::RateLimit, "k"))
            .unwrap()
    );
    assert!(observed(world).is_empty());
}

fn an_observed_slot_is_renewed_freed_by_a_pause_and_taken_again_by_the_resume(world: &World) {
    let guard = Lock::shared()
        .on("l")
        .and(Semaphore::new(1).observe(true), "k");
    let in_use = || {
        observed(world)[0]
            .semaphore
            .as_ref()
            .map(|slots| slots.in_use)
    };
    let first = world.admitted(&guard);
    world.advance(100);
    let second = world.admitted(&guard);
    assert_eq!(
        (would_refuse(&first), would_refuse(&second)),
        (None, Some(Reason::SemaphoreFull))
    );
    world.wait(second.succeed());
    assert_eq!(in_use(), Some(1));

    let paused: Paused = world
        .wait(first.pause(secs(60)))
        .unwrap()
        .to_string()
        .parse()
        .unwrap();
    assert_eq!((in_use(), observed(world)[0].would_refuse), (None, 1));
    let resumed = world.admitted(world.gate.resume(&paused));
    assert_eq!(in_use(), Some(1));
    world.wait(resumed.succeed());
    assert_eq!(in_use(), None);
    world.jump(DAY + 60);
    assert!(observed(world).is_empty());
}

fn a_lone_observed_slot_is_renewed_although_the_permit_has_no_lease(world: &World) {
    let guard = Semaphore::new(1).observe(true).ttl(secs(3)).on("k");
    let permit = world.admitted(&guard);
    world.advance(10);
    assert_eq!(permit.time_left(), None);
    assert!(would_refuse(&world.admitted(&guard)).is_some());
    drop(permit);
    world.settle();
    assert!(would_refuse(&world.admitted(&guard)).is_none());
}

fn observed_rules_count_all_or_nothing_and_only_calls_that_run(world: &World) {
    let guard = lock("l").and(per_minute(9).observe(true), "rate");
    let heavy = guard.and(Semaphore::new(1).weight(2).observe(true), "slots");
    assert_eq!(
        would_refuse(&world.admitted(&heavy)),
        Some(Reason::CostOverLimit)
    );
    world.settle();
    assert!(matches!(world.check(&guard), Verdict::Admitted(_)));
    let _held = world.admitted(&guard);
    world.denied(&guard, Reason::LockHeld);
    assert_eq!(
        observed(world)[0].rate_limit.as_ref().unwrap().windows[0].remaining,
        8
    );
}

fn an_observed_rule_neither_merges_with_an_enforced_one_nor_heeds_a_control(world: &World) {
    let tried = per_minute(1)
        .observe(true)
        .on("k")
        .and(Semaphore::new(1).observe(true), "k");
    let guard = tried.and(per_minute(3), "k").and(Semaphore::new(3), "k");
    let _held = Vec::from_iter((0..3).map(|_| world.admitted(&guard)));
    world.denied(&guard, Reason::RateLimited);

    let tried = per_minute(1).observe(true).on("steered");
    world.suspend(Suspension::key("steered"));
    world.set_override(Override::parse("steered", "0/min").unwrap());
    assert_eq!(would_refuse(&world.admitted(&tried)), None);
}

fn an_observed_rule_causes_no_store_error_and_no_lost_lease(world: &World) {
    let tried = Semaphore::new(1).observe(true).ttl(secs(3));
    world.link().hangs_side_steps = true;
    let guard = lock("l").and(tried.clone(), "k");
    let call = world.start(world.acquiring(&guard));
    world.clock.advance(secs(1) / 2);
    let permit = call.admitted();
    world.advance(100);
    assert!(!permit.is_lost() && permit.would_refuse().is_none());
    let finish = world.start(permit.succeed());
    world.advance(1);
    assert!(finish.value().is_recorded());

    world.link().is_refused = true;
    assert!(world.admitted(&tried.on("k")).is_degraded());
}

fn a_repeated_request_is_observed_once(world: &World) {
    let guard = per_minute(1).observe(true).on("k");
    let is_refused = |id| {
        let admission = world.wait(world.call(&guard).detach(Some(id))).unwrap();
        admission.permit().unwrap().would_refuse().is_some()
    };
    let refusals = ["a", "b", "c", "a", "b"].map(is_refused);
    assert_eq!(refusals, [false, true, true, false, true]);
    assert_eq!(observed(world)[0].would_refuse, 2);
}

on_every_store!(
    an_observed_rate_counts_what_it_would_admit_and_tells_what_it_would_refuse,
    an_observed_slot_is_renewed_freed_by_a_pause_and_taken_again_by_the_resume,
    an_observed_rule_causes_no_store_error_and_no_lost_lease,
    @in_process_only
    a_lone_observed_slot_is_renewed_although_the_permit_has_no_lease,
    observed_rules_count_all_or_nothing_and_only_calls_that_run,
    an_observed_rule_neither_merges_with_an_enforced_one_nor_heeds_a_control,
    @detached_only
    a_repeated_request_is_observed_once,
);
