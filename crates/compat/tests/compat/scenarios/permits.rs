//! Permits that one build's service admits and the other's acts on.

use serde_json::json;
use tollgate_testkit::wait_until;

use super::{PERIOD_OF_EVERYTHING, everything, lock, quotas, remaining};
use crate::host::Host;
use crate::json::{number, text};
use crate::service::Service;

both_ways_on_every_store!(
    a_renewal_at_the_other_prolongs_the_lease,
    max_hold_ends_renewals_at_the_other,
    a_success_at_the_other_ends_every_rule,
    a_retry_and_a_failure_at_the_other_keep_their_meanings,
    a_settlement_repeated_at_both_counts_once,
    signatures_are_checked_alike,
);

fn a_renewal_at_the_other_prolongs_the_lease(first: &Host, second: &Host) {
    const TTL_MS: u64 = 600_000;

    let permit = first.service().admit(&lock("k"));
    assert!(text(&permit).starts_with("tgd1_"), "{permit}");
    let holder = || first.status("k")[0]["holders"][0].take();
    wait_until("some of the lease is used", || {
        number(&holder()["age_ms"]) > 100
    });

    assert_eq!(second.service().renew(&permit).ok()["ttl_ms"], TTL_MS);
    let holder = holder();
    let whole_lease_ms = number(&holder["age_ms"]) + number(&holder["time_left_ms"]);
    assert!(whole_lease_ms > TTL_MS + 50, "{holder}");
}

fn max_hold_ends_renewals_at_the_other(first: &Host, second: &Host) {
    let permit = first.service().admit(&json!({ "guard": "hasty" }));
    let renew = || second.service().renew(&permit);
    wait_until("renewals end", || renew().status != 200);
    renew().problem(410, "lease_lost");
}

fn a_success_at_the_other_ends_every_rule(first: &Host, second: &Host) {
    let call = everything(first);
    let permit = first.service().admit(&call);
    second.service().renew(&permit).ok();
    for service in [second.service(), first.service()] {
        service.finish_held(&permit, "success");
        let other_outcome = service.finish(&permit, "failure");
        other_outcome.problem(409, "already_ended");
    }

    first
        .service()
        .post("admit", &call)
        .problem(409, "ticket_done");
    assert_eq!(first.run(PERIOD_OF_EVERYTHING), "period_done");
    let leased = "--lock all:sole --lock all:shared --semaphore all:slots=1";
    assert_eq!(first.run(leased), "ran");
    assert_eq!(remaining(first, "all:rate"), [93]);
    let retained_ms = number(&first.status("all:period")[0]["period"]["retained_ms"]);
    assert!(retained_ms > 89 * 86_400_000, "{retained_ms}");
}

fn a_retry_and_a_failure_at_the_other_keep_their_meanings(first: &Host, second: &Host) {
    let call = everything(first);
    let (first_service, second_service) = (first.service(), second.service());
    for outcome in ["retry", "failure"] {
        let permit = first_service.admit(&call);
        second_service.finish_held(&permit, outcome);
        first_service.finish_held(&permit, outcome);
    }
    first_service
        .post("admit", &call)
        .problem(422, "ticket_failed");
    assert_eq!(first.run(PERIOD_OF_EVERYTHING), "ran");
}

fn a_settlement_repeated_at_both_counts_once(first: &Host, second: &Host) {
    let permit = first.service().admit(&quotas(50));
    for host in [second, first, second] {
        host.service().settle(&permit, "quota:fixed", 40);
        host.service().settle(&permit, "quota:paced", 45);
        host.service().settle(&permit, "quota:sliding", 70);
        assert_eq!(remaining(first, "quota:"), [60, 55, 30]);
    }
}

fn signatures_are_checked_alike(first: &Host, second: &Host) {
    let signing_key = ("TOLLGATE_SIGNING_KEY", "a-signing-key-for-tests");
    // Without a signing key, the operator token signs.
    let operator_token = ("TOLLGATE_OPERATOR_TOKEN", "an-operator-token-for-tests");
    for secrets in [&[operator_token][..], &[operator_token, signing_key]] {
        let first = Service::start(first, secrets);
        let second = Service::start(second, secrets);
        let permit = first.admit(&lock("k"));
        let (unsigned, _signature) = text(&permit).split_once('.').unwrap();
        second.renew(&json!(unsigned)).problem(403, "bad_signature");

        let paused = second.pause(&permit);
        let resumed = first.resume(&paused).ok();
        second.finish_held(&resumed["permit"], "success");
    }
}
