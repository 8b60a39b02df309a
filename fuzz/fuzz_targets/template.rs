//! A key's template gives a key within the limits or an error, and one without braces is the key.
#![no_main]

use tollgate::{Inputs, Policy, Verdict, blocking::Gate};
use tollgate_fuzz::MAX_KEY_BYTES;

libfuzzer_sys::fuzz_target!(|template: &str| {
    if template.contains('\'') {
        return;
    }
    // A limit of 0 refuses, and the refusal shows the key.
    let text = format!("[guards.g]\nsemaphore = {{ key = '{template}', limit = 0 }}");
    let Ok(policy) = text.parse::<Policy>() else {
        return;
    };
    let inputs = Inputs::new().with("a", "{b}").with("b", "é".repeat(300));
    let verdict = Gate::memory()
        .call(policy.guard("g").unwrap(), &inputs)
        .check();
    if let Ok(verdict) = verdict {
        let Verdict::Refused(why) = verdict else {
            panic!("{verdict:?}");
        };
        assert!((1..=MAX_KEY_BYTES).contains(&why.key().len()));
        assert!(template.contains(['{', '}']) || why.key() == template);
    }
});
