//! A guard's history of runs, and callers' labels.

use super::world::START;
use super::*;
use crate::status::{HistoryEntry, RunOutcome};

fn keeping(runs: u64, guard: &Guard) -> Guard {
    guard.child().history(runs).build().unwrap()
}

fn history(process: &Process) -> Vec<HistoryEntry> {
    process.wait(process.gate.history("test")).unwrap()
}

fn outcomes(process: &Process) -> Vec<RunOutcome> {
    history(process).iter().map(|run| run.outcome).collect()
}

fn labels(runs: Vec<HistoryEntry>) -> Vec<String> {
    runs.into_iter().filter_map(|run| run.label).collect()
}

fn an_entry_has_the_runs_times_keys_bucket_holder_label_and_remarks(world: &World) {
    let guard = keeping(5, &lock("a").and(daily(), "b").and(Semaphore::new(1), "a"));
    let permit = world.admitted(world.call(&guard).label("<é>\n"));
    world.advance(70);
    let running = &history(world)[0];
    assert_eq!(
        (running.outcome, running.length),
        (RunOutcome::Running, secs(70))
    );

    permit.set_exit_code(3);
    permit.set_note("no \"disk\"").unwrap();
    assert!(permit.set_note(&"x".repeat(1_025)).is_err());
    world.wait(permit.fail());
    world.advance(5);
    let expected = serde_json::json!([{
        "name": "test", "outcome": "failure", "started_at": "2026-05-15T14:30:00.000Z",
        "length_ms": 70_000, "keys": ["b", "a"], "bucket": "2026-05-15",
        "holder": format!("test@{}", world.gate.scope.process), "label": "<é>\n",
        "exit_code": 3, "note": "no \"disk\"",
    }]);
    assert_eq!(serde_json::to_value(history(world)).unwrap(), expected);
}

fn every_ending_is_an_outcome_and_a_call_that_does_not_run_is_none(world: &World) {
    use RunOutcome::*;
    let guard = keeping(9, &daily().on("k"));
    let admitted = |call: Call| {
        world.advance(1);
        world.admitted(call)
    };
    world.wait(admitted(world.call(&guard)).fail());
    world.wait(admitted(world.call(&guard)).retry());
    drop(admitted(world.call(&guard)));
    assert_eq!(world.wait(world.gate.last_success("test")).unwrap(), None);
    assert!(matches!(world.check(&guard), Verdict::Admitted(_)));

    let paused = world
        .wait(admitted(world.call(&guard)).pause(secs(60)))
        .unwrap();
    world.denied(&guard, Reason::Paused);
    let resume = world.gate.resume(&paused.to_string().parse().unwrap());
    world.wait(admitted(resume).succeed());
    world.denied(&guard, Reason::PeriodDone);
    assert_eq!(outcomes(world), [Success, Paused, Retry, Retry, Failure]);
    let last_success = world.wait(world.gate.last_success("test")).unwrap();
    assert_eq!(last_success, Some(instant(START) + secs(5)));
}

fn a_run_whose_holder_died_is_lost_once_its_lease_is_over(world: &World) {
    let doomed = world.process();
    let _permit = doomed.admitted(&keeping(5, &Lock::new().ttl(secs(9)).on("k")));
    world.advance(13);
    doomed.kill();
    world.clock.advance(secs(8) - TICK);
    assert_eq!(outcomes(world), [RunOutcome::Running]);
    world.clock.advance(TICK);
    let run = &history(world)[0];
    assert_eq!((run.outcome, run.length), (RunOutcome::Lost, secs(12)));
}

fn a_run_that_lost_its_lease_is_lost_unless_it_succeeded(world: &World) {
    let guard = keeping(5, &lock("k"));
    for succeeds in [false, true] {
        let permit = world.admitted(&guard);
        world.wait(world.gate.force_release("k")).unwrap();
        match succeeds {
            true => world.wait(permit.succeed()),
            false => world.wait(permit.fail()),
        };
        world.advance(1);
    }
    assert_eq!(outcomes(world), [RunOutcome::Success, RunOutcome::Lost]);
}

fn a_run_with_no_lease_is_running_for_as_long_as_its_process_lives(world: &World) {
    let (guard, doomed) = (keeping(5, &per_minute(9).on("k")), world.process());
    world.succeed(&guard);
    world.advance(1);
    let _permit = doomed.admitted(&guard);
    world.advance(100);
    assert_eq!(outcomes(world), [RunOutcome::Running, RunOutcome::Success]);
    doomed.kill();
    world.advance(60);
    assert_eq!(outcomes(world), [RunOutcome::Lost, RunOutcome::Success]);
}

fn a_history_keeps_its_last_runs_and_a_default_never_trims_a_longer_one(world: &World) {
    let run =
        |guard: &Guard, label: u32| world.succeed(world.call(guard).label(&label.to_string()));
    let (plain, with_default) = (
        lock("k"),
        lock("k").child().default_history(2).build().unwrap(),
    );
    run(&plain, 0);
    assert!(history(world).is_empty());

    (1..=3).for_each(|label| run(&with_default, label));
    assert_eq!(labels(history(world)), ["3", "2"]);
    (4..=50).for_each(|label| run(&keeping(40, &plain), label));
    run(&with_default, 51);
    assert_eq!(history(world).len(), 40);
    run(&keeping(3, &plain), 52);
    run(
        &with_default
            .child()
            .history(0)
            .default_history(2)
            .build()
            .unwrap(),
        53,
    );
    assert_eq!(labels(history(world)), ["52", "51", "50"]);
    assert!(plain.child().history(1_001).build().is_err());
}

