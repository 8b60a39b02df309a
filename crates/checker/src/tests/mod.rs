//! Small histories on each side of a guarantee. Their times are in ticks.

mod controls;
mod latest;
mod once;
mod writing;

use crate::Guarantee::*;
use crate::*;
use writing::*;

#[test]
fn an_overlap_is_a_violation_unless_the_store_may_have_lost_the_first_lease() {
    let first = History::default().ran(10, 30, lock());
    assert_eq!(first.clone().ran(32, 40, lock()).violations(), []);
    let overlap = first.ran(20, 40, lock());
    assert_eq!(overlap.violations(), [NoOverlap]);
    assert_eq!(overlap.clone().fault(15, false).violations(), [NoOverlap]);
    assert_eq!(overlap.clone().fault(5, true).violations(), [NoOverlap]);

    let excused = overlap.fault(15, true);
    assert_eq!(excused.violations(), []);
    assert_eq!(check(&excused.0, TERMS).losses.len(), 1);
}

#[test]
fn a_semaphore_holds_its_limit_and_no_more() {
    let slot = || slots(1, 2);
    let full = History::default().ran(10, 30, slot()).ran(12, 30, slot());
    assert_eq!(full.violations(), []);
    assert_eq!(full.ran(14, 30, slot()).violations(), [SemaphoreLimit]);
}

#[test]
fn no_loss_excuses_a_fence_that_falls_or_the_write_that_it_lets_in() {
    let wrote = |call| Event::Wrote {
        call,
        key: "k".into(),
        is_accepted: true,
    };
    let history = History::default().ran(10, 12, lock()).fault(15, true);
    let history = history.admitted(20, lock(), 9, 0).at(22, wrote(20));
    assert_eq!(
        history.at(23, wrote(10)).violations(),
        [FencesRise, NoStaleWrite]
    );
}

#[test]
fn a_call_without_an_answer_explains_a_refusal_for_a_while() {
    let unanswered = History::default().called(10, lock());
    let unanswered = unanswered.at(30, Event::GaveUp { call: 10 });
    let refused_at = |at| unanswered.clone().denied(at, lock(), "lock_held");
    assert_eq!(refused_at(70).violations(), []);
    assert_eq!(refused_at(90).violations(), [RefusalHasCause]);
}

#[test]
fn a_call_that_was_resent_explains_no_refusal_once_its_ending_is_recorded() {
    let resent = History::default().fault(10, false).ran(10, 20, lock());
    assert_eq!(
        resent.clone().denied(15, lock(), "lock_held").violations(),
        []
    );
    let refused = resent.denied(30, lock(), "lock_held");
    assert_eq!(refused.violations(), [RefusalHasCause]);
    assert_eq!(refused.fault(25, true).violations(), []);
}

#[test]
fn a_call_that_was_resent_does_not_explain_its_own_refusal() {
    let resent = History::default().fault(10, false);
    let refused = resent.denied(10, lock(), "lock_held");
    assert_eq!(refused.violations(), [RefusalHasCause]);
}

#[test]
fn a_window_keeps_each_charge_until_it_is_settled_ended_or_lost() {
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding] {
        let charged = History::default().fault(10, false);
        let charged = charged.admitted(10, rate(algorithm), 0, 1);
        let read = |history: &History, at, remaining| {
            let history = history.clone().admitted(at, rate(algorithm), 0, remaining);
            history.violations()
        };
        assert_eq!(read(&charged, 20, 0), []);
        assert_eq!(read(&charged, 20, 1), [NoUndercharge]);
        assert_eq!(read(&charged, 120, 1), []);
        assert_eq!(read(&charged.clone().fault(15, true), 20, 1), []);

        let (call, key, actual) = (10, "k".into(), 0);
        let refunded = charged.at(12, Event::Settling { call, key, actual });
        assert_eq!(read(&refunded, 20, 1), []);
        assert_eq!(read(&refunded, 20, 2), [NoUndercharge]);
    }
}

#[test]
fn only_another_issue_explains_a_gap_in_the_numbers() {
    let second = History::default().fault(10, true).issued(10, "a", 2);
    assert_eq!(second.violations(), [IssuedOnce]);
    assert_eq!(second.clone().issuing(20).violations(), [IssuedOnce]);
    assert_eq!(second.issuing(5).violations(), []);
}

