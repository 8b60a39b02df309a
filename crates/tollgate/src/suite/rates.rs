use super::*;

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced];

/// A window that lets its whole limit pass at once under any algorithm.
fn all_at_once(limit: u64, algorithm: Algorithm) -> RateLimit {
    let burst = if algorithm == Algorithm::Paced {
        limit
    } else {
        1
    };
    per_minute(limit).algorithm(algorithm).burst(burst)
}

fn remaining(world: &World, limit: &RateLimit, key: &str) -> u64 {
    match world.check(&limit.clone().cost(0).on(key)) {
        Verdict::Admitted(windows) => windows[0].remaining(),
        Verdict::Refused(objection) => objection.windows()[0].remaining(),
        verdict => panic!("{verdict:?}"),
    }
}

fn a_cost_must_fit_in_every_window(world: &World) {
    let guard = RateLimit::new(3, Every::Second)
        .and(5, Every::Minute)
        .on("k");
    assert_eq!(world.passes(&guard, 9), 3);
    let objection = world.denied(&guard, Reason::RateLimited);
    assert_eq!(objection.window().unwrap().every(), Every::Second);
    world.advance(1);
    assert_eq!(world.passes(&guard, 9), 2);
    let objection = world.denied(&guard, Reason::RateLimited);
    assert_eq!(objection.window().unwrap().every(), Every::Minute);
    assert_eq!(objection.retry_after(), Some(secs(59)));
}

fn each_of_more_guards_than_a_gate_keeps_has_its_own_limit(world: &World) {
    let guards = Vec::from_iter((1..=40).map(|limit| per_minute(limit).on(&format!("k{limit}"))));
    for (guard, limit) in guards.iter().zip(1..) {
        for used in 1..=2.min(limit) {
            assert_eq!(world.admitted(guard).windows()[0].remaining(), limit - used);
        }
    }
}

fn permits_and_refusals_show_limit_remainder_and_reset(world: &World) {
    world.advance(20);
    let guard = lock("k").and(per_minute(5).and(50, Every::Hour).cost(2), "k");
    let shown = |windows: &[Window]| -> Vec<_> {
        let show = |window: &Window| (window.limit(), window.remaining(), window.reset_after());
        windows.iter().map(show).collect()
    };
    let expected = [(5, 3, secs(40)), (50, 48, secs(29 * 60 + 40))];
    let permit = world.admitted(&guard);
    assert_eq!(shown(&permit.windows()), expected);
    assert_eq!(
        shown(world.denied(&guard, Reason::LockHeld).windows()),
        expected
    );
}

fn retry_after_covers_every_rate_of_the_guard(world: &World) {
    let guard = per_minute(1)
        .on("a")
        .and(RateLimit::new(1, Every::Hour), "b");
    world.succeed(&guard);
    let objection = world.denied(&guard, Reason::RateLimited);
    assert_eq!(objection.key(), "a");
    assert_eq!(objection.retry_after(), Some(secs(30 * 60)));

    world.clock.advance(secs(30 * 60) - TICK);
    let objection = world.denied(&guard, Reason::RateLimited);
    assert_eq!(objection.retry_after(), Some(TICK));
    world.clock.advance(TICK);
    world.succeed(&guard);
}

fn fixed_windows_follow_the_calendar_of_their_zone(world: &World) {
    for (every, zone, resets_at) in [
        (Every::Day, "UTC", "2026-05-16T00:00:00Z"),
        (Every::Day, "Asia/Tokyo", "2026-05-15T15:00:00Z"),
        (Every::Hour, "Asia/Kathmandu", "2026-05-15T15:15:00Z"),
        (Every::Week, "UTC", "2026-05-18T00:00:00Z"),
        (Every::Month, "Europe/Paris", "2026-05-31T22:00:00Z"),
        (Every::Year, "UTC", "2027-01-01T00:00:00Z"),
        (secs(7 * DAY).into(), "UTC", "2026-05-21T00:00:00Z"),
    ] {
        let guard = RateLimit::new(1, every)
            .zone(zone)
            .on(&format!("{every} {zone}"));
        world.succeed(&guard);
        let wait = world.denied(&guard, Reason::RateLimited).retry_after();
        assert_eq!(world.clock.now() + wait.unwrap(), instant(resets_at));
    }
    world.clock.set(instant("2026-05-31T22:00:00Z"));
    world.succeed(
        &RateLimit::new(1, Every::Month)
            .zone("Europe/Paris")
            .on("month Europe/Paris"),
    );
}

