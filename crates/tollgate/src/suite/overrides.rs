//! Ceilings and floors on callers' limits.

use super::*;

fn limit(key: &str, text: &str) -> Override {
    Override::parse(key, text).unwrap()
}

fn limits(windows: &[Window]) -> Vec<(Every, u64, u64)> {
    let show = |window: &Window| (window.every(), window.limit(), window.remaining());
    windows.iter().map(show).collect()
}

fn a_ceiling_bounds_every_callers_slots_and_evicts_nobody(world: &World) {
    let (roomy, tight) = (Semaphore::new(9).on("k"), Semaphore::new(1).on("k"));
    let mut held = Vec::from_iter((0..3).map(|_| world.admitted(&roomy)));
    world.process().set_override(limit("k", "2").why("slow"));
    world.advance(100);
    assert!(!held.iter().any(AnyPermit::is_lost));

    held.truncate(2);
    let objection = world.denied(&roomy, Reason::SemaphoreFull);
    assert_eq!(objection.control().unwrap().why.as_deref(), Some("slow"));
    held.truncate(1);
    assert!(
        world
            .denied(&tight, Reason::SemaphoreFull)
            .control()
            .is_none()
    );
    world.succeed(&roomy);
}

fn a_floor_raises_every_callers_limit_but_zero(world: &World) {
    world.set_override(limit("k", "3").raise(true));
    world.set_override(limit("k", "3/min,1/day").raise(true));
    let slots = Semaphore::new(1).on("k");
    let _held = Vec::from_iter((0..3).map(|_| world.admitted(&slots)));
    assert!(
        world
            .denied(&slots, Reason::SemaphoreFull)
            .control()
            .is_none()
    );
    world.succeed(&Semaphore::new(4).on("k"));

    world.denied(&per_minute(0).on("k"), Reason::RateLimited);
    let permit = world.admitted(&per_minute(1).cost(2).on("k"));
    assert_eq!(limits(&permit.windows()), [(Every::Minute, 3, 1)]);
    assert_eq!(world.passes(&per_minute(5).on("k"), 9), 3);
}

fn a_rates_ceiling_keeps_usage_and_shows_the_limit_in_force(world: &World) {
    let guard = per_minute(10).and(100, Every::Hour).on("k");
    assert_eq!(world.passes(&guard, 3), 3);
    world.set_override(limit("k", "4/60s,500/hour").lasting(secs(30)));
    let expected = [(Every::Minute, 4, 0), (Every::Hour, 100, 96)];
    assert_eq!(limits(&world.admitted(&guard).windows()), expected);

    let objection = world.denied(&guard, Reason::RateLimited);
    assert_eq!(limits(objection.windows()), expected);
    assert_eq!(objection.retry_after(), Some(secs(30)));
    world.advance(30);
    assert_eq!(world.passes(&guard, 99), 6);
}

fn a_ceiling_applies_to_windows_of_its_length_under_any_algorithm(world: &World) {
    let hourly = RateLimit::new(100, secs(3_600));
    let paced = hourly.clone().algorithm(Algorithm::Paced).burst(50);
    world.set_override(limit("k", "2/hour"));
    for rate in [hourly.clone(), hourly.algorithm(Algorithm::Sliding), paced] {
        let guard = rate.on("k");
        assert_eq!(world.admitted(&guard).windows().len(), 1);
        assert_eq!(world.passes(&guard, 99), 1);
    }
}

fn a_ceiling_adds_a_fixed_window_in_utc_where_the_caller_has_none(world: &World) {
    let guard = per_minute(100).zone("Asia/Tokyo").cost(2).on("k");
    world.set_override(limit("k", "5/month"));
    assert_eq!(world.passes(&guard, 99), 2);
    let objection = world.denied(&guard, Reason::RateLimited);
    let window = objection.window().unwrap();
    assert_eq!(
        (window.every(), window.algorithm()),
        (Every::Month, Algorithm::Fixed)
    );
    assert_eq!(
        objection.retry_after(),
        Some(secs(16 * DAY + 9 * 3_600 + 1_800))
    );
    assert!(objection.control().is_some());

    let own_limit = world.denied(&per_minute(4).on("k"), Reason::RateLimited);
    assert!(own_limit.control().is_none());
    world.wait(world.gate.cool_down("k", secs(9))).unwrap();
    let cooling = world.denied(&per_minute(99).on("k"), Reason::RateLimited);
    assert!(cooling.control().is_none());
}

fn an_override_replaces_the_keys_last_one_of_its_kind(world: &World) {
    world.set_override(limit("k", "1"));
    world.set_override(limit("k", "1/hour"));
    world.set_override(limit("k", "5/min"));
    assert_eq!(world.passes(&per_minute(9).on("k"), 99), 5);
    let slots = Semaphore::new(9).on("k");
    let _held = world.admitted(&slots);
    world.denied(&slots, Reason::SemaphoreFull);

    world.clear_override("k");
    world.succeed(&slots.and(per_minute(9), "k"));
    assert!(!world.wait(world.gate.clear_override("k")).unwrap());
}