#[test]
fn each_algorithm_is_held_to_its_own_promise() {
    let three_at = |algorithm, times: [Time; 3]| {
        let run = |history: History, at| history.ran(at, at + 1, rate(algorithm));
        // The fault explains why each permit shows a full window.
        let disturbed = History::default()
            .fault(times[0], false)
            .fault(times[2], false);
        times.into_iter().fold(disturbed, run).violations()
    };
    assert_eq!(three_at(Algorithm::Fixed, [80, 90, 110]), []);
    assert_eq!(three_at(Algorithm::Fixed, [10, 80, 90]), [RateLimit]);
    assert_eq!(three_at(Algorithm::Sliding, [5, 90, 110]), []);
    assert_eq!(three_at(Algorithm::Sliding, [80, 90, 110]), [RateLimit]);
    assert_eq!(three_at(Algorithm::Paced { burst: 1 }, [10, 60, 110]), []);
    assert_eq!(
        three_at(Algorithm::Paced { burst: 1 }, [10, 50, 150]),
        [RateLimit]
    );
}

#[test]
fn only_a_fault_explains_quota_that_no_admitted_call_spent() {
    let fixed = || rate(Algorithm::Fixed);
    let refused = History::default().denied(10, fixed(), "rate_limited");
    assert_eq!(refused.clone().admitted(20, fixed(), 0, 1).violations(), []);
    let charged = refused.admitted(20, fixed(), 0, 0);
    assert_eq!(charged.violations(), [FreeRefusal]);
    assert_eq!(charged.fault(10, false).violations(), []);
}

#[test]
fn a_bucket_runs_once_and_is_skipped_only_after_that() {
    let done = History::default().ran(10, 20, period());
    let skipped_at = |at| done.clone().denied(at, period(), "period_done");
    assert_eq!(skipped_at(30).violations(), []);
    assert_eq!(skipped_at(5).violations(), [SkipHasCause]);
    assert!(done.ran(30, 40, period()).violations().contains(&Once));
    let late = History::default().ran(110, 120, period());
    assert_eq!(late.violations(), [RightBucket]);
}

#[test]
fn a_ticket_is_overtaken_only_once_it_has_ended_or_fallen_silent() {
    let line = History::default().issued(1, "a", 1).issued(3, "b", 2);
    let in_order = line.clone().ran(10, 20, ticket("a"));
    assert_eq!(in_order.ran(30, 40, ticket("b")).violations(), []);
    assert_eq!(line.clone().ran(110, 120, ticket("b")).violations(), []);
    assert_eq!(line.ran(30, 40, ticket("b")).violations(), [TicketOrder]);
}

#[test]
fn a_run_that_stalls_or_leaves_something_behind_does_not_pass() {
    let left = vec!["a lock".to_owned()];
    let history = History::default().called(10, lock()).issued(20, "a", 1);
    let report = check(&history.at(99, Event::Audited { left }).0, TERMS);
    let found: Vec<_> = report.violations.iter().map(|it| it.guarantee).collect();
    assert_eq!(found, [Progress, Progress, Progress, NothingLeft]);
}

const SHORT_HOLD: Lease = Lease {
    max_hold: Some(20),
    ..LEASE
};

const ONE_TTL: Lease = Lease {
    is_renewable: false,
    ..LEASE
};

#[test]
fn a_released_lease_is_prolonged_neither_by_a_renewal_nor_by_a_repeat() {
    let permit = || History::default().detached(lock(), LEASE);
    for (ask, fence) in [(Ask::Renewal, None), (Ask::Admission, Some(1))] {
        let prolonged = permit().asked(30, ask, held(40, fence));
        assert_eq!(prolonged.clone().released(20).violations(), [LeaseEnds]);
        assert_eq!(prolonged.clone().released(5).violations(), []);
        assert_eq!(prolonged.clone().released(30).violations(), []);
        assert_eq!(prolonged.released(20).fault(25, true).violations(), []);
        let told = permit().released(20).asked(30, ask, Answer::Lost);
        assert_eq!(told.violations(), []);
    }
}

#[test]
fn no_answer_promises_more_than_max_hold_or_a_ttl_that_is_not_renewed() {
    for (lease, end) in [(SHORT_HOLD, 30), (ONE_TTL, 50)] {
        let repeat = |at, time_left, fence| {
            let permit = History::default().detached(lock(), lease);
            permit
                .asked(at, Ask::Admission, held(time_left, Some(fence)))
                .violations()
        };
        assert_eq!(repeat(20, end - 20, 1), []);
        assert_eq!(repeat(20, 40, 1), [LeaseEnds]);
        assert_eq!(repeat(60, 0, 1), [LeaseEnds]);
        // Another fence is a new grant.
        assert_eq!(repeat(60, 20, 2), []);
    }
}

