//! A period's claims and markers.

use crate::host::Host;

both_ways_on_every_store!(
    a_claim_refuses_the_other_and_a_success_skips_it,
    a_waiter_runs_after_a_failure_and_not_after_a_success,
    buckets_have_the_same_names,
);

const BILL: &str = "--period bill=year";

fn a_claim_refuses_the_other_and_a_success_skips_it(first: &Host, second: &Host) {
    let running = first.hold(BILL);
    assert_eq!(second.run(BILL), "period_running");
    running.succeed();
    assert_eq!(second.run(BILL), "period_done");
}

fn a_waiter_runs_after_a_failure_and_not_after_a_success(first: &Host, second: &Host) {
    let failing = first.hold(BILL);
    let next = second.queue(BILL, "bill", 1);
    let last = first.queue(BILL, "bill", 2);
    failing.fail();
    assert_eq!(next.result(), "ran");
    assert_eq!(last.result(), "period_done");
}

fn buckets_have_the_same_names(first: &Host, second: &Host) {
    // In Paris, this is in the second pass of an hour that the end of summer time repeats.
    let instant = "--period-at 2026-10-25T01:30Z --zone Europe/Paris";
    let buckets = [
        ("hour", "2026-10-25T02+0100"),
        ("day", "2026-10-25"),
        ("week", "2026-W43"),
        ("month", "2026-10"),
        ("90m", "i332017"),
    ];
    for (every, bucket) in buckets {
        let rules = format!("--period bill={every} {instant}");
        let running = first.hold(&rules);
        assert_eq!(running.bucket, bucket);
        running.succeed();
        assert_eq!(second.run(&rules), "period_done", "{every}");
    }
}
