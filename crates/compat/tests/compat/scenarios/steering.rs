//! A store that holds controls, histories and observed rules, of which the release knows nothing.

use std::fs;

use serde_json::{Value, json};

use super::{lock, remaining};
use crate::host::Host;
use crate::json::text;
use crate::service::Service;

/// Only today's build reads this.
const POLICY: &str = r#"
store_timeout = "30s"

[guards.job]
lock = { key = "job", ttl = "10m" }
semaphore = { key = "job", limit = 1, observe = true }
rate_limit = { key = "api", limits = { year = 100 }, cost = 10 }
history = 5
"#;

on_every_store!(play);

fn play(release: &Host, today: &Host) {
    the_release_neither_heeds_nor_harms_controls(release, today);
    the_release_acts_on_tokens_with_a_history_and_an_added_window(release, today);
    the_release_refuses_a_policy_with_anything_new(release, today);
}

fn json_of(host: &Host, arguments: &str) -> Value {
    serde_json::from_str(&host.tollgate(arguments)).unwrap()
}

fn the_release_neither_heeds_nor_harms_controls(release: &Host, today: &Host) {
    let holder = today.hold("--lock k --label leader --history 5");
    today.tollgate("suspend k --why outage");
    assert_eq!(release.run("--lock k"), "lock_held");
    assert!(text(&release.status("k")[0]["holders"][0]["label"]).ends_with("leader"));
    holder.succeed();

    release
        .service()
        .finish_held(&release.service().admit(&lock("k")), "success");
    release.tollgate("reset lock k");
    assert_eq!(today.run("--lock k"), "suspended");
    today.tollgate("unsuspend k");
    assert_eq!(today.run("--lock k"), "ran");
    assert_eq!(
        json_of(today, "history --json")["runs"][0]["label"],
        "leader"
    );
}

fn the_release_acts_on_tokens_with_a_history_and_an_added_window(release: &Host, today: &Host) {
    let policy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&policy, POLICY).unwrap();
    let service = Service::start(
        today,
        &[("TOLLGATE_CONFIG", policy.path().to_str().unwrap())],
    );
    today.tollgate("override api=50/3000d");

    let permit = service.admit(&json!({ "guard": "job" }));
    assert!(text(&permit).starts_with("tgd1_"), "{permit}");
    release.service().renew(&permit).ok();
    release.service().settle(&permit, "api", 1);
    assert_eq!(remaining(release, "api"), [99, 49]);
    let paused = service.pause(&permit);
    let resumed = release.service().resume(&paused).ok();
    service.finish_held(&resumed["permit"], "success");

    assert_eq!(
        json_of(today, "history job --json")["runs"][0]["outcome"],
        "paused"
    );
    assert_eq!(release.status("job"), json!([]));
}

fn the_release_refuses_a_policy_with_anything_new(release: &Host, today: &Host) {
    let policy = tempfile::NamedTempFile::new().unwrap();
    for (field, addition) in [
        ("history", "history = 5"),
        ("priority", "priority = '5m'"),
        ("once", "once = { key = 'new', retain = '1d' }"),
        ("latest", "latest = 'new'"),
        ("due", "period = { key = 'new', every = 'day', due = '6h' }"),
        (
            "observe",
            "semaphore = { key = 'new', limit = 1, observe = true }",
        ),
        (
            "observe",
            "rate_limit = { key = 'new', limits = { year = 1 }, observe = true }",
        ),
        ("semaphores", "[semaphores.pool]\nlimit = 1"),
    ] {
        fs::write(&policy, format!("[guards.job]\nlock = 'new'\n{addition}")).unwrap();
        let check = |host: &Host| {
            let mut check = host.command("check --guard job");
            check
                .env("TOLLGATE_CONFIG", policy.path())
                .output()
                .unwrap()
        };
        let (accepted, refused) = (check(today), check(release));
        assert!(accepted.status.success(), "{addition}: {accepted:?}");
        assert_eq!(refused.status.code(), Some(2), "{addition}");
        let complaint = String::from_utf8(refused.stderr).unwrap();
        let expected = format!("unknown field {field:?}");
        assert!(complaint.contains(&expected), "{complaint}");
    }
}
