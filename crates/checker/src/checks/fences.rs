//! Fences, and the resource that relies on them. No loss in the store excuses these.

use std::collections::BTreeMap;

use crate::call::Call;
use crate::calls::Calls;
use crate::{Entry, Event, Guarantee, Report};

pub(super) fn check<'a>(history: &[Entry], calls: &'a Calls<'a>, report: &mut Report) {
    for (key, group) in calls.by_lock() {
        let fenced = |(call, _): &(&'a Call<'a>, bool)| Some((*call, call.fence(key)?));
        let grants: Vec<_> = group.iter().filter_map(fenced).collect();
        rise(key, &grants, report);
        have_one_owner(key, &grants, report);
    }
    no_stale_write(history, calls, report);
}

/// `grants` are in the order of calling.
fn rise(key: &str, grants: &[(&Call, u64)], report: &mut Report) {
    let mut answered = grants.to_vec();
    answered.sort_by_key(|(call, _)| call.admitted_at);
    let mut answered = answered.into_iter().peekable();
    let mut highest = 0;
    for (call, fence) in grants {
        let is_before = |(earlier, _): &(&Call, u64)| earlier.admitted_at < Some(call.called_at);
        while let Some((_, earlier)) = answered.next_if(is_before) {
            highest = highest.max(earlier);
        }
        // Re-entry keeps its owner's fence.
        if (call.parent.is_none() && *fence <= highest) || *fence >= 1 << 53 {
            let detail = format!("call {} got {fence} for {key:?} after {highest}", call.id);
            report.violated(Guarantee::FencesRise, detail);
        }
    }
}

fn have_one_owner(key: &str, grants: &[(&Call, u64)], report: &mut Report) {
    let mut owners = BTreeMap::new();
    for (call, fence) in grants {
        let first = *owners.entry(fence).or_insert(call.owner());
        if first != call.owner() {
            let detail = format!("calls {first} and {} got {fence} for {key:?}", call.id);
            report.violated(Guarantee::FencesRise, detail);
        }
    }
}

/// Judges by the order of the grants, and so does not trust the fences that the resource did.
fn no_stale_write(history: &[Entry], calls: &Calls, report: &mut Report) {
    let mut newest_writers = BTreeMap::<&str, &Call>::new();
    for entry in history {
        let Event::Wrote {
            call,
            key,
            is_accepted: true,
        } = &entry.event
        else {
            continue;
        };
        let writer = calls.get(*call);
        let newest = newest_writers.entry(key).or_insert(writer);
        if writer.admitted_at < Some(newest.called_at) {
            let detail = format!("call {call} wrote {key:?} after call {}", newest.id);
            report.violated(Guarantee::NoStaleWrite, detail);
        } else if writer.called_at > newest.called_at {
            *newest = writer;
        }
    }
}
