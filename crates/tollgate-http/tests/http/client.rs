use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::routing::get;
use http::{HeaderMap, StatusCode};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use tollgate::{
    Context, Every, Gate, Guard, LeaseLost, Lock, ManualClock, NamedRateLimit, NamedSemaphore,
    RateLimit, Semaphore, Suspension,
};
use tollgate_http::{GuardMiddleware, NotSent};

use crate::site::{Site, await_counts, client, ok, streams};

fn guard() -> Guard {
    Guard::builder("upstream")
        .with_rate_limit(RateLimit::new(100, Every::Day), |_| "api")
        .with_semaphore(Semaphore::new(1), |_| "connections")
        .build()
        .unwrap()
}

fn guarded(gate: &Gate, wait: impl Into<Option<Duration>>) -> ClientWithMiddleware {
    let middleware = GuardMiddleware::new(gate, &guard(), |_| ()).wait(wait);
    ClientBuilder::new(client()).with(middleware).build()
}

/// A server that says 429, or 503, with the `Retry-After` that it is asked for.
async fn strict_site() -> Site {
    let refuse = async |mut headers: HeaderMap| {
        headers.insert("date", "Sun, 06 Nov 1994 08:49:00 GMT".parse().unwrap());
        (StatusCode::TOO_MANY_REQUESTS, headers)
    };
    let shed = async |headers: HeaderMap| (StatusCode::SERVICE_UNAVAILABLE, headers);
    let app = Router::new()
        .route("/", get(refuse))
        .route("/503", get(shed));
    Site::serve(app.route("/ok", ok())).await
}

#[tokio::test]
async fn a_request_waits_until_the_body_before_it_has_been_read() {
    let gate = Gate::memory();
    let (route, mut bodies) = streams();
    let site = Site::serve(Router::new().route("/a", route)).await;
    let (client, url) = (guarded(&gate, Duration::MAX), format!("{}/a", site.0));

    let first = client.get(&url).send().await.unwrap();
    assert_eq!(first.url().as_str(), url);
    assert!(first.extensions().get::<Context>().is_some());
    let reading = tokio::spawn(first.bytes());
    let second = tokio::spawn(client.get(&url).send());
    await_counts(&gate, 1, 1).await;
    assert_eq!(bodies.len(), 1);

    drop(bodies.recv().await);
    reading.await.unwrap().unwrap();
    drop(second.await.unwrap().unwrap());
    await_counts(&gate, 0, 0).await;
}

#[tokio::test]
async fn an_upstream_429_cools_the_key_down_for_everyone() {
    let site = strict_site().await;
    for (retry_after, millis) in [
        ("7", 7_000),
        ("1.5", 1_500),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 37_000),
        ("soon", 1_000),
        ("-3", 1_000),
        ("99999999999999999999999", 3_600_000),
    ] {
        let gate = Gate::memory_with_clock(&ManualClock::new(SystemTime::now()));
        let request = guarded(&gate, Duration::ZERO).get(&site.0);
        let response = request.header("retry-after", retry_after).send().await;
        assert_eq!(response.unwrap().status(), 429);

        let other = guarded(&gate, Duration::ZERO).get(&site.0).send().await;
        let error = other.expect_err(retry_after);
        let quoted = NotSent::of(&error).and_then(NotSent::retry_after);
        assert_eq!(quoted, Some(Duration::from_millis(millis)), "{error}");
    }
}

#[tokio::test]
async fn retry_after_is_honoured_on_a_503_and_by_a_guard_with_no_rate() {
    let site = strict_site().await;
    let no_rate = Guard::builder("upstream").with_semaphore(Semaphore::new(1), |_| "connections");
    let no_rate = no_rate.build().unwrap();
    let requests = AtomicU64::new(0);
    let own_lock_first = Guard::builder("upstream")
        .with_lock(Lock::new(), move |_| requests.fetch_add(1, Relaxed))
        .with_semaphore(Semaphore::new(1), |_| "connections");
    let rate_left_out = Guard::builder("upstream")
        .with_rule_on_each(RateLimit::new(1, Every::Year), |_| None::<&str>);
    for (guard, path, asked) in [
        (guard(), "/503", Some(7)),
        (guard(), "/503", None),
        (no_rate.clone(), "/", Some(7)),
        (no_rate.clone(), "/503", Some(7)),
        (no_rate, "/", None),
        (own_lock_first.build().unwrap(), "/503", Some(7)),
        (rate_left_out.build().unwrap(), "/503", Some(7)),
    ] {
        let gate = Gate::memory_with_clock(&ManualClock::new(SystemTime::now()));
        let get = |path| {
            let middleware = GuardMiddleware::new(&gate, &guard, |_| ()).wait(None);
            let client = ClientBuilder::new(client()).with(middleware).build();
            client.get(format!("{}{path}", site.0))
        };
        let request = asked.iter().fold(get(path), |get, seconds| {
            get.header("retry-after", *seconds)
        });
        drop(request.send().await.unwrap());

        let error = get("/ok").send().await.err();
        let quoted = error.map(|error| NotSent::of(&error).unwrap().retry_after().unwrap());
        assert_eq!(quoted, asked.map(Duration::from_secs), "{path}");
    }
}

