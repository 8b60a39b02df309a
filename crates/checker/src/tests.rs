//! Small histories on each side of a guarantee. Their times are in ticks.

use crate::Guarantee::*;
use crate::*;

const TERMS: Terms = Terms {
    store_timeout: 20,
    linger: 50,
};

#[derive(Default, Clone)]
struct History(Vec<Entry>);

fn lock() -> Rule {
    let (key, shared) = ("k".into(), false);
    Rule::Lock { key, shared }
}

fn rate(algorithm: Algorithm) -> Rule {
    Rule::Rate(Rate {
        key: "k".into(),
        algorithm,
        limit: 2,
        span: 100,
        cost: 1,
    })
}

fn ticket(name: &str) -> Rule {
    let (line, ticket) = ("k".into(), name.into());
    Rule::Ticket { line, ticket }
}

impl History {
    fn at(mut self, at: Time, event: Event) -> History {
        self.0.push(Entry { at, event });
        self
    }

    /// A call is named by the instant at which it is made, and answered a tick later.
    fn called(self, at: Time, rule: Rule) -> History {
        let event = Event::Called {
            call: at as Id,
            client: 0,
            rules: vec![rule],
            parent: None,
            resumes: None,
            must_pass: false,
        };
        self.at(at, event)
    }

    fn admitted(self, at: Time, rule: Rule, fence: u64, remaining: u64) -> History {
        let event = Event::Admitted {
            call: at as Id,
            fences: vec![("k".into(), fence)],
            bucket: Some(0),
            remaining: vec![("k".into(), remaining)],
        };
        self.called(at, rule).at(at + 1, event)
    }

    fn ended(self, call: Time, at: Time) -> History {
        let (call, until, how) = (call as Id, at + 9, How::Success);
        let finished = Event::Finished {
            call,
            is_recorded: true,
            was_lost: false,
        };
        self.at(at, Event::Holds { call, until })
            .at(at, Event::Ending { call, how })
            .at(at + 1, finished)
    }

    fn ran(self, from: Time, to: Time, rule: Rule) -> History {
        self.admitted(from, rule, from as u64, 0).ended(from, to)
    }

    fn denied(self, at: Time, rule: Rule, reason: &str) -> History {
        let event = Event::Denied {
            call: at as Id,
            reason: reason.into(),
            key: "k".into(),
            bucket: Some(0),
        };
        self.called(at, rule).at(at + 1, event)
    }

    fn issuing(self, at: Time) -> History {
        let (issue, line) = (at as Id, "k".into());
        self.at(at, Event::Issuing { issue, line })
    }

    fn issued(self, at: Time, name: &str, number: u64) -> History {
        let issued = Event::Issued {
            issue: at as Id,
            ticket: name.into(),
            number,
            mode: Mode::Lenient,
            poison_pill_timeout: 100,
        };
        self.issuing(at).at(at + 1, issued)
    }

    fn fault(self, at: Time, may_lose_writes: bool) -> History {
        let event = Event::Fault {
            name: "fault".into(),
            client: None,
            until: at + 1,
            may_lose_writes,
        };
        self.at(at, event)
    }

    /// Leaves out what needs a whole run's ending.
    fn violations(&self) -> Vec<Guarantee> {
        let violations = check(&self.0, TERMS).violations.into_iter();
        let found = violations.map(|finding| finding.guarantee);
        found
            .filter(|it| ![Progress, NothingLeft].contains(it))
            .collect()
    }
}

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
    let slot = || Rule::Semaphore {
        key: "k".into(),
        limit: 2,
        weight: 1,
    };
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
    let period = || Rule::Period {
        key: "k".into(),
        span: 100,
    };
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
