//! What is known of a key, as lines of text.

use std::time::Duration;

use tollgate::status::{
    Bucket, Holder, KeyStatus, LatestStatus, Line, Observed, OnceStatus, Slots, TicketState, Usage,
};

use crate::output::duration;
use crate::survey::{BucketState, ShownBucket, blocking_failures};

pub fn of_period(buckets: &[ShownBucket]) -> Vec<String> {
    let is_missed = |it: &ShownBucket| it.state == BucketState::Missed;
    let mut facts = Vec::new();
    for run in buckets.chunk_by(|a, b| is_missed(a) && is_missed(b)) {
        let (newest, oldest) = (&run[0], &run[run.len() - 1]);
        let name = &newest.bucket;
        match (&newest.status, newest.state) {
            (Some(record), _) => facts.extend(of_key(&record.status)),
            (_, BucketState::Open) => facts.push(format!("{name} is open")),
            (_, BucketState::Overdue) => facts.push(format!("{name} is OVERDUE")),
            _ if oldest.and_earlier => facts.push(format!("{name} and many before it were MISSED")),
            _ if run.len() == 1 => facts.push(format!("{name} was MISSED")),
            _ => facts.push(format!("{name} back to {} were MISSED", oldest.bucket)),
        }
    }
    facts
}

pub fn of_observed(rule: &Observed) -> Vec<String> {
    let refused = rule.would_refuse;
    let mut facts = vec![format!(
        "only observed: would have refused {refused} in the last 24 hours"
    )];
    facts.extend(rule.semaphore.iter().map(slots));
    facts.extend(rule.rate_limit.iter().flat_map(usage));
    facts
}

/// One line for each thing that is known of a key.
pub fn of_key(key: &KeyStatus) -> Vec<String> {
    let mut facts = Vec::from_iter(key.semaphore.iter().map(slots));
    facts.extend(key.rate_limit.iter().flat_map(usage));
    let is_held = key.holder_count > 0;
    facts.extend(key.period.iter().map(|period| bucket(period, is_held)));
    facts.extend(key.once.iter().map(|it| once(it, is_held)));
    facts.extend(key.latest.iter().flat_map(latest));
    facts.extend(key.ordered_lock.iter().flat_map(line));

    facts.extend(key.holders.iter().map(holder));
    facts.extend(more(key.holder_count, key.holders.len(), "holders"));
    for (index, waiter) in key.waiters.iter().enumerate() {
        let (place, age) = (index + 1, duration(waiter.age));
        let aside = match &waiter.waits_for {
            Some(key) => format!(", keeping its place while it waits for {key}"),
            None if waiter.blocked => String::new(),
            None => ", held up by another key".into(),
        };
        facts.push(format!("waiter {place}: {} for {age}{aside}", waiter.label));
    }
    facts.extend(more(key.waiter_count, key.waiters.len(), "waiters"));
    facts
}

fn more(total: u64, shown: usize, what: &str) -> Option<String> {
    let hidden = total.saturating_sub(shown as u64);
    (hidden > 0).then(|| format!("and {hidden} more {what}"))
}

fn holder(holder: &Holder) -> String {
    let verb = if holder.shared { "shared" } else { "held" };
    let (age, time_left) = (duration(holder.age), duration(holder.time_left));
    let parts = [
        Some(format!("{verb} by {} for {age}", holder.label)),
        Some(format!("expires in {time_left}")),
        (holder.weight > 1).then(|| format!("weight {}", holder.weight)),
        holder.fence.map(|fence| format!("fence {fence}")),
        holder.revoked.then(|| "revoked".to_owned()),
        Some(format!("id {}", holder.id)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn slots(slots: &Slots) -> String {
    match (slots.in_use, slots.limit) {
        // A key that has only waiters may have no limit on record.
        (0, 0) => "0 in use".to_owned(),
        (in_use, limit) => format!("{in_use} of {limit} in use"),
    }
}

fn usage(usage: &Usage) -> Vec<String> {
    let cool_down = usage
        .cool_down
        .map(|left| format!("cooling down for {}", duration(left)));
    let windows = usage.windows.iter().map(|window| {
        format!(
            "{} of {} left under {} per {} ({}), resets in {}",
            window.remaining,
            window.capacity,
            window.limit,
            window.every,
            window.algorithm,
            duration(window.reset_after),
        )
    });
    cool_down.into_iter().chain(windows).collect()
}

/// Of a period's bucket, or a once.
fn progress(retained: Option<Duration>, paused: Option<Duration>, is_held: bool) -> String {
    match (retained, paused) {
        (Some(retained), _) => format!("done, remembered for {}", duration(retained)),
        (None, Some(paused)) => format!("paused for up to {}", duration(paused)),
        (None, None) if is_held => "running".to_owned(),
        (None, None) => "open".to_owned(),
    }
}

fn bucket(it: &Bucket, is_held: bool) -> String {
    format!(
        "{} is {}",
        it.bucket,
        progress(it.retained, it.paused, is_held)
    )
}

fn once(it: &OnceStatus, is_held: bool) -> String {
    progress(it.retained, it.paused, is_held)
}

fn latest(it: &LatestStatus) -> Vec<String> {
    let state = match it.pending.map(duration) {
        Some(age) if it.unserved => format!("unserved for {age}"),
        Some(age) => format!("requested {age} ago"),
        None => "nothing pending".to_owned(),
    };
    let newest = it.newest.as_ref().map(|ticket| {
        let debounce = it
            .debouncing
            .map(|left| format!(", debouncing for {}", duration(left)));
        let (number, debounce) = (ticket.number(), debounce.unwrap_or_default());
        format!("request {number} is the newest{debounce}: {ticket}")
    });
    let paused = it.paused.map(|left| progress(None, Some(left), false));
    [Some(state), newest, paused]
        .into_iter()
        .flatten()
        .collect()
}

fn line(line: &Line) -> Vec<String> {
    let mut facts = vec![format!("{} in line", line.ticket_count)];
    for failed in blocking_failures(line) {
        let number = failed.number();
        facts.push(format!(
            "ticket {number} failed the chain; to clear it: tollgate skip {failed}"
        ));
    }
    for queued in &line.tickets {
        let state = match queued.state {
            TicketState::Running => "running".to_owned(),
            TicketState::Paused => "paused".to_owned(),
            TicketState::Failed => "failed and halts the line".to_owned(),
            _ => format!("queued, silent for {}", duration(queued.silent)),
        };
        let (number, age) = (queued.number, duration(queued.age));
        facts.push(format!(
            "ticket {number} {state}, issued {age} ago: {}",
            queued.ticket
        ));
        if queued.state == TicketState::Failed {
            facts.push("to move on, run that ticket again, or give it to tollgate skip".to_owned());
        }
    }
    facts.extend(more(line.ticket_count, line.tickets.len(), "tickets"));
    facts
}
