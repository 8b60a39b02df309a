//! Rates that a gate charges ahead. The suite's link makes even the memory store a remote one.

use super::*;

fn prefetching(limit: RateLimit, units: u64) -> Guard {
    limit.on("k").child().prefetch(units).build().unwrap()
}

fn hourly(limit: u64) -> RateLimit {
    RateLimit::new(limit, Every::Hour)
}

/// What the store has counted in each window.
fn charged(world: &World) -> Vec<u64> {
    let windows = world.status("k").remove(0).rate_limit.unwrap().windows;
    Vec::from_iter(windows.iter().map(|it| it.limit - it.remaining))
}

fn steps_of<T>(process: &Process, work: impl FnOnce() -> T) -> (T, usize) {
    let before = process.link().steps;
    (work(), process.link().steps - before)
}

fn one_step_serves_that_many_calls(world: &World) {
    let guard = prefetching(hourly(100), 10);
    assert_eq!(steps_of(world, || world.passes(&guard, 25)), (25, 3));
    assert_eq!(charged(world), [30]);
    assert_eq!(world.admitted(&guard).windows()[0].remaining(), 74);
}

fn several_rates_and_costs_share_one_step(world: &World) {
    let guard = |cost| prefetching(hourly(100).cost(cost), 10).and(per_minute(50).cost(cost), "l");
    let calls = || [3, 0, 7].map(|cost| world.succeed(&guard(cost)));
    assert_eq!(steps_of(world, calls).1, 1);
    // A cost above the prefetch is fetched whole.
    assert_eq!(steps_of(world, || world.succeed(&guard(25))).1, 1);
    assert_eq!(charged(world), [35]);
    world.denied(&guard(51), Reason::CostOverLimit);
}

fn gates_together_reach_the_limit_and_do_not_pass_it(world: &World) {
    let (guard, other) = (prefetching(hourly(25), 10), world.process());
    world.succeed(&guard);
    assert_eq!(other.passes(&guard, 99), 15);
    assert_eq!(world.passes(&guard, 99), 9);
    world.advance(2);
    assert_eq!(world.passes(&guard, 99) + other.passes(&guard, 99), 0);
}

fn a_key_that_many_guards_and_inputs_share_has_one_prefetch_unused(world: &World) {
    let of_user = |user: u32| prefetching(hourly(30), 10).and(hourly(20), &format!("user{user}"));
    all_are_admitted_together(world, (0..4).map(of_user));
    for user in 4..30 {
        assert!(charged(world)[0] <= u64::from(user) + 10);
        world.succeed(&of_user(user));
    }
    world.denied(&of_user(30), Reason::RateLimited);
}

fn units_that_a_roomier_guard_fetched_do_not_lift_a_tighter_ones_limit(world: &World) {
    let tight = Guard::builder("tight").with_rate_limit(hourly(3), |()| "k");
    let tight = tight.prefetch(2).build().unwrap();
    world.succeed(&tight);
    assert_eq!(world.passes(&prefetching(hourly(100), 10), 2), 2);
    world.denied(&tight, Reason::RateLimited);
}

fn a_prefetch_above_the_limit_takes_the_window(world: &World) {
    assert_eq!(world.passes(&prefetching(hourly(5), 1_000), 99), 5);
}

fn a_slow_caller_never_has_more_than_its_prefetch_unused(world: &World) {
    let guard = prefetching(hourly(40).and(20, Every::Second), 10);
    for calls in 1..=40 {
        world.succeed(&guard);
        assert_eq!(charged(world)[1], (calls + 9).min(40));
        world.advance(2);
    }
    world.denied(&guard, Reason::RateLimited);
}

fn units_end_with_their_window(world: &World) {
    let guard = prefetching(per_minute(10), 10);
    world.clock.advance(secs(60) - 2 * TICK);
    world.succeed(&guard);
    world.clock.advance(2 * TICK);
    assert_eq!(world.process().passes(&guard, 99), 10);
    world.denied(&guard, Reason::RateLimited);
}

fn a_refusal_is_remembered_for_a_second_and_never_past_the_window(world: &World) {
    let guard = prefetching(per_minute(1), 10);
    world.succeed(&guard);
    let refuse = || world.denied(&guard, Reason::RateLimited).retry_after();
    assert_eq!(steps_of(world, refuse), (Some(secs(60)), 1));
    world.clock.advance(secs(1) / 2);
    assert_eq!(steps_of(world, refuse), (Some(secs(119) / 2), 0));
    world.clock.advance(secs(1) / 2);
    assert_eq!(steps_of(world, refuse), (Some(secs(59)), 1));

    world.clock.advance(secs(59) - TICK);
    refuse();
    world.clock.advance(TICK);
    world.succeed(&guard);
}

