use std::time::{Duration, UNIX_EPOCH};

use tollgate::blocking::Gate;
use tollgate::*;

struct Job {
    tenant: &'static str,
    size: u64,
}

fn parent() -> Guard<Job> {
    Guard::builder("parent")
        .with_lock(Lock::new(), |job: &Job| job.tenant)
        .with_semaphore(Semaphore::new(5), |_| "pool")
        .with_period(Period::new(Every::Day), |_| "daily")
        .max_hold(Duration::from_secs(9))
        .build()
        .unwrap()
}

#[track_caller]
fn assert_invalid(builder: GuardBuilder<()>, cause: &str) {
    let message = builder.build().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_child_inherits_adds_replaces_and_drops_rules() {
    let child = Guard::builder("child")
        .with_lock(Lock::shared(), |_| "config")
        .extends(&parent())
        .without(RuleKind::Semaphore)
        .with_period(Period::new(Every::Month), |_| "monthly")
        .build()
        .unwrap();
    let job = Job {
        tenant: "acme",
        size: 1,
    };
    let expected = [
        ("acme".to_owned(), Rule::Lock(Lock::new())),
        ("config".to_owned(), Rule::Lock(Lock::shared())),
        (
            "monthly".to_owned(),
            Rule::Period(Period::new(Every::Month)),
        ),
    ];
    assert_eq!(child.rules_for(&job).unwrap(), expected);
    assert!(child.rules().eq(expected.iter().map(|(_, rule)| rule)));
    assert_eq!(child.max_hold(), Some(Duration::from_secs(9)));
    assert_eq!(parent().rules().count(), 3);
}

#[test]
fn limits_weights_costs_and_at_may_come_from_the_input() {
    let gate = Gate::memory();
    let tokens = RateLimit::new(100, Every::Year);
    gate.register_rate_limit("tokens", tokens).unwrap();
    let guard = Guard::builder("job")
        .with_semaphore_from(|job: &Job| Semaphore::new(4).weight(job.size), |_| "pool")
        .with_rate_limit_from(
            |job| RateLimit::new(job.size, Every::Year),
            |job| job.tenant,
        )
        .with_named_rate_limit_from(|job| NamedRateLimit::new("tokens").cost(job.size))
        .with_period_from(
            |_| Period::new(Every::Year).at(UNIX_EPOCH),
            |job| job.tenant,
        )
        .build()
        .unwrap();
    let acquire = |tenant, size| gate.call(&guard, &Job { tenant, size }).acquire();

    let permit = acquire("a", 3).unwrap().permit().unwrap();
    let remaining: Vec<_> = permit.windows().iter().map(Window::remaining).collect();
    assert_eq!((remaining, permit.bucket()), (vec![2, 97], Some("1970")));
    assert!(matches!(acquire("b", 2), Err(Error::Refused(_))));
    assert!(matches!(acquire("b", 5), Err(Error::Rejected(_))));
    assert!(matches!(acquire("b", u64::MAX), Err(Error::Invalid(_))));
    assert_eq!(
        guard.rules().next(),
        Some(&Rule::Computed(RuleKind::Semaphore))
    );
}

#[test]
fn a_bad_guard_is_an_error_that_names_the_cause() {
    let builder = || Guard::builder("g");
    let lock = |ttl| builder().with_lock(Lock::new().ttl(ttl), |_| "k");
    let rate = |limit| builder().with_rate_limit(limit, |_| "k");
    let period = |period| builder().with_period(period, |_| "k");
    let minute = || RateLimit::new(1, Every::Minute);

    assert_invalid(lock(Duration::from_micros(999)), "from 1 ms to 10 years");
    assert_invalid(lock(Duration::MAX), "from 1 ms to 10 years");
    assert_invalid(rate(RateLimit::new(u64::MAX, Every::Day)), "at most 10^15");
    assert_invalid(rate(RateLimit::new(1, Duration::ZERO)), "from 1 ms");
    assert_invalid(
        rate(minute().and(2, Duration::from_secs(60))),
        "two fixed windows",
    );
    assert_invalid(rate(minute().burst(2)), "needs the paced algorithm");
    assert_invalid(rate(minute().zone("Paris")), "unknown time zone \"Paris\"");
    assert_invalid(
        period(Period::new(Duration::from_millis(1_500))),
        "whole number of seconds",
    );
    let twice = period(Period::new(Every::Day)).with_period(Period::new(Every::Hour), |_| "k");
    assert_invalid(twice, "more than one period");
    let weightless = builder().with_semaphore(Semaphore::new(1).weight(0), |_| "k");
    assert_invalid(weightless, "at least 1");
    let fails_open = lock(Duration::from_secs(1)).on_store_error(OnStoreError::Allow);
    assert_invalid(fails_open, "only rate limits and semaphores");
    let many = (0..33).fold(builder(), |all, n| all.with_lock(Lock::new(), move |_| n));
    assert_invalid(many, "it may have 32");
}

#[test]
fn a_combination_that_could_lose_work_is_an_error_that_says_why() {
    let day = Duration::from_secs(86_400);
    let once = |retain| Guard::builder("g").with_once(Once::new(retain), |_| "k");
    let latest = |latest| Guard::builder("g").with_latest(latest, |_| "k");
    let newest = || latest(Latest::new());

    assert_invalid(
        once(day).with_once(Once::new(day), |_| "l"),
        "more than one once",
    );
    assert_invalid(
        newest().with_latest(Latest::new(), |_| "l"),
        "more than one latest",
    );
    assert_invalid(
        newest().with_once(Once::new(day), |_| "l"),
        "would skip the newest",
    );
    assert_invalid(
        newest().with_ordered_lock(OrderedLock::new(), |_| "l"),
        "runs them all",
    );
    for builder in [once(day), newest()] {
        assert_invalid(
            builder.on_store_error(OnStoreError::Allow),
            "on a store error",
        );
    }
    assert_invalid(once(Duration::ZERO), "from 1 ms");
    assert_invalid(latest(Latest::new().max_delay(Duration::ZERO)), "from 1 ms");
    assert_invalid(latest(Latest::new().debounce(Duration::MAX)), "10 years");
}

#[test]
fn a_bad_key_is_an_error_and_never_a_refusal() {
    let gate = Gate::memory();
    let guard = Guard::builder("g").with_lock(Lock::new(), str::to_owned);
    let guard = guard.build().unwrap();
    let long = "k".repeat(1_025);
    for (key, cause) in [("", "is empty"), ("a\0b", "NUL"), (&long, "1025 bytes")] {
        let error = gate.call(&guard, key).acquire().unwrap_err();
        assert!(matches!(error, Error::Invalid(_)));
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn two_rules_may_share_a_rate_key_but_not_a_window() {
    let gate = Gate::memory();
    let with = |every| {
        let guard = Guard::builder("g")
            .with_rate_limit(RateLimit::new(9, Every::Year).cost(2), |_| "k")
            .with_rate_limit(RateLimit::new(9, every), |_| "k");
        gate.call(&guard.build().unwrap(), &()).acquire()
    };
    let windows = with(Every::Month).unwrap().permit().unwrap().windows();
    assert_eq!((windows[0].remaining(), windows[1].remaining()), (7, 8));
    assert!(matches!(with(Every::Year), Err(Error::Invalid(_))));
}

#[test]
fn an_objection_is_one_line_whatever_the_key_holds() {
    let guard = Guard::builder("g").with_semaphore(Semaphore::new(0), |_| "a\n\u{1b}[2Jb");
    let error = Gate::memory().call(&guard.build().unwrap(), &()).acquire();
    assert_eq!(
        error.unwrap_err().to_string(),
        r#"refused: semaphore "a\n\u{1b}[2Jb" is full"#
    );
}

#[test]
fn a_bad_url_never_shows_its_password() {
    let builder = tollgate::Gate::builder("redsi://admin:hunter2@localhost");
    assert!(!format!("{builder:?}").contains("hunter2"));
    assert!(!builder.build().unwrap_err().to_string().contains("hunter2"));
}