fn a_cost_that_only_a_ceiling_puts_out_of_reach_is_refused_and_takes_no_place(world: &World) {
    world.set_override(limit("k", "2"));
    world.set_override(limit("k", "2/min"));
    let ordered = OrderedLock::new().on("line");
    let [ticket] = world.issue(&ordered);
    let (rate, slots) = (per_minute(9).cost(3), Semaphore::new(9).weight(3));

    let objection = world.denied(
        (&ordered.and(rate.clone(), "k"), &ticket),
        Reason::RateLimited,
    );
    assert_eq!(limits(objection.windows()), [(Every::Minute, 2, 2)]);
    assert_eq!(objection.retry_after(), None);
    world.denied(
        (&ordered.and(slots.clone(), "k"), &ticket),
        Reason::SemaphoreFull,
    );
    world.succeed((&ordered, &ticket));
    let never = slots
        .clone()
        .on("k")
        .and(Semaphore::new(1).weight(2), "own");
    assert_eq!(world.denied(&never, Reason::CostOverLimit).key(), "own");

    let waiters = [rate.on("k"), lock("a").and(slots, "k")].map(|guard| world.queue(&guard));
    assert!(world.status("").iter().all(|key| key.waiter_count == 0));
    world.succeed(
        &lock("a")
            .and(per_minute(9), "k")
            .and(Semaphore::new(9), "k"),
    );
    world.process().clear_override("k");
    world.advance(2);
    drop(waiters.map(Started::admitted));
}

fn a_waiter_is_judged_by_the_limit_in_force_whether_lower_or_higher(world: &World) {
    let (guard, operator) = (Semaphore::new(2).on("k"), world.process());
    let (first, _second) = (world.admitted(&guard), world.admitted(&guard));
    let mut waiter = world.queue(&guard);
    operator.set_override(limit("k", "1"));
    world.wait(first.succeed());
    world.advance(3);
    assert!(!waiter.is_ready());

    operator.clear_override("k");
    world.advance(1);
    let _third = waiter.admitted();
    let waiter = world.queue(&guard);
    operator.set_override(limit("k", "3").raise(true));
    world.advance(1);
    drop(waiter.admitted());
}

fn a_waiter_goes_when_its_ceiling_expires(world: &World) {
    let guard = Semaphore::new(2).on("k");
    world.set_override(limit("k", "1").lasting(secs(5)));
    world.set_override(limit("other", "1"));
    let _held = world.admitted(&guard);
    let waiter = world.queue(&guard);
    world.advance(5);
    drop(waiter.admitted());
}

fn a_paused_run_keeps_its_own_limit_and_resumes_under_the_one_in_force(world: &World) {
    let guard = Semaphore::new(2).on("k");
    world.set_override(limit("k", "1"));
    let paused = world.wait(world.admitted(&guard).pause(secs(60))).unwrap();
    let paused: Paused = paused.to_string().parse().unwrap();
    let _held = world.admitted(&guard);
    world.denied(world.gate.resume(&paused), Reason::SemaphoreFull);
    world.clear_override("k");
    world.succeed(world.gate.resume(&paused));
}

fn settling_corrects_the_windows_that_were_charged(world: &World) {
    let guard = per_minute(100).cost(5).on("k");
    let before = world.admitted(&guard);
    world.set_override(limit("k", "50/hour"));
    let during = world.admitted(&guard);
    world.wait(before.settle("k", 0)).unwrap();
    world.clear_override("k");
    world.wait(during.settle("k", 7)).unwrap();

    let usage = world.status("k").remove(0).rate_limit.unwrap();
    let remaining = Vec::from_iter(usage.windows.iter().map(|window| window.remaining));
    assert_eq!(remaining, [93, 43]);
}

on_every_store!(
    a_rates_ceiling_keeps_usage_and_shows_the_limit_in_force,
    a_paused_run_keeps_its_own_limit_and_resumes_under_the_one_in_force,
    settling_corrects_the_windows_that_were_charged,
    @in_process_only
    a_ceiling_bounds_every_callers_slots_and_evicts_nobody,
    a_floor_raises_every_callers_limit_but_zero,
    a_ceiling_applies_to_windows_of_its_length_under_any_algorithm,
    a_ceiling_adds_a_fixed_window_in_utc_where_the_caller_has_none,
    an_override_replaces_the_keys_last_one_of_its_kind,
    a_cost_that_only_a_ceiling_puts_out_of_reach_is_refused_and_takes_no_place,
    a_waiter_is_judged_by_the_limit_in_force_whether_lower_or_higher,
    a_waiter_goes_when_its_ceiling_expires,
);
