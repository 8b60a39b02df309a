//! Rate limits and cool-downs.

use super::{quotas, remaining};
use crate::host::Host;

both_ways_on_every_store!(
    each_algorithm_has_one_quota,
    every_kind_of_window_has_one_quota,
    a_cool_down_refuses_the_other,
    a_waiter_for_quota_is_not_passed,
);

fn each_algorithm_has_one_quota(first: &Host, second: &Host) {
    for algorithm in ["fixed", "sliding", "paced --burst 10"] {
        let costing =
            |cost: u32| format!("--rate api=10/year --cost {cost} --algorithm {algorithm}");
        assert_eq!(first.run(&costing(6)), "ran", "{algorithm}");
        assert_eq!(second.run(&costing(5)), "rate_limited", "{algorithm}");
        assert_eq!(second.run(&costing(4)), "ran", "{algorithm}");
        assert_eq!(first.run(&costing(1)), "rate_limited", "{algorithm}");
    }
}

fn every_kind_of_window_has_one_quota(first: &Host, second: &Host) {
    let named = "--rate mail";
    let zoned = "--rate zoned=2/year --zone Asia/Tokyo";
    let several = "--rate several=2/90m,3/hour,4/day,5/week,6/month --algorithm sliding";
    for rules in [named, zoned, several] {
        assert_eq!(first.run(rules), "ran", "{rules}");
        assert_eq!(second.run(rules), "ran", "{rules}");
        assert_eq!(first.run(rules), "rate_limited", "{rules}");
    }
    let mut left = remaining(second, "several");
    left.sort();
    assert_eq!(left, [0, 1, 2, 3, 4]);
}

fn a_cool_down_refuses_the_other(first: &Host, second: &Host) {
    first.tollgate("cool-down api 1h");
    assert_eq!(second.run("--rate api=10/year"), "rate_limited");
    // A shorter one never replaces a longer.
    second.tollgate("cool-down api 1ms");
    assert_eq!(first.run("--rate api=10/year"), "rate_limited");
    second.tollgate("reset rate api");
    assert_eq!(first.run("--rate api=10/year"), "ran");
}

fn a_waiter_for_quota_is_not_passed(first: &Host, second: &Host) {
    let service = second.service();
    let permit = service.admit(&quotas(90));
    let rate = "--rate quota:fixed=100/year";
    let waiter = first.queue(&format!("{rate} --cost 50"), "quota:fixed", 1);
    assert_eq!(second.run(&format!("{rate} --cost 10")), "rate_limited");
    service.settle(&permit, "quota:fixed", 20);
    assert_eq!(waiter.result(), "ran");
    assert_eq!(remaining(second, "quota:fixed"), [30]);
}
