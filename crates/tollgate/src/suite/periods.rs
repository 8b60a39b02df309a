use super::*;

fn a_bucket_has_one_success(world: &World) {
    let (guard, other) = (daily().on("k"), world.process());
    let permit = world.admitted(&guard);
    assert_eq!(permit.bucket(), Some("2026-05-15"));
    assert!(
        other
            .denied(&guard, Reason::PeriodRunning)
            .holder()
            .is_some()
    );
    world.wait(permit.succeed());
    let objection = other.denied(&guard, Reason::PeriodDone);
    assert_eq!(objection.bucket(), Some("2026-05-15"));

    other.succeed(&daily().on("another"));
    world.clock.set(instant("2026-05-16T00:00:00Z") - TICK);
    world.denied(&guard, Reason::PeriodDone);
    world.clock.advance(TICK);
    assert_eq!(world.admitted(&guard).bucket(), Some("2026-05-16"));
}

fn failure_retry_and_a_crash_leave_the_bucket_open(world: &World) {
    let guard = daily().on("k");
    world.wait(world.admitted(&guard).fail());
    world.wait(world.admitted(&guard).retry());
    drop(world.admitted(&guard));

    world.settle();
    let doomed = world.process();
    let _claim = doomed.admitted(&guard);
    world.advance(200);
    doomed.kill();
    world.advance(59);
    world.denied(&guard, Reason::PeriodRunning);
    world.advance(1);
    world.succeed(&guard);
}

fn a_run_that_crosses_a_boundary_marks_the_bucket_of_its_admission(world: &World) {
    let guard = Period::new(Every::Minute).on("k");
    let permit = world.admitted(&guard);
    world.advance(90);
    world.wait(permit.succeed());
    assert_eq!(world.admitted(&guard).bucket(), Some("2026-05-15T14-31"));
}

fn a_zone_decides_the_bucket(world: &World) {
    let guard = Period::new(Every::Hour).zone("Europe/Paris").on("k");
    world.clock.set(instant("2026-10-25T00:30:00Z"));
    for name in ["2026-10-25T02", "2026-10-25T02+0100", "2026-10-25T03"] {
        world.succeed(&guard);
        assert_eq!(
            world.denied(&guard, Reason::PeriodDone).bucket(),
            Some(name)
        );
        world.jump(3_600);
    }
}

fn at_chooses_the_bucket(world: &World) {
    let monthly = Period::new(Every::Month);
    let april = monthly.clone().at(instant("2026-04-30T12:00:00Z")).on("k");
    let running = world.admitted(&monthly.on("k"));
    let permit = world.admitted(&april);
    assert_eq!(running.bucket(), Some("2026-05"));
    assert_eq!(permit.bucket(), Some("2026-04"));
    world.wait(permit.succeed());
    world.denied(&april, Reason::PeriodDone);
}

fn a_marker_lives_from_its_writing_or_its_buckets_end_whichever_is_later(world: &World) {
    let hourly = Period::new(Every::Hour);
    let now = hourly.clone().at(world.clock.now());
    let last_year = hourly.at(instant("2025-01-01T00:00:00Z"));
    for (key, period, minutes) in [
        ("current", now.clone(), 30 + 120),
        ("retained", now.retain(secs(300)), 30 + 5),
        ("late", last_year, 120),
    ] {
        world.clock.set(instant(world::START));
        let guard = period.on(key);
        world.succeed(&guard);
        world
            .clock
            .jump(secs(60 * minutes) - Duration::from_millis(1));
        world.denied(&guard, Reason::PeriodDone);
        world.clock.jump(Duration::from_millis(1));
        drop(world.admitted(&guard));
    }
}

fn a_client_whose_clock_is_off_gets_the_same_verdicts(world: &World) {
    let period = Period::new(Every::Minute).on("k");
    let rate = RateLimit::new(1, Every::Month).on("k");
    world.succeed(&period);
    world.succeed(&rate);
    let wait = world.denied(&rate, Reason::RateLimited).retry_after();
    for wrong_time in ["2026-05-15T14:23:00Z", "2026-07-01T00:00:00Z"] {
        let skewed = || world.process_with_clock(&ManualClock::new(instant(wrong_time)));
        let objection = skewed().denied(&period, Reason::PeriodDone);
        assert_eq!(objection.bucket(), Some("2026-05-15T14-30"));
        assert_eq!(
            skewed().denied(&rate, Reason::RateLimited).retry_after(),
            wait
        );
    }
}

fn a_clock_that_steps_back_reopens_no_finished_period(world: &World) {
    let guard = Period::new(Every::Hour).on("k");
    world.succeed(&guard);
    world.jump(3_600);
    world.succeed(&guard);
    world.clock.set(world.clock.now() - secs(3_600));
    world.denied(&guard, Reason::PeriodDone);
}

on_every_store!(
    a_bucket_has_one_success,
    failure_retry_and_a_crash_leave_the_bucket_open,
    a_run_that_crosses_a_boundary_marks_the_bucket_of_its_admission,
    a_zone_decides_the_bucket,
    at_chooses_the_bucket,
    a_marker_lives_from_its_writing_or_its_buckets_end_whichever_is_later,
    a_client_whose_clock_is_off_gets_the_same_verdicts,
    a_clock_that_steps_back_reopens_no_finished_period,
);
