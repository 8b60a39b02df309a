use std::time::{Duration, SystemTime};

use axum::extract::Path;
use axum::routing::get;
use axum::{Extension, Router};
use http::{HeaderName, StatusCode};
use tollgate::{
    Algorithm, Context, Every, Gate, Guard, Lock, ManualClock, OrderedLock, Override, Period,
    RateLimit, Suspension,
};
use tollgate_http::GuardLayer;

use crate::site::{Site, await_counts, number, ok, problem, streams, user};

fn locked(ttl: Duration) -> Guard<String> {
    let guard = Guard::builder("locked").with_lock(Lock::new().ttl(ttl), String::clone);
    guard.build().unwrap()
}

fn limited(limit: RateLimit) -> Guard<String> {
    let guard = Guard::builder("limited").with_rate_limit(limit, String::clone);
    guard.build().unwrap()
}

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_retry_at_the_quoted_second_passes_and_none_before() {
    let clock = ManualClock::new(SystemTime::now());
    let gate = Gate::memory_with_clock(&clock);
    let limit = RateLimit::new(9, Every::Hour).and(1, Duration::from_millis(2_500));
    let guard = limited(limit.algorithm(Algorithm::Sliding));
    let layer = GuardLayer::new(&gate, &guard, user);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;

    let first = site.get_as("secret", "/").await;
    assert_eq!(number(&first, "ratelimit-limit"), 1);
    assert_eq!(number(&first, "ratelimit-remaining"), 0);
    let refused = site.get_as("secret", "/").await;
    assert_eq!(refused.status(), 429);
    assert_eq!(number(&refused, "retry-after"), 3);
    assert!(!refused.text().await.unwrap().contains("secret"));

    clock.advance(Duration::from_secs(2));
    assert_eq!(number(&site.get_as("secret", "/").await, "retry-after"), 1);
    clock.advance(Duration::from_secs(1));
    assert_eq!(site.get_as("secret", "/").await.status(), 200);
}

#[tokio::test]
async fn the_permit_is_held_until_the_body_ends_or_the_client_hangs_up() {
    let gate = Gate::memory();
    let (route, mut bodies) = streams();
    let layer = GuardLayer::new(&gate, &locked(MINUTE), user);
    let site = Site::serve(Router::new().route("/", route).layer(layer)).await;

    let streaming = site.get_as("ann", "/").await;
    let refused = site.get_as("ann", "/").await;
    assert_eq!(problem(refused).await, (429, "lock_held".into()));
    drop(bodies.recv().await);
    streaming.bytes().await.unwrap();

    let abandoned = site.get_as("ann", "/").await;
    assert_eq!(abandoned.status(), 200);
    drop(abandoned);
    await_counts(&gate, 0, 0).await;
}

#[tokio::test]
async fn a_client_that_hangs_up_while_waiting_leaves_the_line() {
    let (gate, guard) = (Gate::memory(), locked(MINUTE));
    let _held = gate.call(&guard, &"ann".into()).acquire().await.unwrap();
    let layer = GuardLayer::new(&gate, &guard, user).wait(Duration::MAX);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;

    let waiting = tokio::spawn(async move { site.get_as("ann", "/").await });
    await_counts(&gate, 1, 1).await;
    waiting.abort();
    await_counts(&gate, 1, 0).await;
}

#[tokio::test]
async fn a_store_that_is_down_gives_a_503_that_does_not_name_it() {
    let gate = Gate::builder("sqlite:/dev/null/hidden.db").build().unwrap();
    let layer = GuardLayer::new(&gate, &locked(MINUTE), user);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    let response = site.get_as("ann", "/").await;
    assert_eq!(response.status(), 503);
    assert_eq!(number(&response, "retry-after"), 1);
    let text = response.text().await.unwrap();
    assert!(text.contains("store_error") && !text.contains("hidden"));
}

#[tokio::test]
async fn only_a_successful_answer_marks_the_period() {
    let gate = Gate::memory();
    let guard = Guard::builder("once").with_period(Period::new(Every::Year), String::clone);
    let answer = async |Path(code), Extension(context): Extension<Context>| {
        assert!(context.bucket().is_some());
        StatusCode::from_u16(code).unwrap()
    };
    let layer = GuardLayer::new(&gate, &guard.build().unwrap(), user);
    let site = Site::serve(Router::new().route("/{code}", get(answer)).layer(layer)).await;

    for code in [500, 404, 503, 204] {
        assert_eq!(site.get_as("ann", &format!("/{code}")).await.status(), code);
        await_counts(&gate, 0, 0).await;
    }
    let again = site.get_as("ann", "/204").await;
    assert_eq!(problem(again).await, (409, "period_done".into()));
}

