//! Runs that one build pauses and the other takes up.

use serde_json::json;

use super::{PERIOD_OF_EVERYTHING, everything, remaining};
use crate::host::Host;
use crate::json::{number, text};

both_ways_on_every_store!(
    a_paused_run_is_resumed_at_the_other,
    a_pause_repeated_at_both_gives_one_paused_run,
    a_paused_run_is_cancelled_at_the_other,
);

fn a_paused_run_is_resumed_at_the_other(first: &Host, second: &Host) {
    let (first_service, second_service) = (first.service(), second.service());
    let call = everything(first);
    let admitted = first_service.post("admit", &call).ok();
    let paused = first_service.pause(&admitted["permit"]);
    assert!(text(&paused).starts_with("tgp1_"), "{paused}");

    // It keeps its turn and its bucket, and has let go of its lock.
    second_service.post("admit", &call).problem(429, "paused");
    assert_eq!(second.run(PERIOD_OF_EVERYTHING), "paused");
    let intruder = first.hold("--lock all:sole");
    second_service.resume(&paused).problem(429, "lock_held");
    intruder.succeed();

    let resumed = second_service.resume(&paused).ok();
    assert_eq!(resumed["bucket"], "2026-05");
    assert!(number(&resumed["fence"]) > number(&admitted["fence"]));
    assert_eq!(first_service.resume(&paused).status, 429);
    assert_eq!(first.run("--lock all:sole"), "lock_held");
    assert_eq!(remaining(first, "all:rate"), [93]);

    second_service.finish_held(&resumed["permit"], "success");
    first_service
        .resume(&paused)
        .problem(409, "already_resumed");
    assert_eq!(first.run(PERIOD_OF_EVERYTHING), "period_done");
}

/// The tokens are compared as text, so both builds must write every field alike.
fn a_pause_repeated_at_both_gives_one_paused_run(first: &Host, second: &Host) {
    let permit = first.service().admit(&everything(first));
    let paused = second.service().pause(&permit);
    assert_eq!(first.service().pause(&permit), paused);
}

fn a_paused_run_is_cancelled_at_the_other(first: &Host, second: &Host) {
    let (first_service, second_service) = (first.service(), second.service());
    let call = everything(first);
    let paused = first_service.pause(&first_service.admit(&call));
    let cancelled = second_service.post("paused/cancel", &json!({ "paused": paused }));
    assert_eq!(cancelled.ok()["found"], true);

    first_service
        .resume(&paused)
        .problem(409, "already_resumed");
    first_service
        .post("admit", &call)
        .problem(422, "ticket_failed");
    assert_eq!(first.run(PERIOD_OF_EVERYTHING), "ran");
}
