//! An override that is accepted can be set and listed, and calls under it get a verdict.
#![no_main]

use tollgate::{Error, Guard, Override, RateLimit, Semaphore, blocking::Gate};

libfuzzer_sys::fuzz_target!(|input: (bool, &str)| {
    let (raise, text) = input;
    let Ok(order) = Override::parse("k", text) else {
        return;
    };
    let gate = Gate::memory();
    match gate.set_override(order.raise(raise)) {
        Err(Error::Invalid(_)) => return,
        set => assert_eq!(gate.controls("").unwrap().len(), 1, "{set:?}"),
    }
    for rate in ["3/s,100/min", text]
        .map(str::parse::<RateLimit>)
        .into_iter()
        .flatten()
    {
        let guard = Guard::builder("fuzz")
            .with_semaphore(Semaphore::new(3), |()| "k")
            .with_rate_limit(rate, |()| "k");
        let _ = gate.call(&guard.build().unwrap(), &()).check().unwrap();
    }
});