fn usage_belongs_to_key_period_and_algorithm(world: &World) {
    world.succeed(&per_minute(1).on("k"));
    world.succeed(&per_minute(1).on("other"));
    world.succeed(&RateLimit::new(1, Every::Hour).on("k"));
    world.succeed(&per_minute(1).algorithm(Algorithm::Sliding).on("k"));
    let again = RateLimit::new(9, Every::Second).and(1, Every::Minute);
    world.denied(&again.on("k"), Reason::RateLimited);
}

fn changing_a_rate_keeps_what_is_used(world: &World) {
    for algorithm in ALGORITHMS {
        assert_eq!(world.passes(&all_at_once(5, algorithm).on("k"), 9), 5);
        assert_eq!(world.passes(&all_at_once(7, algorithm).on("k"), 9), 2);
        assert_eq!(world.passes(&all_at_once(5, algorithm).on("k"), 9), 0);
    }
}

fn a_named_limit_is_shared_and_looked_up_at_each_call(world: &World) {
    let naming = |limit: NamedRateLimit| {
        let builder = Guard::builder("test").with_named_rate_limit(limit);
        builder.build().unwrap()
    };
    let cheap = naming("api".into());
    let dear = naming(NamedRateLimit::new("api").cost(3));
    let unknown = world.acquire(&cheap);
    assert!(matches!(unknown, Err(Error::Invalid(error)) if error.to_string().contains("\"api\"")));

    world
        .gate
        .register_rate_limit("api", per_minute(5))
        .unwrap();
    world.succeed(&dear);
    assert_eq!(world.passes(&cheap, 9), 2);
    world
        .gate
        .register_rate_limit("api", per_minute(6))
        .unwrap();
    assert_eq!(world.passes(&cheap, 9), 1);
    world.denied(&per_minute(6).on("api"), Reason::RateLimited);
}

fn settling_counts_once(world: &World) {
    for algorithm in ALGORITHMS {
        let limit = all_at_once(100, algorithm);
        let guard = limit.clone().cost(60).on("k");
        let racers: Vec<_> = (0..5)
            .map(|_| Started::begin(world, world.acquiring(&guard)))
            .collect();
        let winners: Vec<_> = racers.into_iter().flat_map(Started::value).collect();
        let [Admission::Admitted(winner)] = &winners[..] else {
            panic!("{winners:?}");
        };
        let racing = Started::begin(world, winner.settle("k", 20));
        world.wait(winner.settle("k", 20)).unwrap();
        racing.value().unwrap();
        world.wait(winner.settle("k", 0)).unwrap();
        assert_eq!(remaining(world, &limit, "k"), 80, "{algorithm}");
        assert!(matches!(
            world.wait(winner.settle("other", 1)),
            Err(Error::Invalid(_))
        ));
    }
}

fn settling_may_overdraw(world: &World) {
    for algorithm in ALGORITHMS {
        let limit = all_at_once(100, algorithm);
        let permit = world.admitted(&limit.clone().cost(0).on("k"));
        world.wait(permit.settle("k", 150)).unwrap();
        assert_eq!(remaining(world, &limit, "k"), 0);
        world.denied(&limit.cost(0).on("k"), Reason::RateLimited);
        assert_eq!(world.passes(&all_at_once(152, algorithm).on("k"), 9), 2);
    }
}

fn settling_leaves_a_window_that_has_ended(world: &World) {
    for algorithm in ALGORITHMS {
        for actual in [0, 90] {
            let key = format!("{algorithm}{actual}");
            let limit = all_at_once(100, algorithm);
            let permit = world.admitted(&limit.clone().cost(60).on(&key));
            world.advance(60);
            world.succeed(&limit.clone().cost(30).on(&key));
            world.wait(permit.settle(&key, actual)).unwrap();
            assert_eq!(remaining(world, &limit, &key), 70, "{key}");
        }
    }
    let permit = world.admitted(&per_minute(100).and(100, Every::Day).cost(60).on("k"));
    world.advance(60);
    world.wait(permit.settle("k", 10)).unwrap();
    assert_eq!(remaining(world, &RateLimit::new(100, Every::Day), "k"), 90);
}