fn a_refused_cost_does_not_bar_a_smaller_one(world: &World) {
    let guard = |cost| prefetching(hourly(5).cost(cost), 2);
    world.succeed(&guard(3));
    world.denied(&guard(3), Reason::RateLimited);
    world.denied(&guard(6), Reason::CostOverLimit);
    assert_eq!(world.passes(&guard(1), 99), 2);
}

fn another_gates_controls_arrive_within_a_second(world: &World) {
    let (guard, operator) = (prefetching(hourly(100), 10), world.process());
    world.succeed(&guard);
    operator.suspend(Suspension::key("k"));
    world.advance(1);
    world.denied(&guard, Reason::Suspended);
    let refuse = || world.denied(&guard, Reason::Suspended).control().is_some();
    assert_eq!(steps_of(world, refuse), (true, 0));

    operator.unsuspend("k");
    operator.set_override(Override::parse("k", "4/min").unwrap());
    world.advance(2);
    // One step learns the controls, one fetches, and a top-up and the last call are refused.
    assert_eq!(steps_of(world, || world.passes(&guard, 99)), (4, 4));
    assert!(
        world
            .denied(&guard, Reason::RateLimited)
            .control()
            .is_some()
    );
}

fn its_own_cool_down_arrives_at_once(world: &World) {
    let guard = prefetching(hourly(10), 10);
    world.succeed(&guard);
    world.wait(world.gate.cool_down("k", secs(30))).unwrap();
    world.denied(&guard, Reason::RateLimited);
    world.wait(world.gate.clear_cool_down("k")).unwrap();
    assert_eq!(world.passes(&guard, 99), 9);
}

fn a_reset_takes_the_units_with_it(world: &World) {
    let (guard, operator) = (prefetching(hourly(10), 10), world.process());
    world.succeed(&guard);
    operator
        .wait(operator.gate.reset(RuleKind::RateLimit, "k"))
        .unwrap();
    world.advance(1);
    assert_eq!(world.passes(&guard, 99), 10);
}

fn a_call_that_may_wait_stands_in_line_once_the_units_are_gone(world: &World) {
    let guard = prefetching(per_minute(2), 10);
    world.queue(&guard).admitted();
    assert_eq!(steps_of(world, || world.queue(&guard).admitted()).1, 0);
    world.denied(&guard, Reason::RateLimited);
    let mut waiter = world.queue(&guard);
    assert!(!waiter.is_ready());
    world.advance(60);
    waiter.admitted();
}

fn calls_that_come_together_share_a_fetch(world: &World) {
    let guard = prefetching(hourly(100), 4);
    all_are_admitted_together(world, std::iter::repeat_n(guard, 6));
    // The fifth call fetches again, and the sixth does not wait twice.
    assert_eq!(charged(world), [9]);
}

fn all_are_admitted_together(world: &World, guards: impl Iterator<Item = Guard>) {
    world.link().reply_delay = secs(1) / 100;
    let start = |guard| world.start(world.acquiring(world.call(&guard)));
    let calls = Vec::from_iter(guards.map(start));
    world.advance(1);
    for call in calls {
        call.admitted();
    }
    world.link().reply_delay = Duration::ZERO;
}

fn a_call_whose_shared_units_were_taken_is_not_refused_for_those_that_it_fetched(world: &World) {
    let of_user = |user| prefetching(hourly(1_000), 10).and(hourly(5), &format!("user{user}"));
    world.succeed(&of_user(0));
    all_are_admitted_together(world, (1..40).map(of_user));
}

fn a_crowd_is_not_refused_for_the_last_units_that_its_gate_is_fetching(world: &World) {
    let guard = prefetching(hourly(30), 10);
    all_are_admitted_together(world, std::iter::repeat_n(guard.clone(), 30));
    world.denied(&guard, Reason::RateLimited);
}

fn a_fetch_that_is_resent_into_the_next_window_brings_it_nothing(world: &World) {
    let guard = prefetching(per_minute(10).and(100, Every::Hour), 5);
    world.clock.advance(secs(60) - TICK);
    world.link().drops_next_reply = true;
    world.link().reply_delay = secs(1) / 100;
    let call = world.start(world.acquiring(&guard));
    world.clock.advance(secs(1) / 10);
    world.link().reply_delay = Duration::ZERO;
    call.admitted();
    assert_eq!(world.passes(&guard, 99), 9);
}

