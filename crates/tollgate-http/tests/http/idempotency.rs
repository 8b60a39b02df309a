use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::extract::Path;
use axum::routing::any;
use http::StatusCode;
use reqwest::{RequestBuilder, Response};
use tokio::sync::watch;
use tollgate::{Admission, Gate, Guard, ManualClock, Once, RuleKind};
use tollgate_http::IdempotencyLayer;

use crate::site::{Site, await_counts, client, problem, user};

const DAY: Duration = Duration::from_secs(86_400);

/// Charges a card, waits until it is open, and answers with the status and size in its path.
struct Till {
    gate: Gate,
    clock: ManualClock,
    site: Site,
    charges: Arc<AtomicU32>,
    is_open: watch::Sender<bool>,
}

impl Till {
    async fn start(adjust: fn(IdempotencyLayer) -> IdempotencyLayer) -> Till {
        let clock = ManualClock::new(SystemTime::now());
        let gate = Gate::memory_with_clock(&clock);
        let (charges, is_open) = (Arc::new(AtomicU32::new(0)), watch::Sender::new(true));
        let (counter, mut opening) = (charges.clone(), is_open.subscribe());
        let pay = |Path((status, padding)): Path<(u16, usize)>, order: String| async move {
            let charge = counter.fetch_add(1, SeqCst) + 1;
            opening.wait_for(|is_open| *is_open).await.unwrap();
            let status = StatusCode::from_u16(status).expect("the test asked for a panic");
            let receipt = format!("charge {charge}\n\nfor {order}{}", " ".repeat(padding));
            (
                status,
                [("location", format!("/charges/{charge}"))],
                receipt,
            )
        };
        let layer = adjust(IdempotencyLayer::new(&gate, user, DAY).unwrap());
        let app = Router::new().route("/{status}/{padding}", any(pay));
        Till {
            site: Site::serve(app.layer(layer)).await,
            gate,
            clock,
            charges,
            is_open,
        }
    }

    fn request(&self, path: &str, user: &str) -> RequestBuilder {
        let request = client().post(format!("{}{path}", self.site.0));
        request.header("user", user).body("tea")
    }

    fn payment(&self, path: &str, key: &str) -> RequestBuilder {
        self.request(path, "ann").header("idempotency-key", key)
    }

    async fn pay(&self, path: &str, key: &str) -> Response {
        self.payment(path, key).send().await.unwrap()
    }

    fn charges(&self) -> u32 {
        self.charges.load(SeqCst)
    }
}

fn is_replayed(response: &Response) -> bool {
    response.headers().contains_key("idempotent-replayed")
}

async fn answer(response: Response) -> (u16, String, String) {
    let location = response.headers()["location"].to_str().unwrap().to_owned();
    let status = response.status().as_u16();
    (status, location, response.text().await.unwrap())
}

fn first_charge(status: u16) -> (u16, String, String) {
    (status, "/charges/1".into(), "charge 1\n\nfor tea".into())
}

#[tokio::test]
async fn fifty_duplicates_of_which_some_hang_up_give_one_charge_and_equal_answers() {
    let till = Till::start(|layer| layer).await;
    till.is_open.send_replace(false);
    let send = || tokio::spawn(till.payment("/201/0", "order-1").send());
    let first = send();
    await_counts(&till.gate, 1, 0).await;
    let mut duplicates = Vec::from_iter((1..50).map(|_| send()));
    await_counts(&till.gate, 1, 49).await;

    first.abort();
    duplicates.drain(..19).for_each(|client| client.abort());
    await_counts(&till.gate, 1, 30).await;
    till.is_open.send_replace(true);

    duplicates.extend((0..20).map(|_| send()));
    for client in duplicates {
        let response = client.await.unwrap().unwrap();
        assert!(is_replayed(&response));
        assert_eq!(answer(response).await, first_charge(201));
    }
    assert_eq!(till.charges(), 1);
}

/// Records outlive an upgrade, so the texts here may never change.
#[tokio::test]
async fn a_response_is_stored_and_read_in_the_form_of_release_0_2() {
    let till = Till::start(|layer| layer).await;
    let once = Guard::builder("plain").with_once(Once::new(DAY), str::to_owned);
    let once = once.build().unwrap();
    let acquire = async |key: &str| {
        let key = format!("idempotency:49915e0d7d4b402e3017d010bc1c0e83:{key}");
        let call = till.gate.call(&once, &key);
        let call = call.fingerprint("POST /201/0?a=b\ntea");
        call.acquire().await.unwrap()
    };
    let stored = "201\ncontent-type:text/plain; charset=utf-8\nlocation:/charges/1\n\n\
                  charge 1\n\nfor tea";

    let earlier = acquire("old").await.permit().unwrap();
    earlier.set_result(stored);
    assert!(earlier.succeed().await.is_recorded());
    let replayed = till.pay("/201/0?a=b", "old").await;
    assert_eq!(answer(replayed).await, first_charge(201));
    assert_eq!(till.charges(), 0);

    till.pay("/201/0?a=b", "new").await;
    let Admission::Skipped(done) = acquire("new").await else {
        panic!("the response is under another key");
    };
    assert_eq!(done.result().map(str::from_utf8), Some(Ok(stored)));
}

#[tokio::test]
async fn every_response_is_replayed_for_retain_but_a_429_or_a_503() {
    for (status, charges) in [(200, 1), (402, 1), (500, 1), (429, 2), (503, 2)] {
        let (till, path) = (Till::start(|layer| layer).await, format!("/{status}/0"));
        let first = till.pay(&path, "k").await;
        assert!(!is_replayed(&first));
        assert_eq!(answer(first).await, first_charge(status));
        assert_eq!(till.pay(&path, "k").await.status(), status);
        assert_eq!(till.charges(), charges, "{status}");

        till.clock.jump(DAY);
        assert!(!is_replayed(&till.pay(&path, "k").await));
    }
}

