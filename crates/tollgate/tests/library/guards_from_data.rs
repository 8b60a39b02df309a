use std::time::Duration;

use serde_json::json;
use tollgate::blocking::Gate;
use tollgate::*;

fn invalid<I: ?Sized>(guard: &Guard<I>, input: &I) -> String {
    match Gate::memory().call(guard, input).acquire() {
        Err(Error::Invalid(error)) => error.to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_rule_is_read_from_text_or_through_serde() {
    let rate = RateLimit::new(3, Every::Second).and(100, Every::Minute);
    assert_eq!(" 3/s, 100 per Minute".parse(), Ok(rate.clone()));
    let (second, minute) = (Duration::from_secs(1), Duration::from_secs(60));
    let rules: [(_, Rule); 8] = [
        (json!({"lock": {}}), Lock::new().into()),
        (
            json!({"lock": {"shared": true, "ttl": 1, "wait": "forever"}}),
            Lock::shared().ttl(second).wait(Duration::MAX).into(),
        ),
        (
            json!({"semaphore": {"limit": "10k"}}),
            Semaphore::new(10_000).into(),
        ),
        (json!({"rate_limit": "3/s,100/min"}), rate.clone().into()),
        (
            json!({"rate_limit": {"limits": "3/s,100/min", "algorithm": "Paced", "burst": 2}}),
            rate.algorithm(Algorithm::Paced).burst(2).into(),
        ),
        (
            json!({"rate_limit": {"limits": {"minute": "1k", "second": 3}}}),
            RateLimit::new(1_000, Every::Minute)
                .and(3, Every::Second)
                .into(),
        ),
        (
            json!({"period": {"every": "day", "zone": "Europe/Paris", "retain": "1m"}}),
            Period::new(Every::Day)
                .zone("Europe/Paris")
                .retain(minute)
                .into(),
        ),
        (
            json!({"ordered_lock": {"halt": true}}),
            OrderedLock::new().halt(true).into(),
        ),
    ];
    for (data, rule) in rules {
        assert_eq!(serde_json::from_value::<Rule>(data).unwrap(), rule);
    }
}

#[test]
fn a_rule_that_cannot_be_read_names_the_cause() {
    for (data, cause) in [
        (json!({"lokc": {}}), "lokc"),
        (json!({"named_rate_limit": "api"}), "unknown variant"),
        (json!({"lock": {"tll": "5s"}}), "tll"),
        (json!({"lock": {"ttl": "soon"}}), "soon"),
        (json!({"lock": {"ttl": [5]}}), "a text or a number"),
        (json!({"semaphore": {}}), "limit"),
        (json!({"semaphore": {"limit": -1}}), "0 or more"),
        (json!({"rate_limit": {"limits": {"soon": 3}}}), "soon"),
        (json!({"rate_limit": {"limits": {}}}), "needs a window"),
        (json!({"rate_limit": 3}), "3/s,100/min"),
        (json!({"rate_limit": "3/s,4/s"}), "two fixed windows"),
    ] {
        let error = serde_json::from_value::<Rule>(data).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_rule_is_left_out_for_an_input_with_no_key() {
    let free_plan = |(user, pays): &(u32, bool)| (!pays).then_some(*user);
    let guard = Guard::builder("g").with_rule_on_each(RateLimit::new(1, Every::Year), free_plan);
    let (gate, guard) = (Gate::memory(), guard.build().unwrap());
    let passes = |input| {
        (0..3)
            .filter(|_| gate.call(&guard, &input).acquire().is_ok())
            .count()
    };
    assert_eq!([passes((1, false)), passes((2, true))], [1, 3]);
    assert!(guard.rules_for(&(2, true)).unwrap().is_empty());
}

#[test]
fn a_list_of_locks_is_taken_whole_or_not_at_all() {
    let guard = Guard::builder("g").with_rule_on_each(Lock::new(), |keys: &[u32]| keys.to_vec());
    let (gate, guard) = (Gate::memory(), guard.build().unwrap());
    let acquire = |keys: &[u32]| gate.call(&guard, keys).acquire();

    let permit = acquire(&[9, 2, 9]).unwrap().permit().unwrap();
    assert_eq!(permit.fence().unwrap(), permit.fence_of("9").unwrap());
    assert_eq!(
        acquire(&[1, 2]).unwrap_err().objection().unwrap().key(),
        "2"
    );
    assert!(acquire(&[1]).is_ok());
    assert!(acquire(&Vec::from_iter(100..132)).is_ok());

    let endless = Guard::builder("g").with_rule_on_each(Lock::new(), |()| 0_u64..);
    assert!(invalid(&endless.build().unwrap(), &()).contains("more than 32 rules"));
}

#[test]
fn a_key_that_fails_makes_the_call_invalid() {
    let number = |text: &str| text.parse::<u32>();
    for rule in [
        Rule::from(Lock::new()),
        RateLimit::new(1, Every::Day).into(),
    ] {
        let guard = Guard::builder("g")
            .with_fallible_key(rule, number)
            .build()
            .unwrap();
        assert!(Gate::memory().call(&guard, "7").acquire().is_ok());
        assert!(invalid(&guard, "seven").contains("guard \"g\": invalid digit"));
    }
}

#[test]
fn rules_from_the_input_are_held_to_their_kind_and_its_limits() {
    let from = |kind| {
        let keyed = |rules: &Vec<Rule>| Ok::<_, String>(rules.clone().into_iter().enumerate());
        Guard::builder("g").with_rules_from(kind, keyed).build()
    };
    let (guard, daily) = (
        from(RuleKind::Period).unwrap(),
        Rule::from(Period::new(Every::Day)),
    );
    assert!(
        Gate::memory()
            .call(&guard, &vec![daily.clone()])
            .acquire()
            .is_ok()
    );
    assert!(invalid(&guard, &vec![daily.clone(), daily]).contains("only one"));
    assert!(invalid(&guard, &vec![Lock::new().into()]).contains("a lock was given for a period"));
    assert!(from(RuleKind::OrderedLock).is_err());

    let bad = Guard::builder("g").with_rule_on_each(Lock::new().ttl(Duration::ZERO), |()| [1]);
    assert!(bad.build().unwrap_err().to_string().contains("ttl"));
}
