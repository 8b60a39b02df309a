use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tollgate::{Throttle, Throttled};

use crate::at;

const TICK: Duration = Duration::from_nanos(1);

/// How many of 100 charges pass.
fn drain(throttle: &Throttle, actor: &str, budget: u64, at: SystemTime) -> usize {
    let charges = (0..100).filter(|_| throttle.charge_at(actor, budget, at));
    charges.count()
}

#[test]
fn each_actor_gets_its_budget_and_refusals_are_not_counted() {
    let throttle = Throttle::new();
    let long = "x".repeat(5000);
    let actors = ["a", "A", "a ", "a\0", "", "é", &long, &long[1..]];
    for actor in actors {
        assert_eq!(drain(&throttle, actor, 3, at(0)), 3);
    }
    for actor in actors {
        assert_eq!(throttle.charged_to_at(actor, at(0)), 3);
    }
}

#[test]
fn a_changed_budget_keeps_what_was_used() {
    let throttle = Throttle::new();
    let passed = [0, 5, 7, 3].map(|budget| drain(&throttle, "a", budget, at(0)));
    assert_eq!(passed, [0, 5, 2, 0]);
}

#[test]
fn the_window_is_the_unix_minute() {
    for start in [at(60), UNIX_EPOCH, UNIX_EPOCH - Duration::from_secs(60)] {
        let throttle = Throttle::new();
        assert_eq!(drain(&throttle, "a", 2, start - TICK), 2);
        assert_eq!(drain(&throttle, "a", 2, start), 2);
        let end = start + Duration::from_secs(60);
        assert_eq!(drain(&throttle, "a", 2, end - TICK), 0);
    }
}

#[test]
fn the_minute_just_past_is_charged_to_the_current_one_for_every_actor() {
    let throttle = Throttle::new();
    assert!(throttle.charge_at("a", 2, at(60)));
    assert_eq!(drain(&throttle, "a", 2, at(0)), 1);
    assert_eq!(drain(&throttle, "b", 2, at(59)), 2);
    assert_eq!(drain(&throttle, "b", 2, at(60)), 0);
}

#[test]
fn a_clock_that_steps_back_an_hour_refills_and_goes_on_limiting() {
    let throttle = Throttle::new();
    for seconds in [3600, 0, 60] {
        assert_eq!(drain(&throttle, "a", 2, at(seconds)), 2);
    }
}

#[test]
fn reading_another_minute_does_not_end_the_window() {
    let throttle = Throttle::new();
    assert!(throttle.charge_at("a", 1, at(120)));
    let read = [180, 0, 60, 120].map(|seconds| throttle.charged_to_at("a", at(seconds)));
    assert_eq!(read, [0, 0, 1, 1]);
}

#[test]
fn calls_without_an_instant_use_the_real_clock() {
    let minute = || UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
    // Repeats if a minute ends meanwhile. `admit` goes first, as its clock is never behind.
    let seen = (0..5).find_map(|_| {
        let (throttle, start) = (Throttle::new(), minute());
        let admitted = throttle.admit(None, "a", 2).is_ok();
        let passed = [admitted, throttle.charge("a", 2), throttle.charge("a", 2)];
        let now = SystemTime::now();
        let charged = [throttle.charged_to("a"), throttle.charged_to_at("a", now)];
        (minute() == start).then_some((passed, charged))
    });
    assert_eq!(seen, Some(([true, true, false], [2, 2])));
}

#[test]
fn a_full_house_spends_no_budget_and_a_spent_budget_holds_no_slot() {
    let throttle = Throttle::new();
    let slot = throttle.admit_at(Some(1), "a", 1, at(0)).unwrap();
    let refusal = throttle.admit_at(Some(1), "b", 1, at(0)).unwrap_err();
    assert!(matches!(refusal, Throttled::Capacity(_)));
    assert_eq!(refusal.retry_after(), None);
    assert_eq!(throttle.charged_to_at("b", at(0)), 0);

    drop(slot);
    let refusal = throttle.admit_at(Some(1), "a", 1, at(0)).unwrap_err();
    assert!(matches!(refusal, Throttled::Budget(spent) if spent.budget() == 1));
    assert_eq!(throttle.in_flight(), 0);
}

#[test]
fn a_retry_passes_at_the_quoted_time_and_not_a_tick_before() {
    for asked in [at(30), at(60), at(120) - TICK] {
        let throttle = Throttle::new();
        let admit = |at| throttle.admit_at(None, "a", 1, at);
        assert!(admit(at(60)).is_ok());
        let quoted = asked + admit(asked).unwrap_err().retry_after().unwrap();
        assert!(admit(quoted - TICK).is_err());
        assert!(admit(quoted).is_ok());
    }
}

#[test]
fn a_budget_of_zero_quotes_no_time() {
    let refusal = Throttle::new().admit(None, "a", 0).unwrap_err();
    assert_eq!(refusal.retry_after(), None);
    assert_eq!(refusal.to_string(), "the budget of 0 a minute is used up");
}

#[test]
fn random_charges_and_clock_steps_match_a_plain_map() {
    let mut random = fastrand::Rng::with_seed(1);
    let throttle = Throttle::new();
    let (mut seconds, mut window) = (100_000_u64, 0);
    let mut expected = HashMap::new();
    for step in 0..100_000 {
        if random.u32(..2000) == 0 {
            seconds = seconds.saturating_add_signed(random.i64(-150..150));
        }
        if ![seconds / 60, seconds / 60 + 1].contains(&window) {
            window = seconds / 60;
            expected.clear();
        }
        let actor = format!("user:{}", random.u32(..2000));
        let budget = random.u64(..4);
        let passed = throttle.charge_at(&actor, budget, at(seconds));
        let charged = throttle.charged_to_at(&actor, at(seconds));

        let used = expected.entry(actor).or_insert(0);
        assert_eq!(passed, *used < budget, "step {step}");
        *used += u64::from(passed);
        assert_eq!(charged, *used, "step {step}");
    }
}