#[tokio::test]
async fn a_lost_lease_stops_the_handler_and_cuts_a_body_short() {
    let clock = ManualClock::new(SystemTime::now());
    let gate = Gate::memory_with_clock(&clock);
    let (stream, _bodies) = streams();
    let app = Router::new()
        .route("/hang", get(std::future::pending::<()>))
        .route("/stream", stream)
        .layer(GuardLayer::new(&gate, &locked(MINUTE), user));
    let site = Site::serve(app).await;

    let streaming = site.get_as("ann", "/stream").await;
    let hanging = tokio::spawn(async move { site.get_as("bob", "/hang").await });
    await_counts(&gate, 2, 0).await;
    gate.release("ann").await.unwrap();
    gate.release("bob").await.unwrap();
    clock.advance(MINUTE / 2);
    let stopped = hanging.await.unwrap();
    assert_eq!(problem(stopped).await, (503, "lease_lost".into()));
    assert!(streaming.bytes().await.is_err());
}

#[tokio::test]
async fn requests_run_in_the_order_of_their_tickets() {
    let gate = Gate::memory();
    let guard = Guard::builder("line").with_ordered_lock(OrderedLock::new(), String::clone);
    let guard = guard.build().unwrap();
    let first = gate.issue(&guard, &"ann".into()).await.unwrap().to_string();
    let second = gate.issue(&guard, &"ann".into()).await.unwrap().to_string();
    let layer = GuardLayer::new(&gate, &guard, user);
    let layer = layer.ticket_header(HeaderName::from_static("ticket"));
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    let send = async |ticket| site.get("/", &[("user", "ann"), ("ticket", ticket)]).await;

    assert_eq!(problem(send("nonsense").await).await.0, 400);
    let anothers = site.get("/", &[("user", "bob"), ("ticket", &first)]).await;
    assert_eq!(anothers.status(), 400);
    assert!(!anothers.text().await.unwrap().contains("bob"));
    assert_eq!(problem(send(&second).await).await.1, "not_your_turn");
    assert_eq!(send(&first).await.text().await.unwrap(), "ok");
    assert_eq!(send(&second).await.status(), 200);
}

#[tokio::test]
async fn a_cost_that_can_never_fit_is_not_told_to_retry() {
    let guard = limited(RateLimit::new(1, Every::Day).cost(2));
    let layer = GuardLayer::new(&Gate::memory(), &guard, user);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    let response = site.get_as("ann", "/").await;
    assert!(!response.headers().contains_key("retry-after"));
    assert_eq!(problem(response).await, (422, "cost_over_limit".into()));
}

#[tokio::test]
async fn a_suspension_is_a_503_that_keeps_the_operators_words_back() {
    let gate = Gate::memory_with_clock(&ManualClock::new(SystemTime::now()));
    let layer = GuardLayer::new(&gate, &limited(RateLimit::new(9, Every::Hour)), user);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    for (suspension, seconds) in [
        (Suspension::key("ann").lasting(MINUTE), 60),
        (Suspension::key("ann"), 1),
    ] {
        let suspension = suspension.why("secret\r\nx-secret: 1").by("secret");
        gate.suspend(suspension).await.unwrap();
        let refused = site.get_as("ann", "/").await;
        assert_eq!(number(&refused, "retry-after"), seconds);
        let headers = format!("{:?}", refused.headers());
        assert!(!headers.contains("secret") && !headers.contains("ratelimit"));
        assert!(!refused.text().await.unwrap().contains("secret"));
    }
    let refused = site.get_as("ann", "/").await;
    assert_eq!(problem(refused).await, (503, "suspended".into()));
    assert_eq!(site.get_as("bob", "/").await.status(), 200);
}

#[tokio::test]
async fn headers_show_the_limit_in_force_and_no_observed_one() {
    let gate = Gate::memory_with_clock(&ManualClock::new(SystemTime::now()));
    let guard = Guard::builder("limited")
        .with_rate_limit(RateLimit::new(9, Every::Hour), String::clone)
        .with_rate_limit(RateLimit::new(1, Every::Hour).observe(true), String::clone);
    let layer = GuardLayer::new(&gate, &guard.build().unwrap(), user);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    let answer = async || {
        let response = site.get_as("ann", "/").await;
        let limit = number(&response, "ratelimit-limit");
        (response.status().as_u16(), limit)
    };
    assert_eq!(answer().await, (200, 9));
    let ceiling = Override::rate("ann", [(2, Every::Hour)]).why("secret");
    gate.set_override(ceiling).await.unwrap();
    assert_eq!([answer().await, answer().await], [(200, 2), (429, 2)]);
    let refusal = site.get_as("ann", "/").await.text().await.unwrap();
    assert!(!refusal.contains("secret"));
}
