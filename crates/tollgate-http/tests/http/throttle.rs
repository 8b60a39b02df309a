use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::Router;
use tollgate::{Algorithm, Every, Gate, Guard, RateLimit, Suspension, Throttle};
use tollgate_http::{GuardLayer, ThrottleLayer};

use crate::site::{Site, number, ok, problem, streams, user};

/// The throttle's minute is the real one, so a test must not straddle two.
async fn leave_the_end_of_the_minute() {
    let second = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    while second().as_secs() % 60 >= 55 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
async fn each_key_has_one_budget_across_routes() {
    let app = Router::new().route("/a", ok()).route("/b", ok());
    let site = Site::serve(app.layer(ThrottleLayer::new(user).per_minute(2))).await;
    leave_the_end_of_the_minute().await;

    for (path, remaining) in [("/a", 1), ("/b", 0)] {
        let response = site.get_as("ann", path).await;
        assert_eq!(number(&response, "ratelimit-limit"), 2);
        assert_eq!(number(&response, "ratelimit-remaining"), remaining);
        assert_eq!(response.content_length(), Some(2));
    }
    let refused = site.get_as("ann", "/a").await;
    assert!((1..=60).contains(&number(&refused, "retry-after")));
    assert_eq!(number(&refused, "ratelimit-remaining"), 0);
    assert_eq!(problem(refused).await, (429, "rate_limited".into()));
    assert_eq!(site.get_as("bob", "/a").await.status(), 200);
}

#[tokio::test]
async fn a_slot_is_held_until_the_body_ends_and_a_full_house_charges_nothing() {
    let (route, mut bodies) = streams();
    let throttle = Arc::new(Throttle::new());
    let layer = ThrottleLayer::new(user).at_once(1).per_minute(9);
    let app = Router::new().route("/", route);
    let site = Site::serve(app.layer(layer.throttle(throttle.clone()))).await;

    let streaming = site.get_as("ann", "/").await;
    let refused = site.get_as("bob", "/").await;
    assert_eq!(number(&refused, "retry-after"), 1);
    assert_eq!(problem(refused).await, (503, "capacity_exceeded".into()));
    assert_eq!(throttle.charged_to("bob"), 0);

    drop(bodies.recv().await);
    streaming.bytes().await.unwrap();
    assert_eq!(throttle.in_flight(), 0);
}

#[tokio::test]
async fn a_missing_or_oversized_key_is_not_served() {
    let layer = ThrottleLayer::new(user).per_minute(9);
    let site = Site::serve(Router::new().route("/", ok()).layer(layer)).await;
    let missing = site.get("/", &[]).await;
    assert_eq!(problem(missing).await, (400, "no_key".into()));
    let oversized = site.get_as(&"x".repeat(1_025), "/").await;
    assert_eq!(problem(oversized).await, (400, "invalid".into()));
}

#[tokio::test]
async fn stacked_layers_show_the_tighter_window() {
    for (inner, outer) in [(3, 100), (100, 3)] {
        let app = Router::new()
            .route("/", ok())
            .layer(ThrottleLayer::new(user).per_minute(inner))
            .layer(ThrottleLayer::new(user).per_minute(outer));
        let response = Site::serve(app).await.get_as("ann", "/").await;
        assert_eq!(number(&response, "ratelimit-limit"), 3);
    }
}

#[tokio::test]
async fn outer_layers_leave_the_headers_of_a_refusal_and_a_suspension_alone() {
    let gate = Gate::memory();
    let layer = |key: &'static str, limit, cost| {
        let rate = RateLimit::new(limit, Every::Hour).algorithm(Algorithm::Sliding);
        let guard = Guard::builder(key).with_rate_limit(rate.cost(cost), move |_: &String| key);
        GuardLayer::new(&gate, &guard.build().unwrap(), user)
    };
    let app = Router::new()
        .route("/", ok())
        .layer(layer("tokens", 900, 500))
        .layer(layer("requests", 50, 1))
        .layer(ThrottleLayer::new(user).per_minute(100));
    let site = Site::serve(app).await;
    assert_eq!(site.get_as("ann", "/").await.status(), 200);

    let refused = site.get_as("ann", "/").await;
    assert_eq!(refused.status(), 429);
    assert_eq!(number(&refused, "ratelimit-limit"), 900);

    gate.suspend(Suspension::key("tokens")).await.unwrap();
    let suspended = site.get_as("ann", "/").await;
    assert_eq!(suspended.status(), 503);
    assert!(!suspended.headers().contains_key("ratelimit-limit"));
}
