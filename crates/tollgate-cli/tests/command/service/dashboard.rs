use std::time::Duration;

use serde_json::{Value, json};
use tollgate::{Every, Guard, RateLimit};
use tollgate_testkit::Redis;

use super::browser::{Browser, ENTER, ESCAPE, TAB};
use super::http::Sent;
use super::server::{BOTH_TOKENS, OPERATOR_TOKEN, POLICY, Server, TOKEN, ledger, lock, with};
use crate::sandbox::{AWKWARD, eventually};

const SHOP: &str = r#"
[guards.charge]
rate_limit = { key = "stripe", limits = { "2s" = 40, year = 600 }, algorithm = "sliding", cost = "{cost}" }

[guards.mail]
rate_limit = { key = "mail:acme", limits = { year = 500 }, cost = 500 }

[guards.render]
semaphore = { key = "video-render", limit = 4, weight = "{weight}", ttl = "5m" }
"#;

/// A service with something of each kind to show, and the requests that wait in its lines.
fn busy_shop() -> (Server, Vec<Sent>) {
    let server = Server::start_with(&format!("namespace = 'shop'{POLICY}{SHOP}"), &[], &[]);
    let admit = |guard, inputs| {
        server
            .post("admit", json!({ "guard": guard, "inputs": inputs }))
            .ok()
    };
    admit("refund", json!({ "order_id": 1042 }));
    let refund = json!({ "guard": "refund", "inputs": { "order_id": 1042 }, "wait_ms": 60_000 });
    let waiters = vec![
        server.begin("admit", refund.clone()),
        server.begin("admit", refund),
    ];
    admit("mail", Value::Null);
    admit("render", json!({ "weight": 2 }));
    admit("render", json!({ "weight": 1 }));
    admit("charge", json!({ "cost": 5 }));
    server
        .finish(&admit("bill", Value::Null)["permit"], "success")
        .ok();
    let [first, ..] = [(); 4].map(|()| server.post("tickets", ledger()).ok()["ticket"].take());
    let running = server.post("admit", with(ledger(), "ticket", first)).ok();
    server.finish(&running["permit"], "failure").ok();
    server.await_waiters(2);
    (server, waiters)
}

fn row(key: &str) -> String {
    format!("tr[data-id^='[\"{key}\"']")
}

