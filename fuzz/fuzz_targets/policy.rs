//! A policy gives guards that can be judged, or an error. Its own store is never opened.
#![no_main]

use tollgate::{Error, Gate, Inputs, Policy, blocking};
use tollgate_fuzz::MAX_POLICY_BYTES;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(policy) = text.parse::<Policy>() else {
        return;
    };
    assert!(text.len() <= MAX_POLICY_BYTES);
    let gate = Gate::memory();
    policy.register_rate_limits(&gate).unwrap();
    let gate = blocking::Gate::from(gate);
    let inputs = Inputs::new().with("id", 7).with("tokens", "1k");
    for guard in policy.guards() {
        let verdict = gate.call(guard, &inputs).check();
        assert!(matches!(verdict, Ok(_) | Err(Error::Invalid(_))));
    }
});
