//! Each algorithm's promise, and seeded properties of all three.

use fastrand::Rng;

use super::*;

fn retry_after(world: &World, guard: &Guard) -> Duration {
    let objection = world.denied(guard, Reason::RateLimited);
    objection.retry_after().unwrap()
}

fn fixed_lets_twice_the_limit_pass_around_a_boundary(world: &World) {
    let guard = per_minute(5).on("k");
    world.advance(59);
    assert_eq!(world.passes(&guard, 20), 5);
    world.advance(1);
    assert_eq!(world.passes(&guard, 20), 5);
}

fn sliding_does_not_refill_at_a_boundary(world: &World) {
    let guard = per_minute(5).algorithm(Algorithm::Sliding).on("k");
    world.advance(30);
    assert_eq!(world.passes(&guard, 2), 2);
    world.advance(29);
    assert_eq!(world.passes(&guard, 20), 3);
    world.advance(1);
    assert_eq!(retry_after(world, &guard), secs(30));
    world.advance(30);
    assert_eq!(world.passes(&guard, 20), 2);
}

fn paced_spaces_calls_evenly_after_its_burst(world: &World) {
    let paced = per_minute(6).algorithm(Algorithm::Paced);
    assert_eq!(world.passes(&paced.clone().on("single"), 9), 1);
    let guard = paced.burst(3).on("k");
    assert_eq!(world.passes(&guard, 9), 3);
    for _ in 0..3 {
        assert_eq!(retry_after(world, &guard), secs(10));
        world.advance(10);
        assert_eq!(world.passes(&guard, 9), 1);
    }
    world.advance(600);
    assert_eq!(world.passes(&guard, 9), 3);
}

fn a_paced_cost_above_the_burst_passes_on_a_full_bucket_and_is_paid_off(world: &World) {
    let paced = per_minute(60).algorithm(Algorithm::Paced).burst(5);
    let (light, heavy) = (paced.clone().on("k"), paced.cost(20).on("k"));
    world.succeed(&light);
    assert_eq!(retry_after(world, &heavy), secs(1));
    world.advance(1);
    let windows = world.admitted(&heavy).windows();
    assert_eq!(windows[0].remaining(), 0);
    assert_eq!(windows[0].reset_after(), secs(20));
    assert_eq!(retry_after(world, &light), secs(16));
}

fn a_pace_that_does_not_divide_a_tick_does_not_drift(world: &World) {
    let limit = RateLimit::new(3, Every::Second).algorithm(Algorithm::Paced);
    let guard = limit.burst(2).on("k");
    let start = world.clock.now();
    assert_eq!(world.passes(&guard, 9), 2);
    for _ in 0..30 {
        world.clock.advance(retry_after(world, &guard));
        world.succeed(&guard);
    }
    assert_eq!(world.clock.now(), start + secs(10));
}

/// A number from `least`, of any order of magnitude up to `digits` digits.
fn of_any_size(rng: &mut Rng, least: u64, digits: u32) -> u64 {
    let scale = 10u64.pow(rng.u32(0..digits));
    least + rng.u64(0..10 * scale)
}

fn a_retry_at_the_quoted_time_passes_and_one_a_tick_earlier_does_not(world: &World) {
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced] {
        let mut refusals = 0;
        for seed in 0..12 {
            let mut rng = Rng::with_seed(seed);
            let span = of_any_size(&mut rng, 1_000, 11);
            let limit = of_any_size(&mut rng, 1, 14);
            let mut rate = RateLimit::new(limit, Duration::from_micros(span))
                .and(2 * limit, Duration::from_micros(3 * span + 1))
                .algorithm(algorithm);
            if algorithm == Algorithm::Paced {
                rate = rate.burst(rng.u64(1..=limit));
            }
            for _ in 0..12 {
                let guard = rate
                    .clone()
                    .cost(rng.u64(1..=limit))
                    .on(&format!("k{seed}"));
                world
                    .clock
                    .jump(Duration::from_micros(rng.u64(0..span / 4)));
                if let Err(error) = world.acquire(&guard) {
                    let wait = error.objection().unwrap().retry_after().unwrap();
                    world.clock.jump(wait - TICK);
                    assert_eq!(retry_after(world, &guard), TICK, "{algorithm} {seed}");
                    world.clock.jump(TICK);
                    assert!(world.acquire(&guard).is_ok(), "{algorithm} {seed}");
                    refusals += 1;
                }
            }
        }
        assert!(refusals > 30, "{algorithm} refused {refusals} times");
    }
}

fn no_span_of_a_sliding_window_holds_more_than_its_limit(world: &World) {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let span = Duration::from_micros(of_any_size(&mut rng, 6_400, 8));
        let limit = rng.u64(20..200);
        let rate = RateLimit::new(limit, span).algorithm(Algorithm::Sliding);
        let mut charges = Vec::new();
        for _ in 0..250 {
            let step = span.as_micros() as u64 / rng.u64(8..200);
            world.clock.jump(Duration::from_micros(rng.u64(0..step)));
            let (now, cost) = (world.clock.now(), rng.u64(1..limit / 8));
            let used_within = |length: Duration| -> u64 {
                let recent = charges.iter().filter(|(at, _)| *at + length > now);
                recent.map(|(_, cost)| cost).sum()
            };
            let guard = rate.clone().cost(cost).on(&format!("k{seed}"));
            if world.acquire(&guard).is_ok() {
                assert!(used_within(span) + cost <= limit, "seed {seed}");
                charges.push((now, cost));
            } else {
                assert!(used_within(span + span / 64) + cost > limit, "seed {seed}");
            }
        }
        assert!((20..240).contains(&charges.len()), "seed {seed} was dull");
    }
}

on_every_store!(
    fixed_lets_twice_the_limit_pass_around_a_boundary,
    sliding_does_not_refill_at_a_boundary,
    paced_spaces_calls_evenly_after_its_burst,
    a_paced_cost_above_the_burst_passes_on_a_full_bucket_and_is_paid_off,
    a_pace_that_does_not_divide_a_tick_does_not_drift,
    a_retry_at_the_quoted_time_passes_and_one_a_tick_earlier_does_not,
    no_span_of_a_sliding_window_holds_more_than_its_limit,
);
