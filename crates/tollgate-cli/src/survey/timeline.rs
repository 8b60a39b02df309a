//! A period's buckets, newest first, with those that have had no success filled in.

use std::collections::BTreeMap;
use std::iter::successors;
use std::time::SystemTime;

use serde::Serialize;
use tollgate::operating::{BucketSpan, RuleOutline, Versioned};
use tollgate::status::{HistoryEntry, RunOutcome};
use tollgate::{Period, RuleKind};

/// Only so many are named in one gap, which may be years of seconds.
const LONGEST_GAP: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BucketState {
    Done,
    Running,
    Paused,
    /// It has had no success, and still has time for one.
    Open,
    /// It is the latest whose success was due by now.
    Overdue,
    Missed,
}

#[derive(Clone, Serialize)]
pub struct ShownBucket {
    pub bucket: String,
    pub state: BucketState,
    /// The gap goes on past this one.
    pub and_earlier: bool,
    pub status: Option<Versioned>,
}

impl ShownBucket {
    fn new(bucket: String, state: BucketState) -> ShownBucket {
        ShownBucket {
            bucket,
            state,
            and_earlier: false,
            status: None,
        }
    }
}

/// The period that the policy has for a key, if its guards agree.
pub fn period_of<'a>(outline: &'a [RuleOutline], key: &str) -> Option<&'a Period> {
    let rules = outline.iter().filter(|it| it.covers(RuleKind::Period, key));
    let mut periods = rules.filter_map(|it| it.period.as_ref());
    let first = periods.next()?;
    let is_alike = |it: &Period| (it.every(), it.get_zone()) == (first.every(), first.get_zone());
    periods.all(is_alike).then_some(first)
}

/// The latest bucket whose success should have come by now.
pub fn due_bucket(period: &Period, now: SystemTime) -> Option<BucketSpan> {
    BucketSpan::at(period, now.checked_sub(period.get_due()?)?)
}

/// Names sort as their times do, but for those that count, such as `i99` and `i100`.
fn order(bucket: &str) -> (usize, String) {
    let digits = if bucket.starts_with('i') {
        bucket.len()
    } else {
        0
    };
    (digits, bucket.to_owned())
}

/// The buckets that the store has, for a reader who may not have them all.
pub fn without_gaps(records: Vec<Versioned>) -> Vec<ShownBucket> {
    let mut buckets = BTreeMap::new();
    for record in records {
        let Some(period) = &record.period else {
            continue;
        };
        let state = match period.paused {
            _ if period.done => BucketState::Done,
            _ if record.holder_count > 0 => BucketState::Running,
            Some(_) => BucketState::Paused,
            None => BucketState::Open,
        };
        let (place, mut shown) = (
            order(&period.bucket),
            ShownBucket::new(period.bucket.clone(), state),
        );
        shown.status = Some(record);
        // A success outweighs a claim on the same bucket.
        if state == BucketState::Done || !buckets.contains_key(&place) {
            buckets.insert(place, shown);
        }
    }
    buckets.into_values().rev().collect()
}

/// `records` are the key's newest, and `runs` tell of buckets that it has forgotten. Without its
/// `period`, only a gap between two buckets shows.
pub fn timeline(
    records: Vec<Versioned>,
    runs: &[&HistoryEntry],
    period: Option<&Period>,
    now: SystemTime,
) -> Vec<ShownBucket> {
    let mut known = without_gaps(records);
    // A key may fit the pattern of a guard that it has nothing to do with.
    let is_own = |current: &BucketSpan| {
        known.is_empty() || known.iter().any(|it| current.sibling(&it.bucket).is_some())
    };
    let current = period.and_then(|period| BucketSpan::at(period, now));
    let current = current.filter(is_own);
    let period = period.filter(|_| current.is_some());
    let due = period.and_then(|period| due_bucket(period, now));
    let state_of = |span: &BucketSpan| match &due {
        Some(due) if due.name == span.name => BucketState::Overdue,
        _ if current.is_none() || span.end <= now => BucketState::Missed,
        _ => BucketState::Open,
    };
    let span_of = |name: &str| match &current {
        Some(current) => current.sibling(name),
        None => BucketSpan::named(name),
    };
    let unrecorded = |span: &BucketSpan| ShownBucket::new(span.name.clone(), state_of(span));
    add_runs(&mut known, runs, |name| {
        span_of(name).map_or(BucketState::Missed, |span| state_of(&span))
    });
    // With no record, the last bucket is missed only if a success would still be remembered.
    let retain = period.and_then(Period::get_retain);
    let last = current.as_ref().map(BucketSpan::previous);
    let last = last.filter(|it| known.is_empty() && retain.is_none_or(|kept| it.end + kept > now));
    for span in [&current, &due, &last].into_iter().flatten() {
        if known.iter().all(|it| it.bucket != span.name) {
            known.push(unrecorded(span));
        }
    }
    known.sort_by_cached_key(|it| std::cmp::Reverse(order(&it.bucket)));

    let (mut buckets, mut next) = (Vec::new(), None::<BucketSpan>);
    for shown in known {
        let span = span_of(&shown.bucket);
        if let Some(span) = &span {
            let earlier = successors(next, |it| Some(it.previous()));
            let mut gap = earlier.take_while(|it| it.start >= span.end);
            buckets.extend(gap.by_ref().take(LONGEST_GAP).map(|it| unrecorded(&it)));
            if let (Some(last), Some(_)) = (buckets.last_mut(), gap.next()) {
                last.and_earlier = true;
            }
        }
        // A run for a later bucket leaves no gap before it.
        let has_begun = |span: &BucketSpan| current.is_none() || span.start <= now;
        next = span.filter(has_begun).map(|span| span.previous());
        buckets.push(shown);
    }
    buckets
}

/// Adds the buckets that only a history knows of.
fn add_runs(
    known: &mut Vec<ShownBucket>,
    runs: &[&HistoryEntry],
    without_success: impl Fn(&str) -> BucketState,
) {
    let mut succeeded = BTreeMap::<&String, bool>::new();
    for run in runs {
        if let Some(bucket) = &run.bucket {
            *succeeded.entry(bucket).or_default() |= run.outcome == RunOutcome::Success;
        }
    }
    succeeded.retain(|bucket, _| known.iter().all(|it| it.bucket != **bucket));
    for (bucket, has_succeeded) in succeeded {
        let state = match without_success(bucket) {
            BucketState::Missed if has_succeeded => BucketState::Done,
            // Its marker would still be there, so that success has been reset.
            state => state,
        };
        known.push(ShownBucket::new(bucket.clone(), state));
    }
}