#[tokio::test]
async fn responses_past_the_cap_can_be_collected_when_permits_end_at_the_headers() {
    let gate = Gate::memory();
    let (route, _bodies) = streams();
    let site = Site::serve(Router::new().route("/", route)).await;
    let middleware = GuardMiddleware::new(&gate, &guard(), |_| ()).free_at_headers(true);
    let client = ClientBuilder::new(client()).with(middleware).build();

    let send = || client.get(&site.0).send();
    let responses = tokio::try_join!(send(), send(), send());
    assert!(responses.is_ok());
    await_counts(&gate, 0, 0).await;
}

#[tokio::test]
async fn with_no_wait_of_its_own_a_rule_that_does_not_wait_refuses() {
    let (site, clock) = (strict_site().await, ManualClock::new(SystemTime::now()));
    let gate = Gate::memory_with_clock(&clock);
    let minute = Duration::from_secs(60);
    gate.cool_down("api", minute).await.unwrap();

    let error = guarded(&gate, None).get(&site.0).send().await.unwrap_err();
    assert_eq!(NotSent::of(&error).unwrap().retry_after(), Some(minute));
}

#[tokio::test]
async fn a_request_that_loses_its_lease_in_flight_is_not_called_unsent() {
    let clock = ManualClock::new(SystemTime::now());
    let gate = Gate::memory_with_clock(&clock);
    let outlive_the_lease = move || {
        clock.jump(Duration::from_secs(120));
        std::future::pending::<()>()
    };
    let site = Site::serve(Router::new().route("/", get(outlive_the_lease))).await;

    let error = guarded(&gate, None).get(&site.0).send().await.unwrap_err();
    assert!(NotSent::of(&error).is_none());
    assert!(matches!(error, reqwest_middleware::Error::Middleware(it) if it.is::<LeaseLost>()));
}

#[tokio::test]
async fn a_waiting_request_is_sent_when_the_cool_down_ends() {
    let (site, clock) = (strict_site().await, ManualClock::new(SystemTime::now()));
    let gate = Gate::memory_with_clock(&clock);
    let client = guarded(&gate, Duration::MAX);
    let refused = client.get(&site.0).header("retry-after", "7").send().await;
    drop(refused.unwrap());

    let waiting = tokio::spawn(client.get(format!("{}/ok", site.0)).send());
    await_counts(&gate, 0, 1).await;
    clock.advance(Duration::from_secs(7));
    assert_eq!(waiting.await.unwrap().unwrap().status(), 200);
}

#[tokio::test]
async fn a_suspended_request_is_not_sent_until_the_lifting() {
    let (site, gate) = (strict_site().await, Gate::memory());
    let url = format!("{}/ok", site.0);
    let suspension = Suspension::key("api").lasting(Duration::from_secs(3_600));
    gate.suspend(suspension).await.unwrap();

    let mut waiting = std::pin::pin!(guarded(&gate, Duration::MAX).get(&url).send());
    let hasty = guarded(&gate, Duration::from_millis(50)).get(&url).send();
    let error = tokio::select! {
        biased;
        sent = &mut waiting => panic!("{sent:?}"),
        sent = hasty => sent.unwrap_err(),
    };
    assert!(NotSent::of(&error).unwrap().retry_after().is_some());
    assert!(error.to_string().contains("is suspended"), "{error}");
    gate.unsuspend("api").await.unwrap();
    assert_eq!(waiting.await.unwrap().status(), 200);
}

#[tokio::test]
async fn observed_rules_change_nothing_about_what_cools_down() {
    let site = strict_site().await;
    let rate = RateLimit::new(9, Every::Day);
    let observing = || {
        Guard::builder("upstream")
            .with_rate_limit(rate.clone().observe(true), |_| "tried")
            .with_named_rate_limit(NamedRateLimit::new("api").observe(true))
            .with_named_rate_limit("trial")
            .with_semaphore(Semaphore::new(1).observe(true), |_| "tried")
            .with_named_semaphore(NamedSemaphore::new("pool").observe(true))
    };
    for (guard, key) in [
        (observing(), "retry-after:upstream"),
        (observing().with_named_semaphore("pool"), "retry-after:pool"),
        (observing().with_named_rate_limit("api"), "api"),
    ] {
        let gate = Gate::memory_with_clock(&ManualClock::new(SystemTime::now()));
        gate.register_rate_limit("api", rate.clone()).unwrap();
        gate.register_rate_limit("trial", rate.clone().observe(true))
            .unwrap();
        gate.register_semaphore("pool", Semaphore::new(1)).unwrap();
        let middleware = GuardMiddleware::new(&gate, &guard.build().unwrap(), |_| ());
        let client = ClientBuilder::new(client()).with(middleware).build();
        let request = client.get(&site.0).header("retry-after", "7");
        drop(request.send().await.unwrap());

        let mut keys = gate.status("").await.unwrap().keys;
        keys.retain(|it| it.rate_limit.iter().any(|rate| rate.cool_down.is_some()));
        assert_eq!(Vec::from_iter(keys.iter().map(|it| &it.key)), [key]);
    }
}
