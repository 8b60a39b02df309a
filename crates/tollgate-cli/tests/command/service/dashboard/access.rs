//! Tokens, the keyboard, a proxy's path and other origins.

use serde_json::{Value, json};

use super::front::Front;
use super::row;
use crate::sandbox::eventually;
use crate::service::browser::{Browser, ENTER, ESCAPE, TAB};
use crate::service::server::{BOTH_TOKENS, OPERATOR_TOKEN, POLICY, Server, TOKEN};

#[test]
fn an_operator_signs_in_searches_and_confirms_by_keyboard() {
    let browser = Browser::start();
    let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
    let permit = json!({ "permit": server.hold("deploy") });
    server.hold("other");
    browser.open(&server.url());
    browser.await_text("#sign-in", "needs its token");
    assert_eq!(browser.accessibility_faults(), json!([]));
    browser.press(&format!("wrong{ENTER}"));
    browser.await_text("#sign-in", "not this service's token");
    browser.press(&format!("{TOKEN}{ENTER}"));
    browser.await_text("#empty", "Nothing is stuck");

    browser.press("/dep");
    browser.await_text("#coverage", "1 of 2 keys");
    let release = "Release: lock deploy";
    browser.tab_to(release);
    let before = browser.text("#rows");
    eventually("an update", || browser.text("#rows") != before);
    for way_out in [ESCAPE, ENTER] {
        assert!(browser.focused().starts_with(release));
        browser.press(ENTER);
        browser.await_text("dialog", "Release this holder? lock deploy");
        browser.press(way_out);
    }

    browser.press(ENTER);
    browser.await_armed();
    browser.press(&[TAB, ENTER].concat());
    browser.await_text("dialog", "Nothing was done: it needs the operator token.");
    browser.press(&format!("a-wrong-token{ENTER}"));
    browser.await_text("dialog", "that is not the operator token. Enter the");
    assert_eq!(browser.accessibility_faults(), json!([]));
    server.post("renew", permit.clone()).ok();

    browser.press(&format!("{OPERATOR_TOKEN}{ENTER}"));
    browser.await_text("#notices", "Released");
    server.post("renew", permit).problem(410, "lease_lost");
}

#[test]
fn it_works_under_a_path_and_asks_nothing_of_another_host() {
    let browser = Browser::start();
    let server = Server::start();
    let permit = json!({ "permit": server.hold("a/b?c#d &e") });
    let front = Front::start(server.address);
    // An address of release 0.1.
    browser.open(&format!("{}#prefix=a", front.url()));
    browser.click(&format!("{} a", row("a/b?c#d &e", "lock")));
    browser.await_text("#lock", "Held");
    browser.value("location.reload()");
    browser.await_text("h1", "Key a/b?c#d &e");
    browser.ask("#lock", "release");
    browser.confirm("Released");
    server.post("renew", permit).problem(410, "lease_lost");

    let (asked, url) = ("performance.getEntriesByType('resource')", front.url());
    let elsewhere = format!("{asked}.map(it => it.name).filter(it => !it.startsWith('{url}'))");
    assert_eq!(browser.value(&elsewhere), json!([]));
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
    for path in ["v1/status", "dashboard/data/keys"] {
        let read = format!("fetch('{url}/{path}').then(() => 'read', () => 'blocked')");
        assert_eq!(browser.value(&read), "blocked");
    }
    let options = r#"{method: 'POST', mode: 'no-cors', body: '{"key": "k"}'}"#;
    browser.value(&format!(
        "fetch('{url}/v1/operator/release', {options}).then(() => 0, () => 0)"
    ));

    let refused = r#"{route="/v1/operator/release",status="403"} 1"#;
    assert!(server.get("/metrics").text.contains(refused));
    server.post("renew", json!({ "permit": permit })).ok();
}
