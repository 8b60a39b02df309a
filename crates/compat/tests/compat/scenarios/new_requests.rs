//! The release's service refuses a request with anything new in it, and does not act on the rest.

use std::fs;

use serde_json::json;

use super::{lock, with};
use crate::host::Host;
use crate::json::text;
use crate::service::Service;

/// Only today's build reads this.
const POLICY: &str = r#"
store_timeout = "30s"

[guards.event]
once = { key = "event", retain = "1d", lease_ttl = "10m" }
"#;

on_every_store!(play);

fn play(release: &Host, today: &Host) {
    the_release_refuses_new_fields(release, today);
    the_release_refuses_tokens_of_format_2(release, today);
}

fn the_release_refuses_new_fields(release: &Host, today: &Host) {
    let assert_refused = |action, body, field, value| {
        let answer = release.service().post(action, &with(body, field, value));
        answer.problem(400, "invalid").names(field);
    };
    let of_any_call = [("label", json!("leader")), ("priority_ms", json!(5))];
    for action in ["admit", "check"] {
        assert_refused(action, lock("k"), "fingerprint", json!("a"));
        for (field, value) in of_any_call.clone() {
            assert_refused(action, lock("k"), field, value);
        }
    }

    let permit = today.service().admit(&lock("k"));
    let finish = json!({ "permit": permit, "outcome": "success" });
    assert_refused("finish", finish.clone(), "exit_code", json!(0));
    assert_refused("finish", finish.clone(), "note", json!("a note"));
    assert_refused("finish", finish, "result", json!("a result"));
    assert_refused(
        "operator/release",
        json!({ "key": "k" }),
        "holder_id",
        json!("0.0"),
    );
    assert_refused(
        "operator/release",
        json!({ "key": "k" }),
        "rule",
        json!("lock"),
    );
    let reset = json!({ "rule": "lock", "key": "k" });
    assert_refused("operator/reset", reset, "if_version", json!("0"));
    today.service().renew(&permit).ok();

    let paused = today.service().pause(&permit);
    for (field, value) in of_any_call {
        assert_refused("resume", json!({ "paused": paused }), field, value);
    }
    release.service().resume(&paused).ok();
}

fn the_release_refuses_tokens_of_format_2(release: &Host, today: &Host) {
    let policy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&policy, POLICY).unwrap();
    let policy_path = policy.path().to_str().unwrap();
    let service = Service::start(today, &[("TOLLGATE_CONFIG", policy_path)]);
    let assert_refused = |action, body| {
        let answer = release.service().post(action, &body);
        answer.problem(400, "invalid").names("newer version");
    };

    let ticket = today.tollgate("ticket --latest doc");
    assert!(ticket.starts_with("tgt2_"), "{ticket}");
    assert_refused("admit", json!({ "guard": "ledger", "ticket": ticket }));
    assert_refused("operator/skip", json!({ "ticket": ticket }));
    assert_eq!(today.run(&format!("--ticket {ticket}")), "ran");

    let permit = service.admit(&json!({ "guard": "event" }));
    assert!(text(&permit).starts_with("tgd2_"), "{permit}");
    assert_refused("renew", json!({ "permit": permit }));
    assert_refused("finish", json!({ "permit": permit, "outcome": "success" }));

    let paused = service.pause(&permit);
    assert!(text(&paused).starts_with("tgp2_"), "{paused}");
    assert_refused("resume", json!({ "paused": paused }));
    service.finish_held(&service.resume(&paused).ok()["permit"], "success");
}
