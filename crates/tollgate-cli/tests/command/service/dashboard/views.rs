//! What each view says, on every store and at every size.

use serde_json::{Value, json};
use tollgate_testkit::{Postgres, Redis, RedisCluster};

use super::row;
use super::shop::{self, FILE, Shop, day};
use crate::sandbox::AWKWARD;
use crate::service::browser::Browser;
use crate::service::server::{Server, lock, with};

/// Each view's address, and the last thing that it comes to show.
const VIEWS: [(&str, &str, &str); 9] = [
    ("now", "now", "Keys that hold work up"),
    ("keys", "keys", "stripe"),
    ("key-line", "key?name=account:7", "Ticket 4"),
    ("key-lock", "key?name=order:1042", "web-3"),
    ("key-rate", "key?name=stripe", "their incident"),
    ("key-period", "key?name=backup", "missed"),
    ("guards", "guards", "would have refused"),
    ("guard", "guard?name=backup", "Latest runs"),
    ("controls", "controls", "INC-204"),
];

fn assert_what_is_wrong_now(browser: &Browser, server: &Server) {
    browser.visit(server, "now");
    browser.await_exactly("#totals dd", "1 1 1 0 1 3");
    browser.await_text("#coverage", "Checked across the whole namespace");
    browser.await_text("#overdue", "Overdue backup has no success for");
    browser.await_text("#suspended", "Suspended guard charge: INC-204 by mia");
    browser.await_text("#in-force", "1 suspension, 1 override");
    let halted = "Halted Ticket 1 failed, with 3 behind it.";
    browser.await_text("li.row:first-child", halted);
    browser.await_text(&row("catalogue", "latest"), "Unserved");
    browser.await_text(&row("encoders", "semaphore"), "Full");
    browser.await_text(&row("video:3", "lock"), "Reserved");
}

fn assert_why_a_job_is_not_running(browser: &Browser, shop: &Shop) {
    browser.click(&format!("{} a.key", row("order:1042", "lock")));
    browser.await_text("h1", "Key order:1042");
    for text in ["web-1", "web-2", "web-3", "for refund@", "behind 1 other"] {
        browser.await_text("#lock", text);
    }
    browser.visit(&shop.server, "key?name=video:3");
    browser.await_text("#lock", "gpu-3");
    browser.click("#lock .item a.key");
    browser.await_text("#semaphore", "2 / 2 slots");

    browser.visit(&shop.server, "key?name=account:7");
    for ticket in &shop.tickets {
        browser.await_text("#ordered_lock", ticket.as_str().unwrap());
    }
    browser.visit(&shop.server, "key?name=stripe");
    browser.await_text("#rate_limit", "140 / 200 per year");
    browser.await_text("#own-controls", "to at most 200 per year: their incident");
    browser.await_text("#own-controls", "Suspended guard charge");
}

fn assert_what_happened_last_night(browser: &Browser, server: &Server) {
    browser.visit(server, "guards");
    let backup = "[data-id='guard backup']";
    browser.await_text(backup, "every day in UTC, due after 1ms");
    browser.await_text(backup, "failure. 1 of 8 runs failed");
    browser.await_text(backup, &format!("Missed {}.", day(4)));
    let observed = "would have refused 3 calls in the last 24 hours, most on search:ada (3)";
    browser.await_text("[data-id='guard search']", observed);
    browser.click(&format!("{backup} h2 a"));
    browser.await_text("#runs li:first-child", "exit code 1");
}

