//! Who holds what at the same time.

use std::fmt::Debug;

use crate::call::{Call, Denial};
use crate::calls::{Calls, Groups};
use crate::{Guarantee, Report, Rule, Target, Time};

pub(super) fn check<'a>(calls: &'a Calls<'a>, linger: Time, report: &mut Report) {
    let (locks, semaphores) = (calls.by_lock(), calls.by_semaphore());
    let lines = calls.group(|_, rule| match rule {
        Rule::Ticket { line, .. } => Some((line, ())),
        _ => None,
    });
    let lock_conflict = |(a, a_shares): (&Call, bool), (b, b_shares): (&Call, bool)| {
        a.owner() != b.owner() && !(a_shares && b_shares)
    };
    no_overlap("lock", &locks, lock_conflict, report);
    no_overlap("bucket", &calls.by_bucket(), |_, _| true, report);
    no_overlap("line", &lines, |_, _| true, report);
    no_overlap("once", &calls.by_once(), |_, _| true, report);
    no_overlap("latest", &calls.by_latest(), |_, _| true, report);
    no_overlap("pause", &calls.by_pause(), |_, _| true, report);
    for (key, group) in &semaphores {
        within_limit(key, group, report);
    }

    refusals_have_a_cause("lock_held", &locks, |_| (1, 1), calls, linger, report);
    refusals_have_a_cause(
        "semaphore_full",
        &semaphores,
        |it| it,
        calls,
        linger,
        report,
    );
}

/// Shows `visit` each valid lease as it begins, with the others that are valid at that instant.
fn sweep<'a, T: Copy>(
    group: &[(&'a Call<'a>, T)],
    mut visit: impl FnMut((&Call, T), &[(&Call, T)]),
) {
    let mut valid: Vec<_> = group.iter().filter(|it| it.0.valid().is_some()).collect();
    valid.sort_by_key(|(call, _)| call.admitted_at);
    let mut holders: Vec<(&Call, T)> = Vec::new();
    for &newcomer in valid {
        holders.retain(|(call, _)| call.last_known_hold() >= newcomer.0.admitted_at);
        visit(newcomer, &holders);
        holders.push(newcomer);
    }
}

fn no_overlap<K: Debug, T: Copy>(
    noun: &str,
    groups: &Groups<K, T>,
    conflict: impl Fn((&Call, T), (&Call, T)) -> bool,
    report: &mut Report,
) {
    for (key, group) in groups {
        sweep(group, |newcomer, holders| {
            report.count("leases checked");
            let Some((holder, _)) = holders.iter().find(|holder| conflict(**holder, newcomer))
            else {
                return;
            };
            let (call, at) = (newcomer.0, newcomer.0.admitted_at.unwrap_or_default());
            report.violated_unless_lost(
                Guarantee::NoOverlap,
                holder.called_at.min(call.called_at)..=at,
                format!(
                    "calls {} and {} both held the {noun} {key:?} at {at}",
                    holder.id, call.id
                ),
            );
        });
    }
}

/// Each caller is judged by its own limit, and any of the holders may have been granted last.
fn within_limit<'a>(key: &str, group: &[(&'a Call<'a>, (u64, u64))], report: &mut Report) {
    sweep(group, |newcomer, holders| {
        report.count("leases checked");
        let (call, (mut weight, mut limit)) = newcomer;
        let mut since = call.called_at;
        for (holder, (its_weight, its_limit)) in holders {
            weight += its_weight;
            limit = limit.max(*its_limit);
            since = since.min(holder.called_at);
        }
        if weight > limit {
            let at = call.admitted_at.unwrap_or_default();
            report.violated_unless_lost(
                Guarantee::SemaphoreLimit,
                since..=at,
                format!("call {} made {weight} of {limit} in {key:?}", call.id),
            );
        }
    });
}

/// Finds leaks while they last, and calls that stand in their own way after a resend.
fn refusals_have_a_cause<T: Copy>(
    reason: &str,
    groups: &Groups<&str, T>,
    weight_and_limit: impl Fn(T) -> (u64, u64),
    calls: &Calls,
    linger: Time,
    report: &mut Report,
) {
    for (key, group) in groups {
        let ceiling = Target::Limit((*key).to_owned());
        for (call, terms) in group {
            let is_this = |denial: &Denial| denial.reason == reason && denial.key == *key;
            let Some(denial) = call.denial.filter(is_this) else {
                continue;
            };
            let earlier =
                &group[..group.partition_point(|(other, _)| other.called_at <= denial.at)];
            let mut rivals = earlier
                .iter()
                .rev()
                .filter(|(other, _)| other.id != call.id && other.gone_by >= call.called_at);
            let (mut weight, mut limit) = weight_and_limit(*terms);
            let has_cause = rivals.any(|(rival, terms)| {
                let (its_weight, its_limit) = weight_and_limit(*terms);
                weight += its_weight;
                limit = limit.min(its_limit);
                weight > limit || rival.may_hold_twice()
            });
            // A waiter ahead may still have the limit of a ceiling that has ended.
            let mut targets = calls.controls.possible(call.called_at - linger, denial.at);
            if !has_cause && !call.may_hold_twice() && !targets.any(|it| *it == ceiling) {
                // A lease or a place comes back if the store loses its release.
                report.violated_unless_lost(
                    Guarantee::RefusalHasCause,
                    call.called_at - linger..=denial.at,
                    format!("call {} got {reason} for {key:?}, which had room", call.id),
                );
            }
        }
    }
}
