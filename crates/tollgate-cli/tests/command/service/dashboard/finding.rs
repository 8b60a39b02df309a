//! Finding what matters among many keys, in the page, the service and the command.

use std::time::Duration;

use serde_json::{Value, json};
use tollgate::{Every, Gate, Guard, GuardBuilder, RateLimit};
use tollgate_testkit::Redis;

use super::row;
use super::shop::{self, FILE, day};
use crate::service::browser::Browser;
use crate::service::server::{Server, tokens, with};

const KEYS_IN_ROWS: &str = "li.row > div > a.key";

/// Charges the rate keys `user:00000` and so on.
fn use_rates(store: &str, count: u32) {
    const PER_CALL: u32 = 25;
    let gate = Gate::builder(store).namespace("shop");
    let gate = gate.store_timeout(Duration::from_secs(60)).build().unwrap();
    let add_rate = |guard: GuardBuilder<u32>, index| {
        let key = move |call: &u32| format!("user:{:05}", PER_CALL * call + index);
        guard.with_rate_limit(RateLimit::new(9, Every::Year), key)
    };
    let guard = (0..PER_CALL).fold(Guard::builder("fill"), add_rate);
    let guard = guard.build().unwrap();
    for call in 0..count / PER_CALL {
        drop(pollster::block_on(gate.call(&guard, &call).acquire()).unwrap());
    }
}

fn names(mut status: Value) -> Vec<Value> {
    let keys = status["keys"].as_array_mut().unwrap();
    keys.iter_mut().map(|key| key["key"].take()).collect()
}

fn found_by_command(server: &Server, flags: &str) -> Vec<Value> {
    let line = format!("tollgate status --json {flags}");
    names(server.sandbox.sh(&line).exits(0).json())
}

fn found_by_service(server: &Server, query: &str) -> Vec<Value> {
    let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(next) = cursor {
        let next = serde_urlencoded::to_string([("cursor", next)]).unwrap();
        let page = server.get(&format!("/v1/status?limit=1000&{next}&{query}"));
        cursor = page.json["next"].as_str().map(str::to_owned);
        found.extend(names(page.ok()));
    }
    found.sort_by_key(Value::to_string);
    found
}

#[test]
fn one_halted_line_is_found_among_100_000_keys_without_a_scan_for_each_request() {
    let redis = Redis::start();
    use_rates(&redis.url(), 100_000);
    let browser = Browser::start();
    let server = shop::plain(&redis.url());
    shop::halt_a_line(&server);
    browser.visit(&server, "now");
    browser.await_exactly("#totals dd", "1 0 0 0 0 0");
    browser.await_exactly(KEYS_IN_ROWS, "account:7");
    assert_eq!(found_by_command(&server, "--blocking"), ["account:7"]);

    browser.visit(&server, "keys");
    browser.await_text("#coverage", "100,001 keys");
    browser.await_text("li.row:first-child", "Halted");
    browser.click("#next");
    browser.await_text("li.row:first-child", "user:00049");
    browser.press("/:9999");
    browser.await_text("#coverage", "10 of 100,001 keys");
    browser.await_text(&row("user:99999", "rate_limit"), "1 / 9 per year");
    drop(browser);

    let scans = || {
        let stats = redis.command(&["INFO", "commandstats"]);
        let stats = format!("{stats:?}");
        let (_, rest) = stats.split_once("cmdstat_scan:calls=").unwrap();
        rest.split(',').next().unwrap().parse::<u64>().unwrap()
    };
    let start = scans();
    found_by_command(&server, "--blocking");
    let (one_pass, start) = (scans() - start, scans());
    std::thread::scope(|tabs| {
        for _ in 0..40 {
            tabs.spawn(|| server.get("/dashboard/data/now").ok());
        }
    });
    assert!(scans() - start < 10 * one_pass);
}

