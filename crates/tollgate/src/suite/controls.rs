//! What every control has: its reach, its life, its record and its cost. Also named semaphores.

use super::world::START;
use super::*;
use crate::status::{Control, ControlKind};

fn names(controls: &[Control]) -> Vec<&str> {
    controls.iter().map(Control::name).collect()
}

fn a_control_is_of_one_namespace_and_none_of_its_scopes(world: &World) {
    let tenant = world.scoped("tenant");
    world.suspend(Suspension::key("a"));
    tenant.suspend(Suspension::key("b"));
    tenant.succeed(&lock("a"));
    world.succeed(&lock("b"));
    tenant.denied(&lock("b"), Reason::Suspended);
    assert_eq!(names(&world.wait(world.gate.controls("")).unwrap()), ["a"]);
}

fn a_control_lasts_for_its_time_or_until_it_is_lifted_and_outlives_a_reset(world: &World) {
    world.suspend(Suspension::key("brief").lasting(secs(60)));
    world.suspend(Suspension::key("lasting"));
    world.set_override(Override::semaphore("slots", 0));
    world
        .wait(world.gate.reset(RuleKind::Lock, "lasting"))
        .unwrap();
    world
        .wait(world.gate.reset(RuleKind::Semaphore, "slots"))
        .unwrap();

    world.clock.jump(secs(60) - TICK);
    world.denied(&lock("brief"), Reason::Suspended);
    world.clock.jump(TICK);
    world.succeed(&lock("brief"));
    assert!(!world.wait(world.gate.unsuspend("brief")).unwrap());

    world.jump(400 * DAY);
    world.denied(&lock("lasting"), Reason::Suspended);
    world.denied(&Semaphore::new(1).on("slots"), Reason::SemaphoreFull);
}

