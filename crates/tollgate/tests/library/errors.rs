use std::io;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use tollgate::blocking::Gate;
use tollgate::{Error, Every, Guard, ManualClock, RateLimit};

type AnyError = Box<dyn std::error::Error>;

fn once_a_minute() -> (Gate, Guard) {
    let guard = Guard::builder("g").with_rule(RateLimit::new(1, Every::Minute), |()| "api");
    let gate = Gate::memory_with_clock(&ManualClock::new(UNIX_EPOCH));
    (gate, guard.build().unwrap())
}

#[test]
fn the_works_error_comes_out_whole_and_the_gates_stays_apart() {
    let (gate, guard) = once_a_minute();
    let fail = |_| Err::<(), _>(io::Error::other(std::fmt::Error));
    let [failed, refused] = [(); 2].map(|()| gate.call(&guard, &()).run(fail).unwrap_err());

    assert_eq!(failed.retry_after(), None);
    let failed = failed
        .flatten::<AnyError>()
        .downcast::<io::Error>()
        .unwrap();
    assert!(failed.get_ref().unwrap().is::<std::fmt::Error>());

    let refused: Error<String> = refused.into_work_error().unwrap_err().widen();
    assert_eq!(refused.retry_after(), Some(Duration::from_secs(60)));
}

#[test]
fn a_verdict_serializes_as_the_service_has_it() {
    let (gate, guard) = once_a_minute();
    let check = || json!(gate.call(&guard, &()).check().unwrap());
    let windows = |remaining| {
        json!([{
            "key": "api", "every": "minute", "algorithm": "fixed",
            "limit": 1, "remaining": remaining, "reset_after_ms": 60_000,
        }])
    };
    assert_eq!(
        check(),
        json!({"verdict": "admitted", "windows": windows(1)})
    );

    drop(gate.call(&guard, &()).acquire());
    let refused = json!({
        "verdict": "refused", "reason": "rate_limited", "rule": "rate_limit", "key": "api",
        "holder": null, "bucket": null, "retry_after_ms": 60_000, "windows": windows(0),
    });
    assert_eq!(check(), refused);
}
