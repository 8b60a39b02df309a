//! A store that one build has set up and filled alone, as before an upgrade or a step back.

use serde_json::{Value, json};

use super::{PERIOD_OF_EVERYTHING, everything, quotas, remaining, with};
use crate::host::Host;
use crate::json::assert_includes;
use crate::service::Service;

both_ways_on_every_store!(state_that_one_wrote_alone_opens_whole);

/// The tokens that clients keep while the fleet changes its build.
struct Kept {
    call: Value,
    admitted: Value,
    charged: Value,
    paused: Value,
    done_ticket: String,
    failed_ticket: String,
    queued_ticket: String,
}

fn state_that_one_wrote_alone_opens_whole(first: &Host, second: &Host) {
    let kept = write_every_kind_of_state(first);
    let expected = expected_status(&kept);
    assert_includes(&first.status(""), &expected);
    // Nothing of the first build is running now, and this is the second's first step.
    assert_includes(&second.status(""), &expected);
    carry_on(second, &kept);
}

fn write_every_kind_of_state(host: &Host) -> Kept {
    let service = Service::start(host, &[]);
    let call = with(everything(host), "request_id", "a");
    let admitted = service.post("admit", &call).ok();

    let charged = service.admit(&quotas(50));
    service.settle(&charged, "quota:fixed", 40);
    host.tollgate("cool-down mail 1h");
    assert_eq!(host.run("--period bill=day --period-at 2026-05-15"), "ran");

    let [done_ticket, failed_ticket, queued_ticket] =
        ["halted"; 3].map(|key| host.tollgate(&format!("ticket {key} --halt")));
    host.hold(&format!("--ticket {done_ticket}")).succeed();
    host.hold(&format!("--ticket {failed_ticket}")).fail();

    let ticket = host.tollgate("ticket --guard ledger");
    let paused = service.pause(&service.admit(&json!({ "guard": "ledger", "ticket": ticket })));
    Kept {
        call,
        admitted,
        charged,
        paused,
        done_ticket,
        failed_ticket,
        queued_ticket,
    }
}

fn expected_status(kept: &Kept) -> Value {
    let usage = |algorithm: &str, remaining: u64| {
        json!({
            "cool_down_ms": null,
            "windows": [{ "algorithm": algorithm, "every": "year", "limit": 100, "remaining": remaining }],
        })
    };
    let (owner, fence) = (&kept.admitted["owner"], &kept.admitted["fence"]);
    json!([
        { "key": "all:line", "ordered_lock": {
            "tickets": [{ "number": 1, "state": "running", "ticket": kept.call["ticket"] }],
        } },
        { "key": "all:period", "holder_count": 1, "period": { "bucket": "2026-05", "done": false } },
        { "key": "all:rate", "rate_limit": usage("fixed", 93) },
        { "key": "all:shared", "holders": [{ "owner": owner, "shared": true }] },
        { "key": "all:slots", "holders": [{ "weight": 3 }], "semaphore": { "in_use": 3, "limit": 5 } },
        { "key": "all:sole", "holders": [{ "owner": owner, "shared": false, "fence": fence }] },
        { "key": "bill", "period": { "bucket": "2026-05-15", "done": true } },
        { "key": "halted", "ordered_lock": { "tickets": [
            { "number": 2, "halt": true, "state": "failed", "ticket": kept.failed_ticket },
            { "number": 3, "halt": true, "state": "queued", "ticket": kept.queued_ticket },
        ] } },
        { "key": "ledger", "ordered_lock": { "tickets": [{ "state": "paused" }] } },
        { "key": "mail", "rule": "rate_limit" },
        { "key": "quota:fixed", "rate_limit": usage("fixed", 60) },
        { "key": "quota:paced", "rate_limit": usage("paced", 50) },
        { "key": "quota:sliding", "rate_limit": usage("sliding", 50) },
    ])
}

fn carry_on(host: &Host, kept: &Kept) {
    let service = host.service();
    let permit = &kept.admitted["permit"];
    assert_eq!(&service.admit(&kept.call), permit);
    service.renew(permit).ok();
    service.finish_held(permit, "success");
    assert_eq!(host.run(PERIOD_OF_EVERYTHING), "period_done");
    assert!(host.hold("--lock all:sole").fence > kept.admitted["fence"].as_u64());

    service.settle(&kept.charged, "quota:fixed", 40);
    service.settle(&kept.charged, "quota:sliding", 10);
    assert_eq!(remaining(host, "quota:"), [60, 50, 90]);
    assert_eq!(host.run("--rate mail"), "rate_limited");
    assert_eq!(
        host.run("--period bill=day --period-at 2026-05-15"),
        "period_done"
    );

    let deliver = |ticket: &str| host.run(&format!("--ticket {ticket}"));
    assert_eq!(deliver(&kept.done_ticket), "ticket_done");
    assert_eq!(deliver(&kept.queued_ticket), "not_your_turn");
    assert_eq!(deliver(&kept.failed_ticket), "ran");
    assert_eq!(deliver(&kept.queued_ticket), "ran");

    let resumed = service.resume(&kept.paused).ok();
    service.finish_held(&resumed["permit"], "success");
}
