//! Locks and semaphores.

use serde_json::json;

use super::{lock, with};
use crate::host::Host;
use crate::json::number;
use crate::store::unused_name;

both_ways_on_every_store!(
    a_lock_keeps_the_other_out,
    fences_rise_from_one_to_the_other,
    a_shared_lock_is_shared_and_keeps_a_writer_out,
    an_owner_enters_its_lock_again_at_the_other,
    an_expired_lease_goes_to_the_other,
    weights_add_up,
    a_crowd_of_holders_is_counted_and_freed,
    odd_namespaces_and_keys_mean_the_same,
);

fn a_lock_keeps_the_other_out(first: &Host, second: &Host) {
    let holder = first.hold("--lock k");
    assert_eq!(second.run("--lock k"), "lock_held");
    assert_eq!(second.run("--shared-lock k"), "lock_held");
    assert_eq!(second.run("--lock another"), "ran");
    holder.succeed();
    assert_eq!(second.run("--lock k"), "ran");
}

fn fences_rise_from_one_to_the_other(first: &Host, second: &Host) {
    let fences = [first, second, first, second].map(|host| {
        let holder = host.hold("--lock k");
        let fence = holder.fence.unwrap();
        holder.succeed();
        fence
    });
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");
}

fn a_shared_lock_is_shared_and_keeps_a_writer_out(first: &Host, second: &Host) {
    let early = first.hold("--shared-lock k");
    assert_eq!(second.run("--lock k"), "lock_held");
    let late = second.hold("--shared-lock k");
    early.succeed();
    assert_eq!(first.run("--lock k"), "lock_held");
    late.succeed();
    assert_eq!(first.run("--lock k"), "ran");
}

fn an_owner_enters_its_lock_again_at_the_other(first: &Host, second: &Host) {
    let outer = first.hold("--lock k");
    assert_eq!(second.run("--lock k --owner stranger"), "lock_held");
    let inner = second.hold(&format!("--lock k --owner {}", outer.owner));
    assert_eq!(inner.fence.unwrap(), outer.fence.unwrap());
    outer.succeed();
    assert_eq!(first.run("--lock k"), "lock_held");
    inner.succeed();
    assert_eq!(first.run("--lock k"), "ran");
}

fn an_expired_lease_goes_to_the_other(first: &Host, second: &Host) {
    let (first, second) = (first.service(), second.service());
    let call = json!({ "guard": "brief" });
    let stale = first.post("admit", &call).ok();
    let patient = with(lock("brief"), "wait_ms", 60_000);
    let successor = second.post("admit", &patient).ok();
    assert!(number(&successor["fence"]) > number(&stale["fence"]));

    first.renew(&stale["permit"]).problem(410, "lease_lost");
    let late = first.finish(&stale["permit"], "success").ok();
    assert_eq!(late["lease_lost"], true);
    first.post("admit", &call).problem(429, "lock_held");
}

fn weights_add_up(first: &Host, second: &Host) {
    let slots = |weight: u32| format!("--semaphore pool=5 --weight {weight}");
    let heavy = first.hold(&slots(3));
    assert_eq!(second.run(&slots(3)), "semaphore_full");
    let _light = second.hold(&slots(2));
    assert_eq!(first.run(&slots(1)), "semaphore_full");
    heavy.succeed();
    assert_eq!(second.run(&slots(4)), "semaphore_full");
    assert_eq!(second.run(&slots(3)), "ran");
}

/// Redis keeps more than eight holders apart from their record, and every store reads 32 at a time.
fn a_crowd_of_holders_is_counted_and_freed(first: &Host, second: &Host) {
    let services = [first.service(), second.service()];
    let call = json!({ "guard": "slot" });
    let permits = Vec::from_iter((0..40).map(|index| services[index % 2].admit(&call)));
    for service in services {
        service.post("admit", &call).problem(429, "semaphore_full");
    }
    for (index, permit) in permits.iter().enumerate() {
        services[(index + 1) % 2].finish_held(permit, "success");
    }
    assert_eq!(first.run("--semaphore pool=40 --weight 40"), "ran");
}

/// On Redis, a namespace's keys depend on whether it has one of a fixed list of words in it.
fn odd_namespaces_and_keys_mean_the_same(first: &Host, second: &Host) {
    // Other scenarios on this server use these namespaces too.
    let key = format!("{}:{{é}}/'%", unused_name());
    let likely_new_words = "shop:control:history:once:latest:observe:override:suspend";
    for namespace in ["", "tollgate", "shop:lock", "shop:meta", likely_new_words] {
        let rules = format!("--namespace={namespace} --lock {key}");
        let holder = first.hold(&rules);
        assert_eq!(second.run(&rules), "lock_held", "in {namespace:?}");
        holder.succeed();
    }
}
