//! The state machine alone, on made-up replies.

use super::*;
use crate::base::{Fault, MINUTE, Reason, SECOND};
use crate::guard::NamedLimits;
use crate::protocol::{Answer, Denial, Grant, Standing, Step};
use crate::{Error, Every, Guard, GuardBuilder, Lock, Period, RateLimit};

fn lock() -> GuardBuilder<()> {
    Guard::builder("g").with_lock(Lock::new(), |_| "k")
}

fn plan_of(guard: GuardBuilder<()>) -> Plan {
    let guard = guard.build().unwrap();
    guard.plan(&(), &NamedLimits::default()).unwrap()
}

fn applicant(guard: GuardBuilder<()>, wait: Micros, request_id: Option<&str>) -> Applicant {
    let mut plan = plan_of(guard);
    plan.waits.fill(wait);
    let application = Application {
        plan,
        owner: None,
        label: None,
        request_id: request_id.map(Text::from),
        is_check: false,
        wants_reports: false,
    };
    Applicant::new(application, "first".into(), "host:1", 0)
}

/// Takes the next step at `now`, and answers it. `None` is a timeout.
fn exchange(applicant: &mut Applicant, now: Micros, answer: Option<Answer>) -> (Step, Next) {
    let step = applicant.step(now, now);
    let wakes = Vec::new();
    let reply = answer.map(|answer| Reply { now, answer, wakes });
    let sent = Sent {
        is_in_doubt: reply.is_none(),
        reply: reply.ok_or_else(|| StoreError::new(Fault::InDoubt, "no answer")),
        at: now,
    };
    (step, applicant.hear(sent, now, || "second".into()))
}

fn in_line(reason: Reason) -> Option<Answer> {
    Some(Answer::Denied(Denial {
        rule: 0,
        obstacle: reason.into(),
        readings: Vec::new(),
        standing: Some(Standing {
            arrival: 7,
            lines: vec![0],
            place: None,
        }),
    }))
}

#[test]
fn a_waiter_sits_out_an_outage_until_its_wait_ends_and_leaves_its_place_to_clean_up() {
    let mut call = applicant(lock(), 10 * SECOND, None);
    let (_, next) = exchange(&mut call, 0, in_line(Reason::LockHeld));
    assert!(matches!(next, Next::Sleep(until, Some(_)) if until == 10 * SECOND));
    assert!(matches!(
        exchange(&mut call, SECOND, None).1,
        Next::Sleep(_, None)
    ));

    let (step, next) = exchange(&mut call, 10 * SECOND, None);
    assert!(
        matches!(step, Step::Admit(admit) if admit.arrival == Some(7) && !admit.patience.may_wait())
    );
    assert!(matches!(next, Next::Stop(Err(Error::Store(_)))));
    assert!(matches!(call.leftover(true), Some((Step::Finish(it), MINUTE)) if it.leaves_receipt));
}

#[test]
fn a_new_bucket_is_asked_for_under_a_new_id_once_the_old_place_is_given_up() {
    let period = Guard::builder("g").with_period(Period::new(Every::Minute), |_| "k");
    let mut call = applicant(period, 10 * MINUTE, None);
    let (_, next) = exchange(&mut call, 0, in_line(Reason::PeriodRunning));
    assert!(matches!(next, Next::Sleep(MINUTE, _)));

    // Even though a step of the clock brings the old bucket back meanwhile.
    for (now, answer) in [(MINUTE, None), (0, Some(Answer::Found(false)))] {
        let (step, _) = exchange(&mut call, now, answer);
        assert!(matches!(step, Step::Finish(finish) if finish.call == "first"));
    }
    assert!(call.places.is_empty());
    assert!(matches!(call.step(MINUTE, MINUTE), Step::Admit(admit) if admit.call == "second"));
}

#[test]
fn a_revised_waiter_keeps_its_arrival_and_withdraws_only_from_other_keys() {
    let on_key = |key: &'static str| {
        let guard = Guard::builder("g").with_lock(Lock::new(), move |_| key);
        let mut plan = plan_of(guard);
        plan.waits.fill(MINUTE);
        plan
    };
    let is_attempt = |step, id: &str, key: &str| {
        let Step::Admit(it) = step else { return false };
        it.call == id && it.rules[0].key() == key && it.arrival == Some(7)
    };
    let mut call = applicant(lock(), MINUTE, None);
    exchange(&mut call, 0, in_line(Reason::LockHeld));

    call.revise(on_key("k"));
    let (step, next) = exchange(&mut call, SECOND, in_line(Reason::LockHeld));
    assert!(is_attempt(step, "first", "k"));
    assert!(matches!(next, Next::Sleep(MINUTE, _)));

    call.revise(on_key("other"));
    for answer in [None, Some(Answer::Found(false))] {
        let (step, _) = exchange(&mut call, SECOND, answer);
        assert!(matches!(step, Step::Finish(it) if it.rules[0].key() == "k"));
    }
    assert!(is_attempt(call.step(SECOND, SECOND), "second", "other"));
}

#[test]
fn a_grant_is_given_back_only_if_no_caller_can_be_running_under_it() {
    for (request_id, has_caller, is_given_back) in [
        (None, true, false),
        (None, false, true),
        (Some("a"), false, false),
    ] {
        let mut call = applicant(lock(), 0, request_id);
        exchange(&mut call, 0, Some(Answer::Granted(Grant::default())));
        assert_eq!(call.leftover(has_caller).is_some(), is_given_back);
    }
}

#[test]
fn an_unanswered_rate_that_does_not_wait_leaves_nothing_to_clean_up() {
    let rate = Guard::builder("g").with_rate_limit(RateLimit::new(1, Every::Minute), |_| "k");
    let mut call = applicant(rate, 0, None);
    exchange(&mut call, 0, None);
    assert!(call.leftover(true).is_none());
}
