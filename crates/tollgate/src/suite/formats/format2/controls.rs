//! A control of each kind.

use serde_json::json;

use crate::suite::formats::CROWD;
use crate::suite::*;

fn retired() -> Guard {
    let guard = Guard::builder("retired").extends(&lock("other"));
    guard.build().unwrap()
}

pub(super) fn fill(process: &Process) {
    let outage = Suspension::key("bank").by("ann").why("their outage");
    process.suspend(outage.lasting(secs(3_600)));
    process.suspend(Suspension::guard("retired").by("bob"));
    process.suspend(Suspension::key("lifted").by("bob"));
    process.unsuspend("lifted");

    let budget = Override::rate("api", [(5, Every::Minute), (70, Every::Day)]);
    process.set_override(budget.raise(true).by("cy").lasting(secs(7_200)));
    for tenant in 0..CROWD {
        process.set_override(Override::semaphore(format!("tenant:{tenant}"), 2).by("di"));
    }
}

pub(super) fn check(process: &Process) {
    let controls = |prefix| process.wait(process.gate.controls(prefix)).unwrap();
    assert_eq!(controls("").len(), CROWD + 3);
    let outage = json!([{
        "kind": "suspension", "key": "bank", "guard": null, "limit": null, "windows": [],
        "raise": false, "by": "ann", "why": "their outage",
        "set_at": "2026-05-15T14:30:30.000Z", "age_ms": 0, "time_left_ms": 3_600_000,
    }]);
    assert_eq!(json!(controls("bank")), outage);
    assert_eq!(
        controls("api")[0].to_string(),
        r#"rate limit "api" is overridden to at least 5 per minute and 70 per day for 2h by "cy""#
    );

    process.denied(&lock("bank"), Reason::Suspended);
    process.denied(&retired(), Reason::Suspended);
    process.succeed(&lock("lifted"));
    assert_eq!(process.passes(&per_minute(1).on("api"), 9), 5);
    let slots = |weight| Semaphore::new(9).weight(weight).on("tenant:7");
    process.denied(&slots(3), Reason::SemaphoreFull);
    process.succeed(&slots(2));
    process.clear_override("tenant:7");
    process.succeed(&slots(3));
}

pub(super) fn check_a_day_later(process: &Process) {
    process.succeed(&lock("bank"));
    assert_eq!(process.passes(&per_minute(1).on("api"), 9), 1);
    process.denied(&retired(), Reason::Suspended);
}
