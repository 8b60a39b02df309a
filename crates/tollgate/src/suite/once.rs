//! Once for a key: its retention, its results and its fingerprints.

use super::*;

fn six_hourly() -> Once {
    Once::new(secs(6 * 3_600))
}

fn succeed_with(process: &Process, call: Call, result: &[u8]) {
    let permit = process.admitted(call);
    permit.set_result(result);
    assert!(process.wait(permit.succeed()).is_recorded());
}

fn a_success_skips_its_key_for_retain_from_then_whatever_the_calendar_says(world: &World) {
    let guard = six_hourly().on("k");
    world.clock.set(instant("2026-05-15T23:58:00Z"));
    let permit = world.admitted(&guard);
    world.advance(60);
    world.wait(permit.succeed());
    world.succeed(&six_hourly().on("another"));

    world.clock.jump(secs(6 * 3_600) - TICK);
    let skip = world.process().denied(&guard, Reason::OnceDone);
    assert_eq!((skip.rule(), skip.key()), (RuleKind::Once, "k"));
    assert_eq!((skip.result(), skip.is_result_too_large()), (None, false));
    world.clock.advance(TICK);
    world.succeed(&guard);
}

fn a_racer_is_refused_or_waits_for_the_outcome(world: &World) {
    let guard = six_hourly().on("k");
    let first = world.admitted(&guard);
    assert!(world.denied(&guard, Reason::OnceRunning).holder().is_some());
    let second = world.queue(&guard);
    let mut third = world.queue(&guard);
    let elsewhere = world.process().queue(&guard);

    world.wait(first.fail());
    let second = second.admitted();
    assert!(!third.is_ready());
    second.set_result(b"receipt");
    world.wait(second.succeed());
    for waiter in [third, elsewhere.after_wake_up()] {
        let skip = waiter.denied(Reason::OnceDone);
        assert_eq!(skip.result(), Some(&b"receipt"[..]));
    }
}

fn failure_retry_and_a_crash_leave_the_key_open_and_forget_the_fingerprint(world: &World) {
    let guard = six_hourly().on("k");
    let with = |fingerprint: &str| world.call(&guard).fingerprint(fingerprint);
    let failing = world.admitted(with("a"));
    failing.set_result(b"of a failure");
    world.wait(failing.fail());
    world.wait(world.admitted(with("b")).retry());

    let doomed = world.process();
    let _claim = doomed.admitted(doomed.call(&guard).fingerprint("c"));
    doomed.kill();
    world.advance(59);
    world.denied(with("c"), Reason::OnceRunning);
    world.advance(1);
    world.succeed(with("d"));
    assert_eq!(world.denied(with("d"), Reason::OnceDone).result(), None);
}

fn another_fingerprint_is_rejected_while_it_runs_and_once_it_is_done(world: &World) {
    let guard = six_hourly().on("k");
    let with = |fingerprint: &str| world.call(&guard).fingerprint(fingerprint);
    let permit = world.admitted(with("a"));
    world.queue(with("b")).denied(Reason::FingerprintMismatch);
    world.denied(with("a"), Reason::OnceRunning);
    world.denied(&guard, Reason::OnceRunning);

    permit.set_result(b"secret");
    world.wait(permit.succeed());
    for other in ["b", ""] {
        let rejection = world.denied(with(other), Reason::FingerprintMismatch);
        assert_eq!(rejection.result(), None);
    }
    world.denied(with("a"), Reason::OnceDone);
    world.denied(&guard, Reason::OnceDone);

    let without_once = world.acquire(world.call(&lock("k")).fingerprint("a"));
    assert!(matches!(without_once, Err(Error::Invalid(_))));
}

fn a_result_of_any_bytes_up_to_64_kib_is_kept_and_a_larger_one_is_still_a_success(world: &World) {
    let largest = Vec::from_iter((0..=255).cycle().take(64 * 1_024));
    for result in [&largest[..], b"", b"\0"] {
        let guard = six_hourly().on(&format!("{} bytes", result.len()));
        succeed_with(world, world.call(&guard), result);
        for _ in 0..2 {
            let skip = world.process().denied(&guard, Reason::OnceDone);
            assert_eq!(skip.result(), Some(result));
        }
    }
    let guard = six_hourly().on("larger");
    succeed_with(world, world.call(&guard), &[0; 64 * 1_024 + 1]);
    let skip = world.denied(&guard, Reason::OnceDone);
    assert_eq!((skip.result(), skip.is_result_too_large()), (None, true));
    assert!(skip.to_string().contains("too large"), "{skip}");
}

fn a_late_success_counts_and_the_first_result_stands(world: &World) {
    let (guard, frozen) = (six_hourly().on("k"), world.process());
    let stale = frozen.admitted(&guard);
    frozen.link().is_cut = true;
    world.advance(60);
    let successor = world.admitted(&guard);

    frozen.link().is_cut = false;
    stale.set_result(b"first");
    assert!(frozen.wait(stale.succeed()).lease_lost().is_some());
    world.denied(&guard, Reason::OnceDone);
    world.advance(100);
    assert!(!successor.is_lost());
    successor.set_result(b"second");
    world.wait(successor.succeed());

    world.clock.jump(secs(6 * 3_600) - TICK);
    let skip = world.denied(&guard, Reason::OnceDone);
    assert_eq!(skip.result(), Some(&b"first"[..]));
}

