//! What has ended stays ended, and what is paused stays kept: buckets, tickets and pauses.

use std::fmt::Debug;

use crate::call::Call;
use crate::calls::{Calls, Groups};
use crate::requests::NEVER;
use crate::{Guarantee, How, Report, Time};

pub(super) fn check<'a>(calls: &'a Calls<'a>, report: &mut Report) {
    let (buckets, tickets, pauses) = (calls.by_bucket(), calls.by_ticket(), calls.by_pause());
    stays_ended("bucket", &buckets, |how| how == How::Success, report);
    stays_ended("ticket", &tickets, |how| how == How::Success, report);
    stays_ended("pause", &pauses, |how| how != How::Retry, report);
    stays_paused("bucket", &buckets, |_| NEVER, report);
    stays_paused("ticket", &tickets, |_| NEVER, report);
    stays_paused("once", &calls.by_once(), |_| NEVER, report);
    for (bucket, group) in &buckets {
        check_bucket(*bucket, group, report);
    }
    for (paused, resumes) in &pauses {
        check_resumes(calls.get(*paused), resumes, report);
    }
}

fn stays_ended<K: Debug, T>(
    noun: &str,
    groups: &Groups<K, T>,
    ends_it: impl Fn(How) -> bool,
    report: &mut Report,
) {
    for (key, group) in groups {
        let endings = group.iter().filter_map(|(call, _)| {
            let (at, how) = call.certain_ending()?;
            ends_it(how).then_some((at, *call))
        });
        let Some((ended_at, ender)) = endings.min_by_key(|(at, _)| *at) else {
            continue;
        };
        report.count("endings checked");
        for (call, _) in group {
            if call.last_known_hold() > Some(ended_at) {
                let (id, by) = (call.id, ender.id);
                report.violated_unless_lost(
                    Guarantee::Once,
                    ender.called_at.min(call.called_at)
                        ..=call.admitted_at.unwrap_or(0).max(ended_at),
                    format!("call {id} ran the {noun} {key:?} after call {by} had ended it"),
                );
            }
        }
    }
}

/// `ended_from` says from when a paused call may have been ended by another.
pub(super) fn stays_paused<K: Debug, T>(
    noun: &str,
    groups: &Groups<K, T>,
    ended_from: impl Fn(&Call) -> Time,
    report: &mut Report,
) {
    for (key, group) in groups {
        for (paused, _) in group {
            let (Some(from), Some((began_at, How::Pause { max }))) =
                (paused.recorded_at, paused.ending)
            else {
                continue;
            };
            let resumes = group.iter().filter(|it| it.0.resumes == Some(paused.id));
            let endings = resumes.filter_map(|(resume, _)| resume.ending);
            let until = endings
                .filter(|(_, how)| *how != How::Retry)
                .fold(began_at + max, |until, (at, _)| until.min(at))
                .min(ended_from(paused));
            report.count("pauses checked");
            for (call, _) in group.iter().filter(|(call, _)| call.resumes.is_none()) {
                let Some(at) = call.admitted_at else { continue };
                if call.called_at > from && at < until {
                    let (id, by) = (call.id, paused.id);
                    report.violated_unless_lost(
                        Guarantee::PauseKeepsPlace,
                        began_at..=at,
                        format!("call {id} took the {noun} {key:?}, which call {by} had paused"),
                    );
                }
            }
        }
    }
}

fn check_bucket((key, bucket): (&str, i64), group: &[(&Call, Time)], report: &mut Report) {
    let successes = group.iter().filter_map(|(call, _)| {
        let began_at = call.began(How::Success)?;
        Some((began_at, call.recorded_at))
    });
    let first_began_at = successes.clone().map(|(at, _)| at).min();
    // Even work that lost its lease marks its bucket.
    let marked_at = successes.clone().filter_map(|(_, at)| at).min();
    if successes.count() > 1 {
        report.count("buckets with a second success");
    }

    for (call, span) in group {
        let id = call.id;
        if let Some(at) = call.denied_at("period_done")
            && first_began_at.is_none_or(|began_at| began_at > at)
        {
            let detail = format!("call {id} was skipped, but {key:?} had not run in {bucket}");
            report.violated(Guarantee::SkipHasCause, detail);
        }
        let (Some(at), None) = (call.admitted_at, call.resumes) else {
            continue;
        };
        if !(call.called_at / span..=at / span).contains(&bucket) {
            let detail = format!("call {id} got the bucket {bucket} of {key:?} at {at}");
            report.violated(Guarantee::RightBucket, detail);
        }
        if marked_at.is_some_and(|marked_at| marked_at < call.called_at) {
            report.violated_unless_lost(
                Guarantee::Once,
                first_began_at.unwrap_or(0)..=at,
                format!("call {id} ran {key:?} in {bucket}, which was marked done"),
            );
        }
    }
}

fn check_resumes(paused: &Call, resumes: &[(&Call, ())], report: &mut Report) {
    let Some((began_at, How::Pause { max })) = paused.ending else {
        return;
    };
    let endings = resumes.iter().filter_map(|(resume, _)| resume.ending);
    let ended_from = endings.filter(|(_, how)| *how != How::Retry).map(|it| it.0);
    let ended_from = ended_from.min().unwrap_or(Time::MAX);
    for (resume, ()) in resumes {
        let Some(denial) = resume.denial else {
            continue;
        };
        let has_cause = match denial.reason {
            "already_resumed" => ended_from <= denial.at,
            "pause_expired" => began_at + max <= denial.at,
            "period_done" | "ordered_lock_chain_failed" | "rate_limited" => false,
            "once_done" | "fingerprint_mismatch" | "debouncing" => false,
            _ => true,
        };
        if !has_cause {
            report.violated_unless_lost(
                Guarantee::SkipHasCause,
                began_at..=denial.at,
                format!("the resume {} got {}", resume.id, denial.reason),
            );
        }
    }
}