#[tokio::test]
async fn a_response_too_large_to_store_reaches_its_client_whole_and_is_replayed_as_a_409() {
    for padding in [65_500, 3_000_000] {
        let (till, path) = (Till::start(|it| it).await, format!("/200/{padding}"));
        let whole = till.pay(&path, "k").await.text().await.unwrap();
        assert_eq!(whole.len(), first_charge(200).2.len() + padding);
        let repeat = till.pay(&path, "k").await;
        assert_eq!(problem(repeat).await, (409, "once_done".into()));
        assert_eq!(till.charges(), 1);
    }
}

#[tokio::test]
async fn a_key_belongs_to_one_caller_and_one_request() {
    let till = Till::start(|layer| layer).await;
    till.pay("/200/0", "k").await;
    assert!(is_replayed(&till.pay("/200/0", " \"k\" ").await));

    let other_body = till.payment("/200/0", "k").body("coffee");
    for other in [other_body, till.payment("/200/0?tip=1", "k")] {
        let problem = problem(other.send().await.unwrap()).await;
        assert_eq!(problem, (422, "fingerprint_mismatch".into()));
    }
    assert_eq!(till.charges(), 1);

    let of_bob = till.request("/200/0", "bob").header("idempotency-key", "k");
    assert!(!is_replayed(&of_bob.send().await.unwrap()));
    await_counts(&till.gate, 0, 0).await;
    let keys = till.gate.status("").await.unwrap().keys;
    assert_eq!(keys.len(), 2);
    for key in keys {
        assert!(key.rule == RuleKind::Once && !key.key.contains("ann") && !key.key.contains("bob"));
    }
}

#[tokio::test]
async fn a_duplicate_that_cannot_wait_gets_a_409() {
    let till = Till::start(|layer| layer.wait(Duration::ZERO)).await;
    till.is_open.send_replace(false);
    let first = tokio::spawn(till.payment("/200/0", "k").send());
    await_counts(&till.gate, 1, 0).await;
    let duplicate = till.pay("/200/0", "k").await;
    assert_eq!(duplicate.headers()["retry-after"], "1");
    assert_eq!(problem(duplicate).await, (409, "once_running".into()));
    till.is_open.send_replace(true);
    let first = first.await.unwrap().unwrap();
    assert_eq!(answer(first).await, first_charge(200));
}

#[tokio::test]
async fn a_handler_that_has_lost_its_lease_runs_to_its_end_and_is_replayed() {
    let till = Till::start(|layer| layer).await;
    till.is_open.send_replace(false);
    let first = tokio::spawn(till.payment("/200/0", "k").send());
    await_counts(&till.gate, 1, 0).await;
    till.clock.jump(DAY / 2);
    await_counts(&till.gate, 0, 0).await;
    till.is_open.send_replace(true);

    let first = first.await.unwrap().unwrap();
    assert_eq!(answer(first).await, first_charge(200));
    till.clock.advance(Duration::ZERO);
    let repeat = till.pay("/200/0", "k").await;
    assert_eq!(answer(repeat).await, first_charge(200));
}

#[tokio::test]
async fn a_handler_that_panics_leaves_its_key_open() {
    let till = Till::start(|layer| layer).await;
    for charges in 1..=2 {
        assert!(till.payment("/0/0", "k").send().await.is_err());
        assert_eq!(till.charges(), charges);
    }
}

#[tokio::test]
async fn a_request_with_no_key_or_a_safe_method_just_runs() {
    let till = Till::start(|layer| layer.max_body(1)).await;
    for _ in 0..2 {
        till.request("/200/0", "ann").send().await.unwrap();
        till.site.get("/200/0", &[("idempotency-key", "k")]).await;
    }
    assert_eq!(till.charges(), 4);
}

#[tokio::test]
async fn a_bad_request_is_refused_before_its_handler() {
    let till = Till::start(|layer| layer.required(true).max_body(3)).await;
    let anonymous = client().post(format!("{}/200/0", till.site.0));
    let twice = till.payment("/200/0", "a").header("idempotency-key", "b");
    for (request, status) in [
        (till.request("/200/0", "ann"), 400),
        (till.payment("/200/0", "\"\""), 400),
        (till.payment("/200/0", &"k".repeat(256)), 400),
        (
            till.request("/200/0", "ann")
                .header("idempotency-key", "thé".as_bytes()),
            400,
        ),
        (twice, 400),
        (anonymous.header("idempotency-key", "k"), 400),
        (till.payment("/200/0", "k").body("teas"), 413),
    ] {
        assert_eq!(problem(request.send().await.unwrap()).await.0, status);
    }
    assert_eq!(till.charges(), 0);
    assert_eq!(till.pay("/200/0", &"k".repeat(255)).await.status(), 200);
}

#[tokio::test]
async fn a_layer_that_is_added_twice_does_not_wait_for_itself() {
    let layer = IdempotencyLayer::new(&Gate::memory(), user, DAY).unwrap();
    let layer = layer.wait(Duration::ZERO);
    let app = Router::new().route("/", any(|| async { "paid" }));
    let site = Site::serve(app.layer(layer.clone()).layer(layer)).await;
    for is_repeat in [false, true] {
        let request = client().post(format!("{}/", site.0)).header("user", "ann");
        let request = request.header("idempotency-key", "order-1");
        let response = request.send().await.unwrap();
        assert_eq!(is_replayed(&response), is_repeat);
        assert_eq!(response.text().await.unwrap(), "paid");
    }
}
