//! Rates, counts, durations and dates. A rate that makes a guard can be judged by each algorithm.
#![no_main]

use tollgate::{Algorithm, Every, Guard, RateLimit, blocking::Gate, parse};

const MAX_VALUE_BYTES: usize = 1_024;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let accepted = [
        parse::count(text).is_ok(),
        parse::duration(text).is_ok(),
        parse::instant(text, "Europe/Paris").is_ok(),
        parse::rates(text).is_ok(),
        parse::wait(text).is_ok(),
    ];
    assert!(text.trim().len() <= MAX_VALUE_BYTES || !accepted.contains(&true));
    assert!(parse::count(text).unwrap_or(0) <= 10_u64.pow(15));

    let Ok(windows) = parse::rates(text) else {
        return;
    };
    let (limit, every) = windows[0];
    let and = |rate: RateLimit, (limit, every): &(u64, _)| rate.and(*limit, *every);
    let rate = windows[1..].iter().fold(RateLimit::new(limit, every), and);
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced] {
        let rate = rate.clone().algorithm(algorithm).cost(limit.min(7));
        if let Ok(guard) = Guard::builder("fuzz")
            .with_rate_limit(rate, |()| "k")
            .build()
        {
            let shown: Every = every.to_string().parse().unwrap();
            assert_eq!(shown.to_string(), every.to_string());
            let gate = Gate::memory();
            let _ = gate.call(&guard, &()).acquire();
            let _ = gate.call(&guard, &()).check().unwrap();
        }
    }
});
