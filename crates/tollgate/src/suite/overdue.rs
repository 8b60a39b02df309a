//! Periods whose success is due.

use super::world::START;
use super::*;

fn due(process: &Process, guard: &Guard) -> (String, bool) {
    let due = process.wait(process.gate.due(guard, &())).unwrap().unwrap();
    (due.bucket, due.overdue)
}

fn a_period_is_overdue_while_its_latest_bucket_that_is_past_due_has_no_marker(world: &World) {
    let guard = daily().due(secs(6 * 3_600)).on("k");
    let never_ran = world.wait(world.gate.due(&guard, &())).unwrap().unwrap();
    assert!(never_ran.overdue);
    assert_eq!(never_ran.due_at, instant("2026-05-15T06:00:00Z"));
    assert_eq!(never_ran.age, secs(8 * 3_600 + 1_800));

    let running = world.admitted(&guard);
    assert_eq!(due(world, &guard), ("2026-05-15".into(), true));
    world.wait(running.succeed());
    world.clock.jump(secs(15 * 3_600 + 1_800) - TICK);
    assert_eq!(due(world, &guard), ("2026-05-15".into(), false));
    world.clock.jump(TICK);
    assert_eq!(due(world, &guard), ("2026-05-16".into(), true));

    assert_eq!(
        world.wait(world.gate.due(&daily().on("k"), &())).unwrap(),
        None
    );
}

fn what_is_due_goes_by_the_periods_zone_and_the_stores_clock(world: &World) {
    let guard = daily().zone("Pacific/Auckland").due(secs(3_600)).on("k");
    world.succeed(&guard);
    let wrong_clock = ManualClock::new(instant(START) + secs(9 * DAY));
    let process = world.process_with_clock(&wrong_clock);
    assert_eq!(due(&process, &guard), ("2026-05-16".into(), false));
}

#[test]
fn a_due_that_outlasts_the_marker_is_an_error() {
    let build = |period: Period| {
        Guard::<()>::builder("g")
            .with_period(period, |_| "k")
            .build()
    };
    let late = Period::new(Every::Hour).due(secs(3 * 3_600));
    let error = build(late.clone()).unwrap_err().to_string();
    assert!(error.contains("set retain to at least the due"), "{error}");
    assert!(build(late.retain(secs(3 * 3_600))).is_ok());
}

on_every_store!(
    @in_process_only
    a_period_is_overdue_while_its_latest_bucket_that_is_past_due_has_no_marker,
    what_is_due_goes_by_the_periods_zone_and_the_stores_clock,
);
