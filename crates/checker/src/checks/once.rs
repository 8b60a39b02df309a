//! A once's key succeeds once while leases hold, and its skips hear of that success.

use crate::call::Call;
use crate::calls::Calls;
use crate::{Guarantee, How, Report, Terms, Time};

/// A call with the key's `retain` and its own fingerprint.
type Caller<'a> = (&'a Call<'a>, (Time, Option<u8>));

struct Key<'a> {
    name: &'a str,
    callers: Vec<Caller<'a>>,
    /// The calls that began to succeed, with when they did, in that order.
    successes: Vec<(Time, Caller<'a>)>,
    retain: Time,
}

pub(super) fn check<'a>(calls: &'a Calls<'a>, terms: Terms, report: &mut Report) {
    for (name, callers) in calls.by_once() {
        let began = |caller: &Caller<'a>| Some((caller.0.began(How::Success)?, *caller));
        let mut successes: Vec<_> = callers.iter().filter_map(began).collect();
        successes.sort_by_key(|(at, _)| *at);
        let (_, (retain, _)) = callers[0];
        let key = Key {
            name,
            callers,
            successes,
            retain,
        };
        key.runs_once(report);
        key.first_result_stands(report);
        for caller in &key.callers {
            key.check_skip(caller, calls, terms, report);
            key.check_mismatch(caller, report);
        }
    }
}

fn differ(one: Option<u8>, other: Option<u8>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}

impl<'a> Key<'a> {
    fn runs_once(&self, report: &mut Report) {
        for (began_at, (success, _)) in &self.successes {
            let Some(recorded_at) = success.recorded_at else {
                continue;
            };
            report.count("successes of a once checked");
            let had_its_lease = success.certain_ending().is_some();
            // A late success counts too, but does not prolong an earlier one.
            let from = if had_its_lease {
                *began_at
            } else {
                self.successes[0].0
            };
            for (call, _) in &self.callers {
                let Some(at) = call.admitted_at.filter(|at| *at < from + self.retain) else {
                    continue;
                };
                let ran_after = match had_its_lease {
                    true => call.last_known_hold() > Some(recorded_at),
                    false => call.called_at > recorded_at && call.resumes.is_none(),
                };
                if ran_after {
                    let (id, name, by) = (call.id, self.name, success.id);
                    report.violated_unless_lost(
                        Guarantee::Once,
                        from.min(success.called_at).min(call.called_at)..=at.max(recorded_at),
                        format!("call {id} ran {name:?} within retain of call {by}'s success"),
                    );
                }
            }
        }
    }

    /// Once a success is known to be stored, no later one's result is given within its `retain`.
    fn first_result_stands(&self, report: &mut Report) {
        let skip = |(call, _): &Caller<'a>| Some((call.denied_at("once_done")?, *call));
        let skips: Vec<_> = self.callers.iter().filter_map(skip).collect();
        let given = |id| skips.iter().filter(move |(_, it)| it.replayed == Some(id));
        for &(began_at, (first, _)) in &self.successes {
            // A late success may have met an older one, and not have been stored.
            let recorded_at = first.certain_ending().and(first.recorded_at);
            let Some(stored_at) = given(first.id).map(|(at, _)| *at).chain(recorded_at).min()
            else {
                continue;
            };
            let until = began_at + self.retain;
            let is_later = |(at, _): &&(Time, Caller)| (stored_at + 1..until).contains(at);
            for (_, (later, _)) in self.successes.iter().filter(is_later) {
                for (at, skip) in given(later.id).filter(|(at, _)| *at < until) {
                    let (id, later, first) = (skip.id, later.id, first.id);
                    report.violated_unless_lost(
                        Guarantee::SameResult,
                        began_at..=*at,
                        format!("call {id} got the result of call {later}, not of call {first}"),
                    );
                }
            }
        }
    }

    fn check_skip(&self, caller: &Caller, calls: &Calls, terms: Terms, report: &mut Report) {
        let &(call, (_, fingerprint)) = caller;
        let Some(at) = call.denied_at("once_done") else {
            return;
        };
        let (id, name) = (call.id, self.name);
        let earlier = &self.successes[..self.successes.partition_point(|(began, _)| *began <= at)];
        let source = earlier
            .iter()
            .find(|(_, (it, _))| Some(it.id) == call.replayed);
        match source {
            Some((_, (_, (_, stored)))) if !differ(fingerprint, *stored) => {}
            _ => report.violated(
                Guarantee::SameResult,
                format!("call {id} got the result {:?} of {name:?}", call.replayed),
            ),
        }
        let may_be_retained = |(began_at, (success, _)): &(Time, Caller)| {
            let disturbances = &calls.disturbances(success).all;
            let until = success.recorded_at.unwrap_or(*began_at);
            disturbances.end_of_calm(*began_at, until, terms.linger) + self.retain >= call.called_at
        };
        if !earlier.iter().any(may_be_retained) {
            let detail = format!("call {id} was skipped, but {name:?} had no success to retain");
            report.violated(Guarantee::SkipHasCause, detail);
        }
    }

    fn check_mismatch(&self, &(call, (_, fingerprint)): &Caller, report: &mut Report) {
        let Some(at) = call.denied_at("fingerprint_mismatch") else {
            return;
        };
        let may_have_taken_it = |(other, (_, its)): &Caller| {
            let may_have_run = other.admitted_at.is_some() || other.is_in_doubt;
            differ(fingerprint, *its) && other.called_at <= at && may_have_run
        };
        if !self.callers.iter().any(may_have_taken_it) {
            let detail = format!(
                "call {} met no other fingerprint at {:?}",
                call.id, self.name
            );
            report.violated(Guarantee::SkipHasCause, detail);
        }
    }
}