fn status_says_who_set_each_control_when_and_why(world: &World) {
    world.suspend(
        Suspension::key("k")
            .why("<b>é</b>\u{1b}")
            .by("ann")
            .lasting(secs(60)),
    );
    world.set_override(Override::parse("k", "50/min").unwrap().raise(true));
    world.suspend(Suspension::guard("other"));
    world.advance(10);

    let status = world.wait(world.gate.status("k")).unwrap();
    let expected = serde_json::json!({
        "kind": "suspension", "key": "k", "guard": null, "limit": null, "windows": [],
        "raise": false, "by": "ann", "why": "<b>é</b>\u{1b}", "set_at": "2026-05-15T14:30:00.000Z",
        "age_ms": 10_000, "time_left_ms": 50_000,
    });
    assert_eq!(
        serde_json::to_value(&status).unwrap()["controls"][0],
        expected
    );
    let [_, raised] = &status.controls[..] else {
        panic!("{status:?}");
    };
    assert_eq!(
        (raised.kind, raised.set_at),
        (ControlKind::Override, instant(START))
    );
    assert!(raised.by.ends_with(&format!(":{}", std::process::id())));
    let text = raised.to_string();
    assert!(text.starts_with(r#"rate limit "k" is overridden to at least 50 per minute by "#));
}

fn pages_of_status_list_every_control_once_and_before_the_keys(world: &World) {
    let keys = Vec::from_iter((10..35).map(|tenant| format!("t:{tenant}")));
    for key in keys.iter().map(String::as_str).chain(["s", "t", "u"]) {
        world.set_override(Override::semaphore(key, 1));
    }
    let _held = world.admitted(&lock("t:1"));

    let (mut cursor, mut controls, mut key_count) = (None, Vec::new(), 0);
    loop {
        let page = world
            .wait(world.gate.status_page("t:", cursor.as_deref(), 10))
            .unwrap();
        assert!(page.controls.len() <= 10 && (page.controls.is_empty() || key_count == 0));
        controls.extend(page.controls);
        key_count += page.keys.len();
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(
        (names(&controls), key_count),
        (keys.iter().map(|it| &**it).collect(), 1)
    );
}

fn a_control_that_arrives_twice_does_not_undo_its_lifting(world: &World) {
    world.link().holds_next_request = true;
    let set = world.start(world.gate.suspend(Suspension::key("k")));
    world.advance(1);
    set.value().unwrap();
    world.unsuspend("k");
    world.deliver_held_request();
    world.succeed(&lock("k"));
}

fn a_bad_control_changes_nothing_and_says_why(world: &World) {
    let kept = world.set_override(Override::semaphore("k", 1));
    let (slots, long) = (|| Override::semaphore("k", 2), "x".repeat(1_025));
    let rate = |limit| Override::parse("k", limit).unwrap();
    let cases = [
        (Override::semaphore("k", u64::MAX), "at most 10^15"),
        (Override::semaphore("", 1), "a key is empty"),
        (slots().lasting(Duration::ZERO), "from 1 ms to 10 years"),
        (slots().lasting(Duration::MAX), "from 1 ms to 10 years"),
        (slots().why(&*long), "`why` is 1025 bytes long"),
        (slots().by("a\0"), "`by` contains a NUL"),
        (rate("1/hour,2/1h"), "two limits per"),
        (
            Override::semaphore("k", 0).raise(true),
            "would change nothing",
        ),
        (Override::rate("k", []), "needs a window"),
        (
            Override::rate("k", (1..).map(|n| (1, secs(n).into()))),
            "too many windows",
        ),
    ];
    for (bad, cause) in cases {
        let error = world.wait(world.gate.set_override(bad)).unwrap_err();
        assert!(
            matches!(error, Error::Invalid(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(world.wait(world.gate.controls("")).unwrap(), [kept]);
}

fn a_call_pays_a_step_only_to_learn_of_a_change_in_its_own_controls(world: &World) {
    let guard = per_minute(99).on("k");
    let steps_of_a_call = || {
        let before = world.link().steps;
        world.succeed(&guard);
        world.link().steps - before
    };
    let operator = world.process();
    assert_eq!(steps_of_a_call(), 1);
    operator.suspend(Suspension::key("other"));
    assert_eq!(steps_of_a_call(), 1);
    operator.set_override(Override::parse("k", "50/min").unwrap());
    assert_eq!([steps_of_a_call(), steps_of_a_call()], [2, 1]);
    operator.clear_override("k");
    world.advance(2);
    assert_eq!([steps_of_a_call(), steps_of_a_call()], [2, 1]);
}

fn a_key_is_in_use_while_any_enforced_rule_has_state_for_it(world: &World) {
    let is_in_use = |key| world.wait(world.gate.is_in_use(key)).unwrap();
    let _held = world.admitted(&lock("lock").and(Semaphore::new(1), "slots"));
    world.succeed(&per_minute(1).on("rate").and(daily(), "period"));
    let _tickets: [_; 1] = world.issue(&OrderedLock::new().on("line"));
    world.suspend(Suspension::key("typo"));
    assert!(
        ["lock", "slots", "rate", "period", "line"]
            .into_iter()
            .all(is_in_use)
    );
    assert!(!is_in_use("typo") && !is_in_use("perio"));
}

fn clearing_a_cool_down_keeps_the_usage_and_lets_waiters_go(world: &World) {
    let guard = per_minute(3).on("k");
    world.succeed(&guard);
    world.wait(world.gate.cool_down("k", secs(3_600))).unwrap();
    let waiter = world.queue(&guard);
    assert!(world.wait(world.gate.clear_cool_down("k")).unwrap());
    assert_eq!(waiter.admitted().windows()[0].remaining(), 1);
    assert!(!world.wait(world.gate.clear_cool_down("k")).unwrap());
}

fn guards_share_a_semaphore_by_name(world: &World) {
    let light = Guard::builder("test").with_named_semaphore("db");
    let two_slots = |(): &()| NamedSemaphore::new("db").weight(2);
    let heavy = Guard::builder("test").with_named_semaphore_from(two_slots);
    let (light, heavy) = (light.build().unwrap(), heavy.build().unwrap());
    world.gate.register_rate_limit("db", per_minute(0)).unwrap();
    let error = world.acquire(&light).unwrap_err().to_string();
    assert!(
        error.contains(r#"no semaphore is registered as "db""#),
        "{error}"
    );

    world
        .gate
        .register_semaphore("db", Semaphore::new(3))
        .unwrap();
    let _held = [world.admitted(&light), world.admitted(&heavy)];
    assert_eq!(world.denied(&light, Reason::SemaphoreFull).key(), "db");
    world
        .gate
        .register_semaphore("db", Semaphore::new(4))
        .unwrap();
    world.denied(&heavy, Reason::SemaphoreFull);
    world.succeed(&light);
}

on_every_store!(
    @in_process_only
    a_control_is_of_one_namespace_and_none_of_its_scopes,
    a_control_lasts_for_its_time_or_until_it_is_lifted_and_outlives_a_reset,
    status_says_who_set_each_control_when_and_why,
    pages_of_status_list_every_control_once_and_before_the_keys,
    a_control_that_arrives_twice_does_not_undo_its_lifting,
    a_bad_control_changes_nothing_and_says_why,
    a_call_pays_a_step_only_to_learn_of_a_change_in_its_own_controls,
    a_key_is_in_use_while_any_enforced_rule_has_state_for_it,
    clearing_a_cool_down_keeps_the_usage_and_lets_waiters_go,
    guards_share_a_semaphore_by_name,
);
