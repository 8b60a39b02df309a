//! Each action does what its dialog says, to that target alone.

use serde_json::{Value, json};

use super::row;
use super::shop::{self, FILE, day};
use crate::sandbox::{UNTIL_GO, eventually};
use crate::service::browser::{Browser, TAB};
use crate::service::server::{Server, ledger, lock, tokens, with};

const NOTHING_DONE: &str = "nothing was done, since";

fn is_revoked(server: &Server, rule: &str) -> bool {
    let key = server.keys().into_iter().find(|key| key["rule"] == rule);
    key.unwrap()["holders"][0]["revoked"] == true
}

#[test]
fn a_release_stops_the_holder_that_it_names_and_never_a_successor() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let (sandbox, deploy) = (&server.sandbox, row("deploy", "lock"));
    let mut first = sandbox.hold("--lock deploy --label first");
    let rules = "--lock deploy --label second --wait 5m --ttl 12s";
    let mut second = sandbox.start(rules, "echo > started; exec sleep 300");
    browser.visit(&server, "keys");
    browser.ask(&deploy, "release");
    browser.await_text("dialog", &format!(":{} first", first.pid()));

    sandbox.write("go", "");
    assert_eq!(first.code(), Some(0));
    sandbox.await_line("started");
    browser.confirm(NOTHING_DONE);
    assert!(!is_revoked(&server, "lock"));

    browser.await_text(&deploy, &format!(":{} second", second.pid()));
    browser.ask(&deploy, "release");
    browser.confirm("Released");
    assert_eq!(second.code(), Some(76));
}

#[test]
fn a_release_leaves_a_semaphore_of_the_same_key_and_its_other_holders_alone() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let rules = ["--lock db", "--semaphore db=5", "--semaphore db=5"];
    let _jobs = rules.map(|rules| server.sandbox.hold(&format!("{rules} --ttl 1h")));
    browser.visit(&server, "keys");
    browser.ask(&row("db", "lock"), "release");
    browser.confirm("Released");
    assert!(is_revoked(&server, "lock") && !is_revoked(&server, "semaphore"));

    browser.ask(&row("db", "semaphore"), "release");
    browser.click("#force");
    browser.confirm("Released");
    browser.await_text(&row("db", "semaphore"), "1 / 5 slots");
    assert!(!is_revoked(&server, "semaphore"));
}

#[test]
fn a_release_of_a_re_entered_lock_names_every_lease_that_it_stops() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let hold = |label| format!("--lock k --ttl 1h --owner job --label {label}");
    let jobs = ["outer", "inner"].map(|label| server.sandbox.hold(&hold(label)));
    browser.visit(&server, "key?name=k");
    browser.await_text("#lock", "inner");
    browser.ask("#lock", "release");
    browser.await_text("dialog", &format!(":{} outer", jobs[0].pid()));
    browser.await_text("dialog", &format!(":{} inner", jobs[1].pid()));
    browser.await_text("dialog", "all of its 2 leases");
    browser.click("#force");
    browser.click("#confirm-go");
    browser.await_text("#notices", "inner");
    browser.await_text("#empty", "Nothing holds");
    // Its button has gone, and the keyboard must not have to start from the top.
    assert_eq!(browser.value("document.activeElement.id"), "title");
}

#[test]
fn a_reset_of_one_day_leaves_the_others() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    shop::back_up(&server, 1..=5);
    browser.visit(&server, "key?name=backup");
    browser.ask(&format!("[data-id='{}']", day(3)), "reset");
    browser.await_text("dialog", &format!("Reset {}?", day(3)));
    browser.confirm(&format!("Reset {} of period backup.", day(3)));

    let buckets = server.keys().into_iter();
    let left = Vec::from_iter(buckets.map(|mut key| key["period"]["bucket"].take()));
    assert_eq!(left, [5, 4, 2, 1].map(day));
    browser.await_text("#buckets", &format!("missed {}", day(3)));
}

#[test]
fn a_skip_and_a_reset_move_a_line_only_as_it_was_shown() {
    let browser = Browser::start();
    let server = Server::start();
    let tickets = shop::halt_a_line(&server);
    let admit = |index: usize| server.post("admit", with(ledger(), "ticket", &tickets[index]));
    browser.visit(&server, "key?name=account:7");

    browser.ask("#ordered_lock", "skip");
    browser.await_text("dialog", "ticket 1, which is failed");
    let again = admit(0).ok();
    browser.confirm(NOTHING_DONE);
    server.finish(&again["permit"], "failure").ok();
    browser.await_text("#ordered_lock", "Halted");
    browser.ask("#ordered_lock", "skip");
    browser.confirm("Skipped ticket 1");
    browser.await_text("#ordered_lock", "Ticket 2 is next");

    browser.ask("#ordered_lock", "reset");
    browser.await_text("dialog", "3 tickets");
    server.post("tickets", ledger()).ok();
    browser.confirm(NOTHING_DONE);
    browser.await_text("#ordered_lock", "Ticket 5");
    browser.ask("#ordered_lock", "reset");
    browser.confirm("Reset ordered lock account:7.");
    admit(1).problem(422, "ticket_expired");
}

