use std::time::UNIX_EPOCH;

use axum::Router;
use axum::routing::get;
use tollgate::{Every, Gate, Guard, ManualClock, RateLimit};
use tollgate_http::ErrorResponse;

use crate::site::Site;

#[tokio::test]
async fn a_handler_answers_an_error_as_the_layers_do_and_shows_no_secret() {
    let gate = Gate::memory_with_clock(&ManualClock::new(UNIX_EPOCH));
    let guard = Guard::builder("g").with_rule(RateLimit::new(1, Every::Minute), |()| "secret");
    let guard = guard.build().unwrap();
    let handler = async move || -> Result<(), ErrorResponse> {
        let fail = |_| async { Err::<(), _>("secret") };
        gate.call(&guard, &()).run(fail).await?;
        Ok(())
    };
    let site = Site::serve(Router::new().route("/", get(handler))).await;

    for (status, reason, retry_after) in [
        (500, "work_failed", None),
        (429, "rate_limited", Some("60")),
    ] {
        let response = site.get("/", &[]).await;
        assert_eq!(response.status(), status);
        let header = response.headers().get("retry-after");
        assert_eq!(header.map(|it| it.to_str().unwrap()), retry_after);
        let body = response.text().await.unwrap();
        assert!(body.contains(reason) && !body.contains("secret"), "{body}");
    }
}