fn a_pause_keeps_the_claim_and_its_fingerprint(world: &World) {
    let guard = six_hourly().on("k").and(Lock::new(), "k");
    let with = |fingerprint: &str| world.call(&guard).fingerprint(fingerprint);
    let paused = world.wait(world.admitted(with("a")).pause(secs(600)));
    let paused: Paused = paused.unwrap().to_string().parse().unwrap();
    world.advance(599);
    world.succeed(&lock("k"));
    world.denied(with("a"), Reason::Paused);
    world.denied(with("b"), Reason::FingerprintMismatch);

    succeed_with(world, world.gate.resume(&paused), b"resumed");
    world.denied(with("b"), Reason::FingerprintMismatch);
    let skip = world.denied(with("a"), Reason::OnceDone);
    assert_eq!(skip.result(), Some(&b"resumed"[..]));
}

fn a_skip_ends_a_ticket_as_done_and_spends_nothing(world: &World) {
    let guard = OrderedLock::new().on("line").and(six_hourly(), "k");
    let guard = guard.and(daily(), "k").and(per_minute(2), "k");
    let [first, duplicate, mismatched, last] = world.issue(&guard);
    let with = |ticket, it: &str| world.call(&guard).ticket(ticket).fingerprint(it);
    world.succeed(with(&first, "a"));
    world.denied(with(&duplicate, "a"), Reason::OnceDone);
    world.denied(with(&duplicate, "a"), Reason::TicketDone);
    assert_eq!(world.passes(&per_minute(2).on("k"), 5), 1);

    world.denied(with(&mismatched, "b"), Reason::FingerprintMismatch);
    world.denied(with(&last, "a"), Reason::OrderedLockChainFailed);
}

fn a_refusal_by_a_later_rule_claims_nothing(world: &World) {
    let guard = six_hourly().on("k").and(Lock::new(), "k");
    let _held = world.admitted(&lock("k"));
    world.denied(world.call(&guard).fingerprint("a"), Reason::LockHeld);
    let alone = six_hourly().on("k");
    assert!(matches!(world.check(&alone), Verdict::Admitted(_)));
    world.succeed(world.call(&alone).fingerprint("b"));
}

fn lost_replies_neither_refuse_a_run_nor_lose_its_result(world: &World) {
    let guard = six_hourly().on("k");
    world.link().drops_next_reply = true;
    let permit = world.admitted(&guard);
    permit.set_result(b"kept");
    world.link().drops_next_reply = true;
    assert_eq!(world.wait(permit.succeed()).lease_lost(), None);
    let skip = world.denied(&guard, Reason::OnceDone);
    assert_eq!(skip.result(), Some(&b"kept"[..]));
}

fn an_operator_sees_suspends_drains_and_reopens_a_key(world: &World) {
    let guard = six_hourly().on("event:1");
    let permit = world.admitted(&guard);
    let running = world.status("event").remove(0);
    assert_eq!((running.rule, running.holder_count), (RuleKind::Once, 1));
    assert!(!running.once.unwrap().done);
    assert!(world.wait(world.gate.is_in_use("event:1")).unwrap());

    world.suspend(Suspension::key("event:1"));
    world.denied(&guard, Reason::Suspended);
    let is_drained = || world.wait(world.gate.drain("event:1", Duration::ZERO));
    assert!(!is_drained().unwrap());
    world.wait(permit.succeed());
    assert!(is_drained().unwrap());
    world.unsuspend("event:1");

    let done = world.status("event").remove(0).once.unwrap();
    assert_eq!((done.done, done.retained), (true, Some(secs(6 * 3_600))));
    assert!(
        world
            .wait(world.gate.reset(RuleKind::Once, "event:1"))
            .unwrap()
    );
    world.succeed(&guard);
}

fn a_request_id_with_another_fingerprint_is_not_given_the_same_permit(world: &World) {
    let guard = six_hourly().on("k");
    let ask = |it: &str| world.wait(world.call(&guard).fingerprint(it).detach(Some("id")));
    assert!(ask("a").is_ok() && ask("a").is_ok());
    assert!(matches!(ask("b"), Err(Error::Rejected(_))));
}

on_every_store!(
    a_success_skips_its_key_for_retain_from_then_whatever_the_calendar_says,
    a_racer_is_refused_or_waits_for_the_outcome,
    failure_retry_and_a_crash_leave_the_key_open_and_forget_the_fingerprint,
    another_fingerprint_is_rejected_while_it_runs_and_once_it_is_done,
    a_result_of_any_bytes_up_to_64_kib_is_kept_and_a_larger_one_is_still_a_success,
    a_late_success_counts_and_the_first_result_stands,
    a_pause_keeps_the_claim_and_its_fingerprint,
    a_skip_ends_a_ticket_as_done_and_spends_nothing,
    a_refusal_by_a_later_rule_claims_nothing,
    lost_replies_neither_refuse_a_run_nor_lose_its_result,
    an_operator_sees_suspends_drains_and_reopens_a_key,
    @detached_only
    a_request_id_with_another_fingerprint_is_not_given_the_same_permit,
);
