//! A store that holds onces and latests, of which the release knows nothing.

use serde_json::json;

use crate::host::Host;

on_every_store!(play);

fn play(release: &Host, today: &Host) {
    guards_with_new_rules_share_a_line_with_the_releases(release, today);
    the_release_neither_shows_nor_harms_their_records(release, today);
}

fn guards_with_new_rules_share_a_line_with_the_releases(release: &Host, today: &Host) {
    let mut running = release.hold("--lock line");
    let waiters = [
        today.queue("--lock line --once event=1d", "line", 1),
        release.queue("--lock line", "line", 2),
        today.queue("--lock line --latest doc", "line", 3),
        release.queue("--lock line", "line", 4),
    ];
    for waiter in waiters {
        running.succeed();
        running = waiter.admitted();
    }
    running.succeed();
}

fn the_release_neither_shows_nor_harms_their_records(release: &Host, today: &Host) {
    assert_eq!(today.run("--once k=1d"), "ran");
    let ticket = today.tollgate("ticket --latest k");
    assert_eq!(release.status(""), json!([]));
    for rule in ["lock", "period", "ordered"] {
        release.tollgate(&format!("reset {rule} k"));
    }
    let mut misuse = release.command(&format!("skip {ticket}"));
    assert_eq!(misuse.output().unwrap().status.code(), Some(2));

    assert_eq!(today.run("--once k=1d"), "once_done");
    assert_eq!(today.run(&format!("--ticket {ticket}")), "ran");
}
