//! `tollgate status`

use std::time::Duration;

use tollgate::RuleKind;
use tollgate::status::{
    Bucket, Holder, KeyStatus, LatestStatus, Line, Observed, OnceStatus, Slots, Status,
    TicketState, Usage,
};

use crate::output::{self, duration};
use crate::report::Failure;
use crate::settings::Settings;
use crate::warnings;

const EXAMPLES: &str = "\
Examples:
  tollgate status
  tollgate status order: --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show only the keys and controls that begin with this
    #[arg(value_name = "KEY-PREFIX")]
    prefix: Option<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    warnings::include_all();
    let prefix = args.prefix.unwrap_or_default();
    let status = pollster::block_on(settings.gate()?.status(&prefix))?;
    if args.json {
        output::print_json(&status)?;
    } else {
        output::print_lines(&page(&status))?;
    }
    Ok(0)
}

fn page(status: &Status) -> Vec<String> {
    let mut lines = vec![
        format!("store      {}", status.store),
        format!("namespace  {}", status.namespace),
        String::new(),
    ];
    if !status.controls.is_empty() {
        lines.push("CONTROLS".to_owned());
        for control in &status.controls {
            lines.push(format!("{control}, set {} ago", duration(control.age)));
        }
        lines.push(String::new());
    }
    let enforced = status.keys.iter().map(|it| (&*it.key, it.rule, facts(it)));
    let observed = status.observed.iter();
    let observed = observed.map(|it| (&*it.key, it.rule, observed_facts(it)));
    lines.extend(table(enforced.chain(observed).collect()));
    lines
}

fn table(keys: Vec<(&str, RuleKind, Vec<String>)>) -> Vec<String> {
    if keys.is_empty() {
        return vec!["Nothing is held, awaited, used or done.".to_owned()];
    }
    let width = output::column_width("KEY", keys.iter().map(|(key, ..)| *key));
    let row = |key: &str, rule: &str, state: &str| format!("{key:width$}  {rule:12}  {state}");

    let mut lines = vec![row("KEY", "RULE", "STATE")];
    for (key, rule, facts) in keys {
        let mut facts = facts.into_iter();
        let first = facts.next().unwrap_or_else(|| "idle".to_owned());
        lines.push(row(&output::escape(key), &rule.to_string(), &first));
        lines.extend(facts.map(|fact| row("", "", &fact)));
    }
    lines
}

fn observed_facts(rule: &Observed) -> Vec<String> {
    let refused = rule.would_refuse;
    let mut facts = vec![format!(
        "only observed: would have refused {refused} in the last 24 hours"
    )];
    facts.extend(rule.semaphore.iter().map(slots));
    facts.extend(rule.rate_limit.iter().flat_map(usage));
    facts
}

/// One line for each thing that is known of a key.
fn facts(key: &KeyStatus) -> Vec<String> {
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
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn slots(slots: &Slots) -> String {
    format!("{} of {} in use", slots.in_use, slots.limit)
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
    for failed in &line.failed {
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
