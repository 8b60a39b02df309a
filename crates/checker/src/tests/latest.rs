use super::writing::*;
use crate::Guarantee::*;
use crate::*;

const AT_ONCE: Timing = Timing {
    debounce: 0,
    max_delay: None,
    stop_older: false,
};

const STOPPING: Timing = Timing {
    stop_older: true,
    ..AT_ONCE
};

fn request(name: &str, timing: Timing) -> Rule {
    Rule::Latest {
        key: "k".into(),
        ticket: Some(name.into()),
        timing,
    }
}

fn requested(history: History, at: Time, name: &str) -> History {
    let (issue, key, ticket) = (at as Id, "k".into(), name.into());
    history
        .at(at, Event::Requesting { issue, key })
        .at(at + 1, Event::Requested { issue, ticket })
}

/// The older is requested at 1, and the newer at `newer_at`.
fn two_requests(newer_at: Time) -> History {
    requested(requested(History::default(), 1, "older"), newer_at, "newer")
}

fn cancelling(name: &str, as_failed: bool) -> Event {
    Event::Cancelling {
        line: "k".into(),
        ticket: name.into(),
        as_failed,
    }
}

fn then_the_newer_runs(history: History, timing: Timing) -> Vec<Guarantee> {
    history.ran(80, 90, request("newer", timing)).violations()
}

#[test]
fn a_superseded_request_starts_only_if_it_may_be_protected_or_the_newer_was_cancelled() {
    let older_runs = |history: History, timing| {
        then_the_newer_runs(history.ran(30, 40, request("older", timing)), timing)
    };
    assert_eq!(older_runs(two_requests(35), AT_ONCE), []);
    assert_eq!(older_runs(two_requests(5), AT_ONCE), [LatestWins]);

    let bounded = Timing {
        max_delay: Some(2),
        ..AT_ONCE
    };
    assert_eq!(older_runs(two_requests(5), bounded), []);
    assert_eq!(
        older_runs(two_requests(5).at(20, cancelling("newer", false)), AT_ONCE),
        []
    );
}

#[test]
fn a_request_starts_only_after_its_debounce() {
    let debounced = |debounce| {
        let only = requested(History::default(), 1, "newer");
        then_the_newer_runs(
            only,
            Timing {
                debounce,
                ..AT_ONCE
            },
        )
    };
    assert_eq!(debounced(70), []);
    assert_eq!(debounced(90), [LatestWins]);
}

#[test]
fn only_a_newer_request_explains_a_skip_as_superseded() {
    let skipped = |newer_at| {
        let history = two_requests(newer_at).denied(30, request("older", AT_ONCE), "superseded");
        then_the_newer_runs(history, AT_ONCE)
    };
    assert_eq!(skipped(5), []);
    assert_eq!(skipped(50), [SkipHasCause]);
}

#[test]
fn the_newest_request_must_run() {
    let older_ran = two_requests(50).ran(30, 40, request("older", AT_ONCE));
    assert_eq!(older_ran.violations(), [NewestRuns]);
    assert_eq!(older_ran.fault(60, true).violations(), []);
}

#[test]
fn a_run_need_not_stop_for_a_request_that_a_failed_one_has_superseded() {
    let renewed_after_cancelling = |as_failed| {
        let history = requested(two_requests(20), 22, "newest")
            .at(24, cancelling("newest", as_failed))
            .admitted(10, request("older", STOPPING), 1, 0)
            .holds(10, 25, 25 + LEASE.ttl);
        then_the_newer_runs(history.ended_as(10, 30, How::Retry, false), STOPPING)
    };
    assert_eq!(renewed_after_cancelling(true), []);
    assert_eq!(renewed_after_cancelling(false), [LeaseEnds]);
}

#[test]
fn a_run_that_is_to_be_stopped_is_not_renewed_after_a_newer_request() {
    let renewed_at = |at| {
        let running = two_requests(20).admitted(10, request("older", STOPPING), 1, 0);
        let history = running.holds(10, at, at + LEASE.ttl);
        then_the_newer_runs(history.ended_as(10, 30, How::Retry, false), STOPPING)
    };
    assert_eq!(renewed_at(15), []);
    assert_eq!(renewed_at(25), [LeaseEnds]);
}

#[test]
fn a_paused_request_keeps_its_key_until_it_is_cancelled() {
    let running = two_requests(50).admitted(10, request("older", AT_ONCE), 1, 0);
    let paused = running.ended_as(10, 20, How::Pause { max: 100 }, false);
    let cancelled = paused.clone().at(30, cancelling("older", false));
    assert_eq!(then_the_newer_runs(paused, AT_ONCE), [PauseKeepsPlace]);
    assert_eq!(then_the_newer_runs(cancelled, AT_ONCE), []);
}
