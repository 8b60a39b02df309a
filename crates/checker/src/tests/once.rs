use super::writing::*;
use crate::Guarantee::*;
use crate::*;

fn once(fingerprint: Option<u8>) -> Rule {
    Rule::Once {
        key: "k".into(),
        retain: 100,
        fingerprint,
    }
}

/// A skip that is handed the result of the call `of`.
fn skipped(history: History, at: Time, fingerprint: Option<u8>, of: Option<Id>) -> History {
    let (call, result) = (at as Id, of);
    let history = history.denied(at, once(fingerprint), "once_done");
    history.at(at + 1, Event::Replayed { call, result })
}

#[test]
fn a_key_runs_again_only_after_retain_or_a_loss() {
    let done = || History::default().ran(10, 20, once(None));
    assert_eq!(done().ran(130, 140, once(None)).violations(), []);
    let again = done().ran(110, 115, once(None));
    assert_eq!(again.violations(), [Once]);
    assert_eq!(again.fault(50, true).violations(), []);
}

#[test]
fn a_skip_needs_a_success_that_is_still_retained() {
    let skipped_at = |at| {
        let done = History::default().ran(10, 20, once(None));
        skipped(done, at, None, Some(10)).violations()
    };
    assert_eq!(skipped_at(110), []);
    assert_eq!(skipped_at(200), [SkipHasCause]);
}

#[test]
fn a_skip_gets_the_result_of_a_success_with_its_fingerprint() {
    let done = || History::default().ran(10, 20, once(Some(1)));
    assert_eq!(skipped(done(), 30, Some(1), Some(10)).violations(), []);
    assert_eq!(skipped(done(), 30, None, Some(10)).violations(), []);
    for (fingerprint, result) in [(Some(1), None), (Some(1), Some(7)), (Some(2), Some(10))] {
        let wrong = skipped(done(), 30, fingerprint, result);
        assert_eq!(wrong.violations(), [SameResult]);
    }
}

#[test]
fn only_another_fingerprint_explains_a_mismatch() {
    let rejected = |fingerprint| {
        let done = History::default().ran(10, 20, once(Some(1)));
        done.denied(30, once(fingerprint), "fingerprint_mismatch")
    };
    assert_eq!(rejected(Some(2)).violations(), []);
    assert_eq!(rejected(Some(1)).violations(), [SkipHasCause]);
}

#[test]
fn a_result_stands_for_retain_each_time_that_the_key_has_run() {
    let then_gets = |result| {
        let earlier = History::default().ran(10, 20, once(None));
        let twice = earlier.ran(200, 210, once(None)).ran(220, 230, once(None));
        skipped(twice, 240, None, Some(result)).violations()
    };
    assert!(!then_gets(200).contains(&SameResult));
    assert!(then_gets(220).contains(&SameResult));
}
