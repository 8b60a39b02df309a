//! A service or a store that is slow, frozen or gone.

use nix::sys::signal::Signal;
use serde_json::json;
use tollgate_testkit::Redis;

use super::front::Front;
use super::row;
use crate::service::browser::Browser;
use crate::service::server::{POLICY, Server};

#[test]
fn a_frozen_service_or_store_shows_the_age_of_the_data_and_recovers() {
    let browser = Browser::start();
    let redis = Redis::start();
    let server = Server::start_with(POLICY, &["--store", &redis.url()], &[]);
    server.hold("before");
    browser.visit(&server, "keys");
    browser.await_text("#rows", "before");
    browser.await_text("#live", "Live");

    server.job.signal(Signal::SIGSTOP);
    browser.await_text("#live", "s old");
    browser.await_text("#stale", "the service is not answering. What you see is");
    // By then its request has been given up.
    browser.await_text("#stale", "the service does not answer. What you see is");
    browser.screenshot("dashboard-stale");
    assert_eq!(browser.accessibility_faults(), json!([]));
    server.job.signal(Signal::SIGCONT);
    server.hold("after");
    browser.await_text("#rows", "after");
    browser.await_exactly("#live, #stale", "Live");

    redis.suspend();
    browser.await_text("#stale", "redis://");
    browser.await_text("#live", "s old");
    redis.resume();
    browser.await_exactly("#live, #stale", "Live");
}

#[test]
fn a_slow_action_that_is_closed_says_so_and_leaves_another_dialog_alone() {
    let browser = Browser::start();
    let server = Server::start();
    let [first, second] = ["first", "second"].map(|key| json!({ "permit": server.hold(key) }));
    let front = Front::start(server.address);
    browser.open(&format!("{}#keys", front.url()));

    let held = front.hold_actions();
    browser.ask(&row("first", "lock"), "release");
    browser.click("#confirm-go");
    browser.await_text("dialog", "Close Sending…");
    browser.click("#confirm-cancel");
    browser.await_text("#notices", "it had been sent, and cannot be called back");
    browser.ask(&row("second", "lock"), "release");
    drop(held);

    browser.await_text("#notices", "from lock first.");
    browser.await_text("dialog", "lock second");
    server.post("renew", first).problem(410, "lease_lost");
    server.post("renew", second).ok();

    drop(server);
    browser.confirm("it may or may not have taken effect");
}