fn a_history_lasts_for_thirty_days_or_two_periods_after_its_last_run(world: &World) {
    let yearly = Period::new(Every::Year).on("k");
    for (guard, days) in [(daily().on("k"), 30), (yearly, 2 * 365)] {
        world.succeed(&keeping(5, &guard));
        world.clock.jump(secs(days * DAY) - TICK);
        assert_eq!(history(world).len(), 1);
        world.clock.jump(TICK);
        assert!(history(world).is_empty());
    }
}

fn a_history_under_a_periods_key_lasts_as_long_as_its_marker(world: &World) {
    let guard = Period::new(Every::Minute)
        .on("backup")
        .child()
        .default_history(20);
    world.succeed(
        world
            .call(&guard.undeclared().build().unwrap())
            .label("older"),
    );
    world.advance(1);
    world.succeed(world.call(&keeping(5, &lock("k"))).label("newer"));
    let all = || labels(world.wait(world.gate.histories()).unwrap());

    world.clock.jump(secs(179) - TICK);
    assert_eq!(all(), ["newer", "older"]);
    assert_eq!(world.wait(world.gate.history("backup")).unwrap().len(), 1);
    assert_eq!(world.status("").len(), 1);
    world.clock.jump(TICK);
    assert_eq!(
        (all(), world.status("").len()),
        (vec!["newer".to_owned()], 0)
    );
}

fn a_history_that_cannot_be_written_changes_no_verdict(world: &World) {
    let guard = keeping(5, &daily().on("k"));
    world.link().hangs_side_steps = true;
    let call = world.start(world.acquiring(&guard));
    world.advance(3);
    let permit = call.admitted();
    world.link().hangs_side_steps = false;
    assert!(history(world).is_empty());

    assert!(world.wait(permit.succeed()).is_recorded());
    assert_eq!(outcomes(world), [RunOutcome::Success]);
}

fn a_resend_adds_no_second_entry(world: &World) {
    let guard = keeping(5, &lock("k"));
    world.link().drops_next_reply = true;
    let call = world.start(world.acquiring(&guard));
    world.advance(1);
    let permit = call.admitted();
    world.link().drops_next_reply = true;
    let finish = world.start(permit.succeed());
    world.advance(1);
    assert!(finish.value().is_recorded());
    assert_eq!(outcomes(world), [RunOutcome::Success]);
}

fn a_repeated_request_or_ending_adds_no_second_entry(world: &World) {
    let guard = keeping(5, &lock("k"));
    let detach = || {
        world.advance(1);
        let admission = world.wait(world.call(&guard).detach(Some("id"))).unwrap();
        admission.permit().unwrap().token().to_string()
    };
    let (text, _repeat) = (detach(), detach());
    assert!(text.starts_with("tgd1_"));
    let token: PermitToken = text.parse().unwrap();
    world.wait(token.fail(&world.gate)).unwrap();
    world.wait(token.fail(&world.gate)).unwrap();
    world.wait(token.succeed(&world.gate)).unwrap_err();
    assert_eq!(outcomes(world), [RunOutcome::Failure]);
}

fn status_and_objections_show_a_label_beside_its_caller(world: &World) {
    let guard = lock("k");
    let _held = world.admitted(world.call(&guard).label("10.0.0.7:80"));
    let _waiters = ["next", ""].map(|label| world.queue(world.call(&guard).label(label)));
    let caller = format!("test@{}", world.gate.scope.process);
    let key = world.status("k").remove(0);
    assert_eq!(key.holders[0].label, format!("{caller} 10.0.0.7:80"));
    assert_eq!(key.holders[0].caller_label.as_deref(), Some("10.0.0.7:80"));
    assert_eq!(key.waiters[0].caller_label.as_deref(), Some("next"));
    assert_eq!(
        (&key.waiters[1].label, &key.waiters[1].caller_label),
        (&caller, &None)
    );

    // It is only a name, and no way into the lock.
    let objection = world.denied(world.call(&guard).label("10.0.0.7:80"), Reason::LockHeld);
    assert_eq!(objection.holder(), Some(&*key.holders[0].label));
    let too_long = world.call(&lock("free")).label(&"x".repeat(1_025));
    assert!(matches!(world.acquire(too_long), Err(Error::Invalid(_))));
}

on_every_store!(
    an_entry_has_the_runs_times_keys_bucket_holder_label_and_remarks,
    every_ending_is_an_outcome_and_a_call_that_does_not_run_is_none,
    a_run_whose_holder_died_is_lost_once_its_lease_is_over,
    a_run_that_lost_its_lease_is_lost_unless_it_succeeded,
    a_resend_adds_no_second_entry,
    @in_process_only
    a_run_with_no_lease_is_running_for_as_long_as_its_process_lives,
    a_history_keeps_its_last_runs_and_a_default_never_trims_a_longer_one,
    a_history_lasts_for_thirty_days_or_two_periods_after_its_last_run,
    a_history_under_a_periods_key_lasts_as_long_as_its_marker,
    a_history_that_cannot_be_written_changes_no_verdict,
    status_and_objections_show_a_label_beside_its_caller,
    @detached_only
    a_repeated_request_or_ending_adds_no_second_entry,
);