#[test]
fn a_search_finds_any_part_of_a_key_guard_or_holder() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let refund = json!({ "guard": "refund", "inputs": { "order_id": 42 } });
    server.post("admit", with(refund, "label", "Checkout")).ok();
    let _job = server.sandbox.hold("--semaphore other=1");

    for search in ["r:42", " order:42 ", "REFUND", "checkout", "42 refund"] {
        let query = serde_urlencoded::to_string([("search", search)]).unwrap();
        browser.visit(&server, &format!("keys?{query}"));
        browser.await_exactly(KEYS_IN_ROWS, "order:42");
        assert_eq!(found_by_service(&server, &query), ["order:42"]);
        let flags = format!("--search '{search}'");
        assert_eq!(found_by_command(&server, &flags), ["order:42"]);
    }
    browser.press("/42");
    browser.await_text("#rows", "order:42");

    browser.press("x-y");
    browser.await_text("#empty", "No key, holder or waiter matches “42x-y”.");
    browser.await_text("#empty", "Work can still be held up by a control");
    let by_prefix = server.sandbox.sh("tollgate status 42").exits(0);
    by_prefix.shows("use --search");
}

#[test]
fn a_search_finds_a_waiter_far_back_in_a_rates_line() {
    let server = shop::plain(FILE);
    let cool_down = json!({ "key": "tokens", "for_ms": 50_000 });
    server.post("cool-down", cool_down).ok();
    let patient = with(tokens(1), "wait_ms", 60_000);
    let wait = |place| {
        server.wait_with(
            with(patient.clone(), "label", format!("job-{place}")),
            place,
        )
    };
    let _waiters = Vec::from_iter((1..=40).map(wait));
    let found = server.get("/dashboard/data/keys?search=job-40").ok();
    assert_eq!(found["view"]["rows"][0]["key"], "tokens");
}

#[test]
fn only_keys_that_somebody_waits_for_hold_work_up() {
    let server = shop::plain(FILE);
    let gate = Gate::builder(format!(
        "sqlite:{}",
        server.sandbox.path("state.db").display()
    ));
    let gate = gate
        .namespace("shop")
        .store_timeout(Duration::from_secs(60));
    let gate = gate.build().unwrap();
    let add_lock = |guard: GuardBuilder<u32>, index| {
        let lock = tollgate::Lock::new().ttl(Duration::from_secs(3_600));
        guard.with_lock(lock, move |call: &u32| format!("job:{}", 25 * call + index))
    };
    let guard = (0..25).fold(Guard::builder("fill"), add_lock);
    let guard = guard.build().unwrap();
    let hold = |call| pollster::block_on(gate.call(&guard, &call).acquire()).unwrap();
    let _permits = Vec::from_iter((0..80).map(hold));
    let _waiter = (server.sandbox).start("--lock free --lock job:1234 --wait 5m", "true");

    let browser = Browser::start();
    browser.visit(&server, "keys");
    browser.await_text("#coverage", "2,001 keys");
    browser.click("#blocking");
    browser.await_text("#coverage", "2 of 2,001 keys");
    browser.await_exactly(KEYS_IN_ROWS, "free job:1234");
    browser.await_text(&row("free", "lock"), "Reserved");
    let blocking = ["free", "job:1234"];
    assert_eq!(found_by_command(&server, "--blocking"), blocking);
    assert_eq!(found_by_service(&server, "blocking=true"), blocking);
}

#[test]
fn a_period_is_one_row_newest_first_with_its_missed_days_marked() {
    let redis = Redis::start();
    let server = shop::plain(&redis.url());
    let missed = [3, 40];
    shop::back_up(&server, (1..=61).filter(|ago| !missed.contains(ago)));
    // Redis then gives the days in many pages.
    use_rates(&redis.url(), 2_000);
    let browser = Browser::start();
    browser.visit(&server, "keys?search=backup");
    browser.await_exactly(KEYS_IN_ROWS, "backup");
    let caption = format!("Buckets, back from {}. Missed {}.", day(1), day(3));
    browser.await_text("#rows", &caption);

    browser.click(KEYS_IN_ROWS);
    let state = |ago| {
        if missed.contains(&ago) {
            "missed"
        } else {
            "done"
        }
    };
    let days = Vec::from_iter((1..=61).map(|ago| format!("{} {}", state(ago), day(ago))));
    browser.await_exactly("#buckets .split > :first-child", &days.join(" "));

    let status = server.sandbox.sh("tollgate status backup").exits(0).stdout;
    let lines = Vec::from_iter(
        status
            .lines()
            .skip_while(|line| !line.starts_with("backup")),
    );
    assert_eq!(lines.len(), 61, "{status}");
    for (line, ago) in lines.iter().zip(1..) {
        assert!(line.contains(&day(ago)), "{status}");
        assert_eq!(line.contains("MISSED"), missed.contains(&ago), "{status}");
    }
}
