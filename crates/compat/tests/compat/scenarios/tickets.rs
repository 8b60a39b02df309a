//! Tickets that one build issues and the other ends.

use serde_json::json;
use tollgate_testkit::wait_until;

use crate::host::Host;
use crate::json::{assert_includes, text};

both_ways_on_every_store!(
    tickets_run_in_order_and_once,
    waiting_tickets_go_by_number,
    a_failure_skips_the_rest_of_a_strict_line,
    a_failure_does_not_stop_a_line_that_is_not_strict,
    a_failure_halts_a_line_until_it_is_skipped,
    a_silent_ticket_is_passed_over_unless_it_is_snoozed,
    a_long_line_is_cancelled_by_the_other,
);

/// The flag that presents a new ticket of the line `account`.
fn issue(host: &Host, settings: &str) -> String {
    let ticket = host.tollgate(&format!("ticket account {settings}"));
    format!("--ticket {ticket}")
}

fn tickets_run_in_order_and_once(first: &Host, second: &Host) {
    let [one, two, three] = [first, second, first].map(|host| issue(host, ""));
    assert_eq!(first.run(&two), "not_your_turn");

    let running = second.hold(&one);
    assert_eq!(first.run(&one), "ticket_running");
    running.retry();
    assert_eq!(first.run(&two), "not_your_turn");
    assert_eq!(second.run(&one), "ran");
    assert_eq!(first.run(&one), "ticket_done");

    assert_eq!(second.run(&three), "not_your_turn");
    assert_eq!(first.run(&two), "ran");
    assert_eq!(second.run(&three), "ran");
    // The line has drained, so a new ticket has the number of an old one.
    let fresh = issue(first, "");
    assert_eq!(second.run(&one), "ticket_done");
    assert_eq!(second.run(&fresh), "ran");
}

fn waiting_tickets_go_by_number(first: &Host, second: &Host) {
    let [one, two, three] = [first, first, second].map(|host| issue(host, ""));
    let last = first.queue(&three, "account", 1);
    let middle = second.queue(&two, "account", 2);
    assert_eq!(first.run(&one), "ran");
    assert_eq!(middle.result(), "ran");
    assert_eq!(last.result(), "ran");
}

fn a_failure_skips_the_rest_of_a_strict_line(first: &Host, second: &Host) {
    let [one, two] = [first, first].map(|host| issue(host, ""));
    second.hold(&one).fail();
    assert_eq!(first.run(&one), "ticket_failed");
    let three = issue(second, "");
    assert_eq!(second.run(&two), "ordered_lock_chain_failed");
    assert_eq!(first.run(&three), "ordered_lock_chain_failed");
    assert_eq!(first.run(&two), "ticket_done");
}

fn a_failure_does_not_stop_a_line_that_is_not_strict(first: &Host, second: &Host) {
    let [one, two] = [first, first].map(|host| issue(host, "--no-strict"));
    second.hold(&one).fail();
    assert_eq!(second.run(&two), "ran");
}

fn a_failure_halts_a_line_until_it_is_skipped(first: &Host, second: &Host) {
    let [one, two] = [first, first].map(|host| issue(host, "--halt"));
    second.hold(&one).fail();
    assert_eq!(first.run(&two), "not_your_turn");

    let failed = &second.status("account")[0]["ordered_lock"]["tickets"][0];
    assert_eq!(failed["state"], "failed");
    assert_eq!(format!("--ticket {}", text(&failed["ticket"])), one);
    second.tollgate(&format!("skip {}", text(&failed["ticket"])));
    assert_eq!(first.run(&two), "ran");
}

fn a_silent_ticket_is_passed_over_unless_it_is_snoozed(first: &Host, second: &Host) {
    let hasty = "--poison-pill-timeout 200ms";
    let silent = issue(first, hasty);
    let snoozed = first.tollgate(&format!("ticket account {hasty}"));
    let snooze = json!({ "ticket": snoozed, "delay_ms": 3_600_000 });
    assert_eq!(
        first.service().post("tickets/snooze", &snooze).ok()["found"],
        true
    );

    let last = second.queue(&issue(second, ""), "account", 1);
    wait_until("the silent ticket is passed over", || {
        first.status("account")[0]["ordered_lock"]["ticket_count"] == 2
    });
    assert_eq!(first.run(&silent), "ticket_expired");
    assert_eq!(second.run(&format!("--ticket {snoozed}")), "ran");
    assert_eq!(last.result(), "ran");
}

/// Redis keeps more than eight tickets apart from their record, and every store reads 32 at a time.
fn a_long_line_is_cancelled_by_the_other(first: &Host, second: &Host) {
    let services = [first.service(), second.service()];
    let mut tickets = Vec::new();
    for number in 1..=40 {
        let mut issued = services[number % 2]
            .post("tickets", &json!({ "guard": "ledger" }))
            .ok();
        assert_includes(&issued, &json!({ "key": "ledger", "number": number }));
        tickets.push(issued["ticket"].take());
    }
    let last = format!("--ticket {}", text(&tickets.pop().unwrap()));
    assert_eq!(second.run(&last), "not_your_turn");
    for (index, ticket) in tickets.iter().enumerate().rev() {
        let cancelled = services[index % 2].post("tickets/cancel", &json!({ "ticket": ticket }));
        assert_eq!(cancelled.ok()["found"], true);
    }
    assert_eq!(second.run(&last), "ran");
}
