//! An operator's commands on the other build's state.

use serde_json::json;

use super::{PERIOD_OF_EVERYTHING, everything, lock, remaining};
use crate::host::Host;
use crate::json::{assert_includes, text};

both_ways_on_every_store!(
    status_shows_the_others_holders_and_waiters,
    a_release_revokes_the_others_lease,
    a_forced_release_frees_the_others_lease_at_once,
    a_reset_forgets_the_others_state,
);

fn status_shows_the_others_holders_and_waiters(first: &Host, second: &Host) {
    let rules = "--guard lock --input key=k";
    let holder = first.hold(rules);
    let _waiter = first.queue(rules, "k", 1);
    let own = &first.status("k")[0];
    let labels = [&own["holders"][0]["label"], &own["waiters"][0]["label"]];
    assert!(labels.iter().all(|label| text(label).starts_with("lock@")));

    let expected = json!([{
        "key": "k",
        "rule": "lock",
        "holders": [{ "label": labels[0], "owner": holder.owner, "fence": holder.fence }],
        "waiters": [{ "label": labels[1], "blocked": true }],
    }]);
    assert_includes(&second.status(""), &expected);
}

fn a_release_revokes_the_others_lease(first: &Host, second: &Host) {
    let service = first.service();
    let permit = service.admit(&lock("k"));
    second.tollgate("release k");
    assert_eq!(first.status("k")[0]["holders"][0]["revoked"], true);
    service.renew(&permit).problem(410, "lease_lost");

    // The holder may still be at work until it finishes.
    assert_eq!(first.run("--lock k"), "lock_held");
    service.finish(&permit, "retry").ok();
    assert_eq!(second.run("--lock k"), "ran");
}

fn a_forced_release_frees_the_others_lease_at_once(first: &Host, second: &Host) {
    let service = first.service();
    let permit = service.admit(&json!({ "guard": "slot" }));
    let waiter = first.queue("--semaphore pool=1", "pool", 1);
    second.tollgate("release pool --force");
    assert_eq!(waiter.result(), "ran");
    service.renew(&permit).problem(410, "lease_lost");
}

fn a_reset_forgets_the_others_state(first: &Host, second: &Host) {
    let call = everything(first);
    let permit = first.service().admit(&call);
    assert_eq!(first.run("--period bill=year"), "ran");

    let states = [
        ("lock all:sole", "--lock all:sole", "lock_held"),
        (
            "semaphore all:slots",
            "--semaphore all:slots=3",
            "semaphore_full",
        ),
        ("period all:period", PERIOD_OF_EVERYTHING, "period_running"),
        ("period bill", "--period bill=year", "period_done"),
    ];
    for (state, rules, reason) in states {
        assert_eq!(first.run(rules), reason);
        second.tollgate(&format!("reset {state}"));
        assert_eq!(first.run(rules), "ran", "after the reset of {state}");
    }
    assert_eq!(remaining(first, "all:rate"), [93]);
    second.tollgate("reset rate all:rate");
    assert_eq!(first.run("--rate all:rate=100/year --cost 100"), "ran");
    second.tollgate("reset ordered all:line");
    first
        .service()
        .post("admit", &call)
        .problem(422, "ticket_expired");
    first.service().renew(&permit).problem(410, "lease_lost");
}