#[test]
fn a_lease_that_must_end_is_gone_a_ttl_after_its_last_possible_renewal() {
    let permit = || History::default().detached(lock(), SHORT_HOLD);
    let still_there = |at| permit().asked(at, Ask::Admission, Answer::Lost);
    assert_eq!(still_there(80).violations(), []);
    assert_eq!(still_there(100).violations(), [LeaseEnds]);
    assert_eq!(still_there(100).fault(50, false).violations(), []);
    assert_eq!(permit().holds(10, 60, 100).violations(), [LeaseEnds]);

    let refused_at = |at| still_there(80).denied(at, lock(), "lock_held");
    assert_eq!(refused_at(85).violations(), []);
    assert_eq!(refused_at(100).violations(), [RefusalHasCause]);
}

#[test]
fn an_ending_reports_a_loss_that_the_gate_had_told_of() {
    let lost = |cause| History::default().detached(lock(), LEASE).lost(20, cause);
    let ending = |history: History, was_lost| {
        history
            .ended_as(10, 30, How::Failure, was_lost)
            .violations()
    };
    assert_eq!(ending(lost(Loss::Revoked), true), []);
    assert_eq!(ending(lost(Loss::Revoked), false), [LossIsReported]);
    assert_eq!(ending(lost(Loss::Unrenewed), false), []);
    assert_eq!(ending(lost(Loss::MaxHold), false), [LossIsReported]);
    // Once the lease has ended, a late copy of the admission can be granted afresh. That gives
    // the permit nothing back.
    for cause in [Loss::Revoked, Loss::MaxHold] {
        let in_doubt = lost(cause).fault(10, false);
        assert_eq!(ending(in_doubt, false), [LossIsReported]);
    }
}

#[test]
fn a_failure_after_a_loss_does_not_fail_its_ticket() {
    let running = History::default()
        .issued(1, "a", 1)
        .detached(ticket("a"), LEASE);
    let fails = |history: History, was_lost| {
        let history = history.ended_as(10, 30, How::Failure, was_lost);
        history
            .denied(40, ticket("a"), "ticket_failed")
            .violations()
    };
    assert_eq!(fails(running.clone(), false), []);
    assert_eq!(fails(running.clone(), true), [SkipHasCause]);
    assert_eq!(
        fails(running.lost(20, Loss::MaxHold), false),
        [SkipHasCause, LossIsReported]
    );
}

#[test]
fn a_repeated_admission_gets_the_same_grant_while_its_lease_lasts() {
    let repeat = |at, answer| {
        let permit = History::default().detached(lock(), LEASE);
        permit.asked(at, Ask::Admission, answer)
    };
    assert_eq!(repeat(20, held(40, Some(1))).violations(), []);
    for other in [held(40, Some(2)), Answer::Denied] {
        assert_eq!(repeat(20, other.clone()).violations(), [SameAnswer]);
        assert_eq!(repeat(20, other.clone()).fault(15, true).violations(), []);
        assert_eq!(repeat(60, other).violations(), []);
    }
}

#[test]
fn a_repeated_admission_is_charged_only_if_it_may_be_a_new_call() {
    let fixed = || rate_of(Algorithm::Fixed, 3);
    let charged_twice = |repeated_at, fence| {
        let permit = History::default().detached(fixed(), LEASE);
        let repeated = permit.asked(repeated_at, Ask::Admission, held(40, Some(fence)));
        repeated.admitted(80, fixed(), 0, 0).violations()
    };
    assert_eq!(charged_twice(20, 1), [FreeRefusal]);
    assert_eq!(charged_twice(60, 2), []);

    // Without a fence, a grant from a store that forgot the first looks just like it.
    let after_a_fault = |may_lose_writes, fence| {
        let permit = History::default().detached(fixed(), LEASE);
        let repeated = permit.asked(30, Ask::Admission, held(40, fence));
        let history = repeated.admitted(80, fixed(), 0, 0);
        history.fault(20, may_lose_writes).violations()
    };
    assert_eq!(after_a_fault(false, Some(1)), [FreeRefusal]);
    assert_eq!(after_a_fault(true, Some(1)), [FreeRefusal]);
    assert_eq!(after_a_fault(true, None), []);
}

#[test]
fn the_first_ending_stands() {
    let permit = || History::default().detached(lock(), LEASE);
    let refused = permit().asked(20, Ask::Ending, Answer::AlreadyEnded);
    assert_eq!(refused.violations(), [SameAnswer]);

    let then = |ask, answer| {
        permit()
            .asked(20, Ask::Ending, ended(false))
            .asked(30, ask, answer)
    };
    assert_eq!(then(Ask::Ending, ended(false)).violations(), []);
    assert_eq!(then(Ask::Ending, ended(true)).violations(), [SameAnswer]);
    assert_eq!(
        then(Ask::Ending, ended(true)).fault(25, true).violations(),
        []
    );
    for (ask, answer) in [
        (Ask::OtherEnding, ended(false)),
        (Ask::Admission, held(40, Some(1))),
    ] {
        assert_eq!(then(ask, Answer::AlreadyEnded).violations(), []);
        assert_eq!(then(ask, answer).violations(), [SameAnswer]);
    }
}