fn an_outage_ends_the_units_within_a_second(world: &World) {
    let guard = prefetching(hourly(100), 10);
    world.succeed(&guard);
    world.link().is_refused = true;
    world.succeed(&guard);
    world.advance(1);
    assert!(matches!(world.acquire(&guard), Err(Error::Store(_))));
    world.link().is_refused = false;
    world.succeed(&guard);
    assert_eq!(charged(world), [12]);
}

fn a_cost_is_settled_in_the_store_and_a_check_takes_nothing(world: &World) {
    let guard = prefetching(hourly(100).cost(2), 10);
    world.succeed(&guard);
    world.wait(world.admitted(&guard).settle("k", 7)).unwrap();
    assert!(matches!(world.check(&guard), Verdict::Admitted(_)));
    assert_eq!(charged(world), [15]);
}

fn scopes_have_units_of_their_own(world: &World) {
    let guard = prefetching(hourly(3), 3);
    world.succeed(&guard);
    assert_eq!(world.scoped("a").passes(&guard, 99), 3);
    assert_eq!(world.passes(&guard, 99), 2);
}

fn a_named_limit_is_prefetched_for_as_long_as_it_is_fixed(world: &World) {
    let guard = Guard::builder("test")
        .with_named_rate_limit("k")
        .prefetch(5);
    let guard = guard.build().unwrap();
    let register = |limit| world.gate.register_rate_limit("k", limit).unwrap();
    register(hourly(100));
    assert_eq!(steps_of(world, || world.passes(&guard, 3)), (3, 1));
    register(hourly(100).algorithm(Algorithm::Sliding));
    assert_eq!(steps_of(world, || world.passes(&guard, 3)), (3, 3));
}

fn a_request_id_always_asks_the_store(world: &World) {
    let guard = prefetching(hourly(100), 10);
    for _ in 0..2 {
        assert!(world.wait(world.call(&guard).detach(Some("id"))).is_ok());
    }
    assert_eq!(charged(world), [1]);
    assert!(world.wait(world.call(&guard).detach(None)).is_ok());
    assert_eq!(charged(world), [11]);
}

on_every_store! {
    a_prefetch_above_the_limit_takes_the_window,
    @in_process_only
    one_step_serves_that_many_calls,
    several_rates_and_costs_share_one_step,
    gates_together_reach_the_limit_and_do_not_pass_it,
    a_slow_caller_never_has_more_than_its_prefetch_unused,
    a_key_that_many_guards_and_inputs_share_has_one_prefetch_unused,
    units_that_a_roomier_guard_fetched_do_not_lift_a_tighter_ones_limit,
    units_end_with_their_window,
    a_refusal_is_remembered_for_a_second_and_never_past_the_window,
    a_refused_cost_does_not_bar_a_smaller_one,
    another_gates_controls_arrive_within_a_second,
    its_own_cool_down_arrives_at_once,
    a_reset_takes_the_units_with_it,
    a_call_that_may_wait_stands_in_line_once_the_units_are_gone,
    calls_that_come_together_share_a_fetch,
    a_call_whose_shared_units_were_taken_is_not_refused_for_those_that_it_fetched,
    a_crowd_is_not_refused_for_the_last_units_that_its_gate_is_fetching,
    a_fetch_that_is_resent_into_the_next_window_brings_it_nothing,
    an_outage_ends_the_units_within_a_second,
    a_cost_is_settled_in_the_store_and_a_check_takes_nothing,
    scopes_have_units_of_their_own,
    a_named_limit_is_prefetched_for_as_long_as_it_is_fixed,
    a_request_id_always_asks_the_store,
}

#[test]
fn only_fixed_rates_can_be_prefetched() {
    let problem = |guard: Guard, units| guard.child().prefetch(units).build().unwrap_err();
    let sliding = hourly(1).algorithm(Algorithm::Sliding).on("k");
    for (error, cause) in [
        (problem(lock("k"), 1), "its lock rules out prefetch"),
        (problem(sliding, 1), "its sliding rate limit rules out"),
        (problem(hourly(1).on("k"), u64::MAX), "at most 10^15"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    let child = || {
        prefetching(hourly(1), 5)
            .child()
            .with_lock(Lock::new(), |()| "k")
    };
    assert!(child().build().is_err());
    assert_eq!(child().prefetch(0).build().unwrap().prefetch(), 0);
}

#[test]
fn a_gate_in_memory_charges_each_call_alone() {
    let clock = ManualClock::new(instant(world::START));
    let (gate, guard) = (Gate::memory_with_clock(&clock), prefetching(hourly(9), 5));
    assert!(pollster::block_on(gate.call(&guard, &()).acquire()).is_ok());
    let status = pollster::block_on(gate.status("k")).unwrap();
    assert_eq!(
        status.keys[0].rate_limit.as_ref().unwrap().windows[0].remaining,
        8
    );
}