fn assert_main_views(store: &str) {
    let browser = Browser::start();
    let shop = shop::busy(store);
    assert_what_is_wrong_now(&browser, &shop.server);
    assert_why_a_job_is_not_running(&browser, &shop);
    assert_what_happened_last_night(&browser, &shop.server);
    browser.visit(&shop.server, "keys?search=GPU-2");
    browser.await_exactly("li.row > div > a.key", "encoders video:2");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn the_main_views_on_sqlite() {
    assert_main_views(FILE);
}

#[test]
fn the_main_views_on_redis() {
    let redis = Redis::start();
    assert_main_views(&redis.url());
}

#[test]
fn the_main_views_on_a_cluster() {
    let cluster = RedisCluster::start();
    assert_main_views(&cluster.url());
}

#[test]
fn the_main_views_on_postgres() {
    let postgres = Postgres::start_with(&["fsync=off"]);
    assert_main_views(&postgres.url());
}

/// It leaves a screenshot of each in `target/tmp`.
fn assert_each_view_is_accessible(size: &str, (width, height): (u32, u32), scheme: &str) {
    let browser = Browser::start();
    let shop = shop::busy(FILE);
    browser.resize(width, height);
    browser.prefer(scheme);
    let assert_sound = |name: &str| {
        browser.screenshot(&format!("dashboard-{size}-{name}"));
        assert_eq!(browser.accessibility_faults(), json!([]), "{name}");
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        assert_eq!(browser.value(fits), true, "{name}");
    };
    for (name, address, text) in VIEWS {
        browser.visit(&shop.server, address);
        browser.await_text("#view", text);
        browser.await_text("#in-force", "1 suspension, 1 override");
        assert_sound(name);
    }
    browser.visit(&shop.server, "key?name=stripe");
    browser.ask("#own-controls", "override");
    assert_sound("dialog");
}

#[test]
fn each_view_is_accessible_on_a_desktop() {
    assert_each_view_is_accessible("desktop", (1280, 1000), "light");
}

#[test]
fn each_view_is_accessible_on_a_dark_phone() {
    assert_each_view_is_accessible("phone", (390, 1400), "dark");
}

#[test]
fn an_empty_store_says_what_to_check() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    browser.visit(&server, "now");
    browser.await_text("#empty", "This namespace is empty.");
    browser.await_text("#empty", "state.db and the namespace “shop”");
    assert_eq!(browser.accessibility_faults(), json!([]));
    let status = server.sandbox.sh("tollgate status").exits(0);
    status.shows("check that your jobs use the store and namespace above");

    server.hold("only held");
    browser.await_text("#empty", "Nothing is stuck, overdue or waited for.");
}

#[test]
fn a_lenient_line_that_works_after_a_failure_is_running() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let issue = || server.sandbox.sh("tollgate ticket line --no-strict").stdout;
    let [first, second, _third] = [(); 3].map(|()| issue());
    let fail = format!("tollgate run --ticket {} -- false", first.trim());
    server.sandbox.sh(&fail).exits(1);
    let _running = server.sandbox.hold(&format!("--ticket {second}"));

    browser.visit(&server, "keys");
    browser.await_text(&row("line", "ordered_lock"), "Running Ticket 2 is running");
    browser.visit(&server, "now");
    browser.await_exactly("#totals dd", "0 0 0 0 0 0");
    let status = server.sandbox.sh("tollgate status").exits(0).stdout;
    assert!(!status.contains("failed"), "{status}");
    assert_eq!(
        server.get("/v1/status?blocking=true").ok()["keys"],
        json!([])
    );
}

#[test]
fn users_text_stays_text_in_every_view() {
    let browser = Browser::start();
    let server = Server::start();
    let holder = with(lock(AWKWARD), "label", AWKWARD);
    server.post("admit", holder).ok();
    let _waiter = server.queue(AWKWARD, 1);
    let words = json!({ "guard": AWKWARD, "why": AWKWARD, "by": AWKWARD });
    server.operate("suspend", words).ok();

    let shown = r#"a\u001b[2J\u000d\nb: "c" \ <img src=x> \u009b\u202e"#;
    let assert_is_text = |place: &str| {
        browser.await_text(place, shown);
        let images = "document.querySelectorAll('main img, dialog img, footer img').length";
        assert_eq!(browser.value(images), 0);
    };
    for view in ["now", "controls", "keys"] {
        browser.visit(&server, view);
        assert_is_text("#view");
    }
    browser.click(".controls a.key");
    assert_is_text(".guard");
    browser.visit(&server, "keys");
    browser.click("li.row a.key");
    assert_is_text("#lock");
    browser.ask("#lock", "release");
    assert_is_text("dialog");
    browser.click("#confirm-go");
    assert_is_text("#notices");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