#[test]
fn a_request_id_that_was_resent_in_another_bucket_may_stand_in_its_own_way() {
    let refused = |history: History| {
        let history = history.denied(10, lock(), "lock_held");
        let history = history.asking_for(|kind, _, rules| {
            *kind = PermitKind::Repeatable;
            rules.push(period());
        });
        history.violations()
    };
    assert_eq!(refused(History::default()), [RefusalHasCause]);
    assert_eq!(refused(History::default().fault(10, false)), []);
}

#[test]
fn a_later_call_does_not_pass_a_waiter_between_two_of_its_reports() {
    let passes_at = |at, reports: &[Time]| {
        let waiting = History::default().waited(lock(), reports, true);
        waiting.ran(at, at + 2, lock()).violations()
    };
    assert_eq!(passes_at(25, &[20, 30]), [WaiterOrder]);
    assert_eq!(passes_at(29, &[20, 30, 40]), [WaiterOrder]);
    assert_eq!(passes_at(19, &[20, 30]), []);
    assert_eq!(passes_at(35, &[20, 30]), []);
    // After so long a silence the store may have taken it for dead.
    assert_eq!(passes_at(25, &[20, 60]), []);
}

#[test]
fn a_later_call_passes_a_waiter_only_with_enough_of_a_head_start() {
    let passes = |waiters, own| {
        let waiting = History::default().waited(lock(), &[20, 30], true);
        let history = waiting.ran(25, 27, lock()).with_head_start(25, own);
        history.with_head_start(10, waiters).violations()
    };
    assert_eq!(passes(0, 4), [WaiterOrder]);
    assert_eq!(passes(0, 5), []);
    assert_eq!(passes(1, 5), [WaiterOrder]);
}

#[test]
fn a_later_call_passes_a_waiter_only_if_it_leaves_room() {
    let passes = |history: History, waiter, later| {
        let waiting = history.waited(waiter, &[20, 30], true);
        waiting.ran(25, 27, later).violations()
    };
    let empty = History::default;
    assert_eq!(passes(empty(), shared_lock(), shared_lock()), []);
    assert_eq!(passes(empty(), lock(), shared_lock()), [WaiterOrder]);
    assert_eq!(passes(empty(), slots(2, 3), slots(1, 3)), []);
    assert_eq!(passes(empty(), slots(2, 2), slots(1, 3)), [WaiterOrder]);
    let one_taken = empty().ran(5, 40, slots(1, 3));
    assert_eq!(passes(one_taken, slots(2, 3), slots(1, 3)), [WaiterOrder]);
}

#[test]
fn another_clients_fault_excuses_passing_a_waiter_only_if_that_was_not_first() {
    let passed = |is_first| {
        History::default()
            .waited(lock(), &[20, 30], is_first)
            .ran(25, 27, lock())
    };
    let of_another = Event::Fault {
        name: "fault".into(),
        client: Some(1),
        until: 6,
        may_lose_writes: false,
    };
    assert_eq!(passed(false).violations(), [WaiterOrder]);
    assert_eq!(passed(false).at(5, of_another.clone()).violations(), []);
    assert_eq!(passed(true).at(5, of_another).violations(), [WaiterOrder]);
    assert_eq!(passed(true).fault(22, false).violations(), []);
    assert_eq!(passed(true).flood(0, 5).violations(), []);
}

#[test]
fn a_flood_alone_costs_no_lease_that_can_outlast_a_slow_answer() {
    let lost = |lease, cause| {
        History::default()
            .detached(lock(), lease)
            .flood(20, 60)
            .lost(45, cause)
    };
    assert_eq!(
        lost(LEASE, Loss::Expired).violations(),
        [FloodSparesHolders]
    );
    assert_eq!(
        lost(LEASE, Loss::Unrenewed).violations(),
        [FloodSparesHolders]
    );
    assert_eq!(lost(LEASE, Loss::Revoked).violations(), []);
    assert_eq!(lost(LEASE, Loss::Expired).fault(30, false).violations(), []);
    for lease in [Lease { ttl: 39, ..LEASE }, ONE_TTL, SHORT_HOLD] {
        assert_eq!(lost(lease, Loss::Unrenewed).violations(), []);
    }
}

#[test]
fn store_errors_stop_soon_after_a_flood() {
    let failed_at = |at| History::default().flood(10, 20).store_failed(at);
    assert_eq!(failed_at(49).violations(), []);
    assert_eq!(failed_at(50).violations(), [FloodPasses]);
    assert_eq!(failed_at(50).fault(40, false).violations(), []);
}
