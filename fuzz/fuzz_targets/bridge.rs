//! The JSON that a language package passes in is accepted, or refused as invalid input.
#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use tollgate_bridge::{Failure, Gate, Guard, Idempotency, ManualClock};

/// One for all inputs, since gates would start their threads faster than those end. With a clock,
/// it looks for no store or policy in the environment.
static GATE: LazyLock<Gate> =
    LazyLock::new(|| Gate::new("{}", Some(&ManualClock::default())).unwrap());

fn check<T>(result: Result<T, Failure>) {
    if let Err(failure) = result {
        assert_eq!(failure.class(), "InvalidInput", "{failure}");
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    check(GATE.guard("fuzz", Some(text)));
    // Between them, these two have lengths, waits, bytes and instants.
    check(Guard::check_options(text));
    check(ManualClock::default().make_move(text));

    let settings = r#"{"retain": "1h", "required": true}"#;
    let idempotency = Idempotency::new(&GATE, settings).unwrap();
    check(idempotency.key_of(text));
    // A client chooses these, so they get every input and not only what is JSON.
    let head = json!({ "method": "POST", "target": text, "headers": [["idempotency-key", text]] });
    check(idempotency.key_of(&head.to_string()));
});