fn a_cool_down_refuses_everyone_and_is_never_shortened(world: &World) {
    let other = world.process();
    world.wait(world.gate.cool_down("k", secs(30))).unwrap();
    world.wait(world.gate.cool_down("k", secs(5))).unwrap();
    for algorithm in ALGORITHMS {
        let guard = all_at_once(9, algorithm).on("k");
        let objection = other.denied(&guard, Reason::RateLimited);
        assert_eq!(objection.retry_after(), Some(secs(30)));
    }
    other.succeed(&per_minute(1).on("other"));
    world.advance(30);
    assert_eq!(other.passes(&per_minute(9).on("k"), 20), 9);
}

fn a_clock_that_steps_back_an_hour_does_not_jam_a_rate(world: &World) {
    let guards = ALGORITHMS.map(|algorithm| per_minute(1).algorithm(algorithm).on("k"));
    guards.iter().for_each(|guard| world.succeed(guard));
    world.clock.set(world.clock.now() - TICK);
    for guard in &guards {
        world.denied(guard, Reason::RateLimited);
    }
    world.clock.set(world.clock.now() - secs(3_600));
    let _ = world.check(&guards[0]);
    world.advance(60);
    guards.iter().for_each(|guard| world.succeed(guard));
}

fn the_largest_counts_and_periods_are_exact(world: &World) {
    let (most, decade) = (1_000_000_000_000_000, secs(3_653 * DAY));
    for algorithm in ALGORITHMS {
        let burst = if algorithm == Algorithm::Paced {
            most
        } else {
            1
        };
        let limit = RateLimit::new(most, decade)
            .algorithm(algorithm)
            .burst(burst);
        world.succeed(&limit.clone().cost(most - 2).on("k"));
        let free = limit.clone().cost(0).on("k");
        let unsettled: Vec<_> = (0..12).map(|_| world.admitted(&free)).collect();
        assert_eq!(world.passes(&limit.clone().on("k"), 9), 2);
        for permit in unsettled {
            world.wait(permit.settle("k", most)).unwrap();
        }
        let slowest = RateLimit::new(1, decade).algorithm(algorithm).on("k");
        let wait = world.denied(&slowest, Reason::RateLimited).retry_after();
        assert!(wait.unwrap() > secs(DAY));
    }
}

fn a_settle_after_its_bucket_leaves_the_next_on_the_calendar(world: &World) {
    let guard = RateLimit::new(9, Every::Day).zone("Asia/Tokyo").on("k");
    // The plain memory gate admits the second call by its short cut.
    let processes = [world, &world.through(Gate::memory_with_clock(&world.clock))];
    let admit = |process: &Process| process.admitted(&guard);
    let permits = processes.map(|process| [admit(process), admit(process)]);

    // Midnight in Tokyo.
    world.advance(30 * 60);
    for (process, [_, second]) in processes.into_iter().zip(permits) {
        world.wait(second.settle("k", 5)).unwrap();
        let window = &admit(process).windows()[0];
        assert_eq!((window.remaining(), window.reset_after()), (8, secs(DAY)));
    }
}

fn the_rules_on_one_key_share_sixteen_windows(world: &World) {
    let with_window =
        |guard: Guard, minutes: u64| guard.and(RateLimit::new(1, secs(60 * minutes)), "k");
    let full = (2..=16).fold(per_minute(1).on("k"), with_window);
    assert_eq!(world.admitted(&full).windows().len(), 16);
    let too_many = world.acquire(&with_window(full, 17));
    assert!(matches!(too_many, Err(Error::Invalid(error)) if error.to_string().contains("16")));
}

on_every_store!(
    a_cost_must_fit_in_every_window,
    each_of_more_guards_than_a_gate_keeps_has_its_own_limit,
    permits_and_refusals_show_limit_remainder_and_reset,
    retry_after_covers_every_rate_of_the_guard,
    fixed_windows_follow_the_calendar_of_their_zone,
    usage_belongs_to_key_period_and_algorithm,
    changing_a_rate_keeps_what_is_used,
    a_named_limit_is_shared_and_looked_up_at_each_call,
    settling_counts_once,
    settling_may_overdraw,
    settling_leaves_a_window_that_has_ended,
    a_cool_down_refuses_everyone_and_is_never_shortened,
    a_clock_that_steps_back_an_hour_does_not_jam_a_rate,
    the_largest_counts_and_periods_are_exact,
    a_settle_after_its_bucket_leaves_the_next_on_the_calendar,
    the_rules_on_one_key_share_sixteen_windows,
);