#[test]
fn it_says_why_work_is_not_running_with_the_most_urgent_first() {
    let browser = Browser::start();
    let (server, _waiters) = busy_shop();
    browser.open(&server.url());
    for (key, text) in [
        ("account:7", "Halted Ticket 1 failed, with 3 behind it."),
        ("order:1042", "holds refund@"),
        ("order:1042", "s left waits refund@"),
        ("mail:acme", "Used up 500 per year."),
        ("video-render", "3 / 4 slots"),
        ("bill", "Done Further runs for"),
    ] {
        browser.await_text(&row(key), text);
    }
    let order = "account:7 mail:acme order:1042 video-render bill stripe";
    assert_eq!(browser.text("#rows .key"), order);
    assert_eq!(browser.text("#sign-in, #error, #empty, dialog"), "");
    browser.await_text(
        "#totals",
        "Stuck lines 1 Blocking keys 2 Holders 3 Waiters 2",
    );

    for cost in [9, 14, 6, 22, 11, 3, 16, 12, 7] {
        let points = || browser.value("document.querySelector('#chart polyline').points.length");
        let before = points();
        server.post(
            "admit",
            json!({ "guard": "charge", "inputs": { "cost": cost } }),
        );
        eventually("the chart's next point", || points() != before);
    }
    browser.await_text("#chart li", "video-render slots 75%");
    let bar = json!(format!("{} .meter rect", row("video-render")));
    let width = browser.value(&format!(
        "document.querySelector({bar}).getAttribute('width')"
    ));
    assert_eq!(width, "75%");

    let [light, dark] = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.screenshot(&format!("dashboard-{scheme}"));
        browser.value("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(light, dark);
    browser.resize(390, 1400);
    browser.screenshot("dashboard-narrow");
    assert_eq!(
        browser.value("document.documentElement.scrollWidth <= innerWidth"),
        true
    );

    let origins =
        "[...new Set(performance.getEntriesByType('resource').map(it => new URL(it.name).origin))]";
    assert_eq!(browser.value(origins), json!([server.url()]));
    assert_eq!(browser.errors(), [] as [Value; 0]);

    browser.click("#blocking");
    browser.await_text("#page", "3 keys");
    drop(server);
    browser.await_text("#error", "the service does not answer");
}

#[test]
fn an_operator_signs_in_searches_and_confirms_by_keyboard() {
    let browser = Browser::start();
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    let permit = server.hold("deploy");
    server.hold("other");
    browser.open(&server.url());
    browser.await_text("#sign-in", "needs its token");
    browser.press(&format!("wrong{ENTER}"));
    browser.await_text("#sign-in", "not this service's token");
    browser.press(&format!("{TOKEN}{ENTER}"));
    browser.await_text("#page", "2 keys");

    browser.press("/dep");
    browser.await_text("#page", "1 key");
    browser.press(&TAB.repeat(4));
    let before = browser.text("#rows");
    eventually("an update", || browser.text("#rows") != before);
    assert_eq!(browser.focused(), "Release: lock deploy");

    for way_out in [ESCAPE, ENTER] {
        browser.press(ENTER);
        browser.await_text("dialog", "Release this lock? deploy");
        browser.press(way_out);
        assert_eq!(browser.focused(), "Release: lock deploy");
    }
    browser.press(&[ENTER, TAB, ENTER].concat());
    browser.await_text("dialog", "needs the operator token");
    browser.screenshot("dashboard-confirm");
    server.post("renew", json!({ "permit": permit })).ok();

    browser.press(&format!("{OPERATOR_TOKEN}{ENTER}"));
    browser.await_text("#notice", "Released 1 lease");
    server
        .post("renew", json!({ "permit": permit }))
        .problem(410, "lease_lost");
}

#[test]
fn skip_reset_and_a_forced_release_take_effect_and_keys_stay_text() {
    let browser = Browser::start();
    let (server, waiters) = busy_shop();
    let markup = "<img src=x onerror=\"document.title='run'\">\n";
    server.hold(markup);
    browser.open(&server.url());
    browser.await_text("#rows", "<img src=x onerror=\"document.title='run'\">\\n");
    let act = |row: &str, action: &str, is_forced| {
        browser.click(&format!("{row} [data-id={action}]"));
        if is_forced {
            browser.click("#force");
        }
        assert_eq!(
            browser.value("document.querySelectorAll('main img, dialog img').length"),
            0
        );
        browser.click("#confirm-go");
        eventually("the dialog's end", || browser.text("dialog").is_empty());
    };

    act(&row("account:7"), "skip", false);
    browser.await_text(&row("account:7"), "Ticket 2 is next");
    act(&row("bill"), "reset", false);
    server.post("check", json!({ "guard": "bill" })).ok();
    act("tr[data-id*=img]", "release", true);
    server.post("check", lock(markup)).ok();
    assert_eq!(browser.errors(), [] as [Value; 0]);
    drop(waiters);
}

#[test]
fn it_shows_the_controls_on_every_page_and_their_words_stay_text() {
    let browser = Browser::start();
    let server = Server::start();
    server.post("admit", with(lock("a"), "label", AWKWARD)).ok();
    let suspension = json!({ "key": "a", "why": AWKWARD });
    server.operate("suspend", suspension).ok();
    // More controls than a page of status holds, and then more keys.
    for index in 0..60 {
        let order = json!({ "key": format!("tenant:{index}"), "limit": "5/min" });
        server.operate("override", order).ok();
    }
    for index in 0..210 {
        server.hold(&format!("b{index}"));
    }
    browser.open(&server.url());
    browser.await_text("#controls", r"Suspended a: a\u001b[2J");
    browser.await_text("#controls", "Overridden tenant:0 to at most 5 per minute");
    browser.await_text(&row("a"), "Suspended An operator");
    browser.await_text(&row("a"), "<img src=x>");
    let images = browser.value("document.querySelectorAll('main img').length");
    assert_eq!(images, 0);
    browser.screenshot("dashboard-controls");

    browser.click("#next");
    browser.await_text("#page", "Page 2");
    browser.await_text("#controls", "and 51 more");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn a_page_from_another_origin_can_neither_read_nor_act() {
    let browser = Browser::start();
    let (server, other) = (Server::start(), Server::start());
    let permit = server.hold("k");
    // Any page on another port will do, if no security policy of its own holds it back.
    browser.open(&format!("{}/metrics", other.url()));
    let url = server.url();
    let read = format!("fetch('{url}/v1/status').then(() => 'read', () => 'blocked')");
    assert_eq!(browser.value(&read), "blocked");
    let options = r#"{method: 'POST', mode: 'no-cors', body: '{"key": "k"}'}"#;
    browser.value(&format!(
        "fetch('{url}/v1/operator/release', {options}).then(() => 0, () => 0)"
    ));

    let refused = r#"{route="/v1/operator/release",status="403"} 1"#;
    assert!(server.get("/metrics").text.contains(refused));
    server.post("renew", json!({ "permit": permit })).ok();
}

#[test]
fn it_pages_and_searches_through_100_000_keys() {
    let browser = Browser::start();
    let redis = Redis::start();
    let gate = tollgate::Gate::builder(redis.url()).store_timeout(Duration::from_secs(60));
    let gate = gate.build().unwrap();
    // Each call fills 25 keys.
    let add_rate = |guard: tollgate::GuardBuilder<u32>, index| {
        let key = move |call: &u32| format!("user:{:05}", 25 * call + index);
        guard.with_rate_limit(RateLimit::new(9, Every::Year), key)
    };
    let guard = (0..25)
        .fold(Guard::builder("fill"), add_rate)
        .build()
        .unwrap();
    for call in 0..4_000 {
        drop(pollster::block_on(gate.call(&guard, &call).acquire()).unwrap());
    }
    let server = Server::start_with(POLICY, &["--store", &redis.url()], &[]);
    browser.open(&server.url());

    browser.await_text("#page", "Page 1");
    let first_page = browser.text("#rows .key");
    assert!((50..200).contains(&first_page.split(' ').count()));
    browser.click("#next");
    browser.await_text("#page", "Page 2");
    assert!(
        browser
            .text("#rows .key")
            .split(' ')
            .all(|key| !first_page.contains(key))
    );
    browser.click("#previous");
    browser.await_text("#page", "Page 1");

    browser.press("/user:9999");
    browser.await_text("#page", "Page 1 · 10 keys");
    browser.await_text("#rows", "user:99999 rate limit Has room 1 / 9 per year");
}