#[test]
fn a_failed_chain_a_cool_down_and_a_lost_request_can_each_be_cleared() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let run = |line: &str| server.sandbox.sh(line);
    let script =
        "a=$(tollgate ticket line); tollgate ticket line; tollgate run --ticket $a -- false";
    let second = run(script).exits(1).stdout;
    run("tollgate ticket --latest page").exits(0);
    server.post("admit", tokens(1)).ok();
    run("tollgate cool-down tokens 1h").exits(0);
    browser.visit(&server, "keys");

    browser.await_text(&row("line", "ordered_lock"), "Chain failed");
    browser.ask(&row("line", "ordered_lock"), "clear");
    browser.await_text("dialog", "ticket 1");
    browser.confirm("Cleared a failure");
    run(&format!(
        "tollgate run --ticket {} -- echo ran",
        second.trim()
    ))
    .prints("ran\n");

    browser.ask(&row("tokens", "rate_limit"), "end-cool-down");
    browser.confirm("Ended the cool-down");
    server.post("admit", tokens(1)).ok();

    browser.ask(&row("page", "latest"), "skip");
    browser.confirm("Skipped the newest request");
    browser.visit(&server, "now");
    browser.await_exactly("#totals dd", "0 0 0 0 0 0");
}

fn only_control(server: &Server) -> Value {
    let mut controls = server.get("/v1/controls").ok()["controls"].take();
    assert_eq!(controls.as_array().unwrap().len(), 1, "{controls}");
    controls[0].take()
}

#[test]
fn a_suspension_has_a_reason_and_an_end_and_stays_in_sight() {
    let browser = Browser::start();
    let server = Server::start();
    for (address, place) in [
        ("key?name=k", "#own-controls"),
        ("guard?name=lock", ".guard"),
    ] {
        browser.visit(&server, address);
        browser.ask(place, "suspend");
        browser.fill("#why", "their outage");
        browser.confirm("Suspended");
        let refusal = server.post("check", lock("k")).problem(429, "suspended");
        refusal.names("their outage");
        let left = only_control(&server)["time_left_ms"].as_u64().unwrap();
        assert!((3_000_000..=3_600_000).contains(&left), "{left}");
        browser.visit(&server, "keys?search=victim");
        browser.await_text("#unlisted", "stand in no line");

        browser.visit(&server, "guards?search=nothing");
        browser.await_text("#in-force", "1 suspension");
        browser.click("#in-force");
        browser.ask(".controls", "lift");
        browser.confirm("Lifted the suspension");
        server.post("check", lock("k")).ok();
        eventually("no control", || browser.text("#in-force").is_empty());
    }
}

#[test]
fn an_override_and_its_lifting_leave_a_newer_control_alone() {
    let browser = Browser::start();
    let server = Server::start();
    let order = |limit| json!({ "key": "tokens", "limit": limit, "by": "a colleague" });
    let propose = |limit| {
        browser.ask("#own-controls", "override");
        browser.fill("#limit", limit);
        browser.fill("#why", "easing in");
    };
    server.post("admit", tokens(5)).ok();
    browser.visit(&server, "key?name=tokens");
    propose("5/year");
    server.operate("override", order("7/year")).ok();
    browser.confirm(NOTHING_DONE);
    assert_eq!(only_control(&server)["by"], "a colleague");

    browser.await_text("#own-controls", "at most 7 per year");
    for (limit, cause) in [(" 5/yaer", "yaer"), ("5", "this key is a rate")] {
        propose(limit);
        browser.click("#confirm-go");
        browser.await_text("#confirm-error", cause);
        browser.click("#confirm-cancel");
    }
    propose(" 5/year");
    browser.press(&format!("{TAB}when"));
    browser.confirm("Overrode the limit of tokens.");
    assert_eq!(only_control(&server)["time_left_ms"], Value::Null);
    server.post("check", tokens(1)).problem(429, "rate_limited");
    browser.await_text("#rate_limit", "Used up 5 per year.");

    browser.await_text("#own-controls", "at most 5 per year: easing in");
    browser.ask("#own-controls", "lift");
    server.operate("override", order("3/year")).ok();
    browser.confirm(NOTHING_DONE);
    browser.await_text("#own-controls", "at most 3 per year");
    browser.ask("#own-controls", "lift");
    browser.confirm("Lifted the override");
    server.post("check", tokens(6)).ok();
    browser.await_text("#rate_limit", "The limit is that of the latest call.");
}

#[test]
fn a_double_tap_cannot_confirm() {
    let browser = Browser::start();
    let server = shop::plain(FILE);
    let _job = server.sandbox.start("--lock k --ttl 1h", UNTIL_GO);
    browser.resize(390, 700);
    browser.visit(&server, "key?name=k");
    browser.ask("#lock", "reset");
    let confirm = browser.place_of("#confirm-go");
    browser.click("#confirm-cancel");

    // On a busy machine the taps are far apart, so the dialog's wait is made to outlast them.
    browser.value(
        "window.realTimeout = setTimeout, window.held = [], \
         window.setTimeout = (work, ms) => ms === 800 ? held.push(work) : realTimeout(work, ms), 0",
    );
    browser.tap(&[browser.place_of("#lock [data-id=reset]"), confirm]);
    browser.await_text("dialog", "Reset this lock?");
    assert_eq!(browser.text("#confirm-go, #notices"), "Reset");
    assert_eq!(server.keys()[0]["holder_count"], 1);

    browser.value("held.forEach(work => work())");
    browser.tap(&[confirm]);
    browser.await_text("#notices", "Reset lock k.");
    server.post("check", lock("k")).ok();
}
