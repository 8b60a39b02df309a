//! Guards, named limits and rules as JSON, which is how the language packages give them.
#![no_main]

use serde_json::Value;
use tollgate::{Error, Gate, Guard, Inputs, Policy, Rule, blocking};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(fields) = text.parse::<Value>() else {
        return;
    };
    let gate = Gate::memory();
    let mut policy = Policy::default();
    let _ = policy.add_rate_limit("named", &fields);
    let _ = policy.add_semaphore("named", &fields);
    policy.register_rate_limits(&gate).unwrap();

    let mut guards = Vec::from_iter(policy.add_guard("fuzz", &fields).cloned());
    if let Ok(rule) = serde_json::from_value::<Rule>(fields) {
        guards.extend(
            Guard::builder("fuzz")
                .with_rule(rule, |_: &Inputs| "k")
                .build(),
        );
    }
    let (gate, inputs) = (blocking::Gate::from(gate), Inputs::new().with("id", 7));
    for guard in guards {
        let verdict = gate.call(&guard, &inputs).check();
        assert!(matches!(verdict, Ok(_) | Err(Error::Invalid(_))));
    }
});
