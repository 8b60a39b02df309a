//! One `request_id`, sent to both builds' services as after a timeout.

use serde_json::json;

use super::{everything, lock, quotas, remaining, with};
use crate::host::Host;

both_ways_on_every_store!(
    a_repeated_admission_gives_one_permit,
    a_repeated_charge_counts_once,
    a_repeated_issue_gives_one_ticket,
    a_repeated_resume_gives_one_permit,
);

/// The tokens are compared as text, so both builds must write every field alike.
fn a_repeated_admission_gives_one_permit(first: &Host, second: &Host) {
    let call = with(everything(first), "owner", "worker-7");
    let call = with(call, "request_id", "a");
    let admitted = first.service().post("admit", &call).ok();
    let repeated = second.service().post("admit", &call).ok();
    for field in ["permit", "fence", "owner", "bucket"] {
        assert_eq!(repeated[field], admitted[field], "{field}");
    }
    assert_eq!(remaining(first, "all:rate"), [93]);
    let another = with(call.clone(), "request_id", "b");
    second
        .service()
        .post("admit", &another)
        .problem(429, "ticket_running");

    first.service().finish_held(&admitted["permit"], "retry");
    second
        .service()
        .post("admit", &call)
        .problem(409, "already_ended");
}

fn a_repeated_charge_counts_once(first: &Host, second: &Host) {
    let call = with(quotas(30), "request_id", "a");
    let permit = first.service().admit(&call);
    assert_eq!(second.service().admit(&call), permit);
    assert_eq!(remaining(first, "quota:"), [70, 70, 70]);
}

fn a_repeated_issue_gives_one_ticket(first: &Host, second: &Host) {
    let issue = |host: &Host, id: &str| {
        let body = json!({ "guard": "everything", "request_id": id });
        host.service().post("tickets", &body).ok()
    };
    let issued = issue(first, "a");
    assert_eq!(issue(second, "a")["ticket"], issued["ticket"]);
    assert_eq!(issue(second, "b")["number"], 2);
}

fn a_repeated_resume_gives_one_permit(first: &Host, second: &Host) {
    let (first, second) = (first.service(), second.service());
    let paused = first.pause(&first.admit(&lock("k")));
    let body = json!({ "paused": paused, "request_id": "a" });
    let resumed = first.post("resume", &body).ok();
    assert_eq!(
        second.post("resume", &body).ok()["permit"],
        resumed["permit"]
    );
}
