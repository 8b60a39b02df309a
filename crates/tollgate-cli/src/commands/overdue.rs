//! `tollgate overdue`

use std::time::Duration;

use tollgate::status::Due;
use tollgate::{Guard, Period, parse};

use crate::report::{Failure, exit};
use crate::rule_flags::values;
use crate::settings::Settings;
use crate::survey::{DueReport, NOTHING_DUE};
use crate::{output, warnings};

const EXAMPLES: &str = "\
Examples:
  Every period of the policy that has a `due`, for cron to mail:
    tollgate overdue --quiet

  A job that runs with --period backup=day, and should be done by 6:00 in Paris:
    tollgate overdue --period backup=day --due 6h --zone Europe/Paris

It exits 1 if anything is overdue, 2 if there is nothing to check and 69 on a store error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check this period, in place of the policy's
    #[arg(long, value_name = "KEY=EVERY", value_parser = values::bare_period, requires = "due")]
    period: Option<(String, Period)>,

    /// How long after the period's start its success is expected, such as 6h
    #[arg(long, value_name = "DURATION", value_parser = parse::duration, requires = "period")]
    #[arg(allow_negative_numbers = true)]
    due: Option<Duration>,

    /// The period's time zone, such as Europe/Paris [default: UTC]
    #[arg(long, requires = "period")]
    zone: Option<String>,

    /// Print only what is overdue
    #[arg(long, short, conflicts_with = "json")]
    quiet: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let periods = match args.period.zip(args.due) {
        Some(((key, period), due)) => {
            let guard = guard_of(key, period.due(due), args.zone)?;
            Vec::from_iter(pollster::block_on(gate.due(&guard, &()))?)
        }
        None => pollster::block_on(policy.due(&gate))?,
    };
    let report = DueReport::of(periods).ok_or_else(|| {
        let cause = match policy.file() {
            Some(_) => NOTHING_DUE,
            None => "there is nothing to check, as there is no policy file",
        };
        Failure::usage(format!("{cause}; give --period KEY=day --due 6h"))
    })?;

    if args.json {
        output::print_json(&report)?;
    } else {
        let periods = report.periods.iter();
        let shown = periods.filter(|period| period.overdue || !args.quiet);
        output::print_lines(&Vec::from_iter(shown.map(line)))?;
    }
    Ok(if report.overdue { exit::OVERDUE } else { 0 })
}

/// It is named after the key, as the history of such a run is.
fn guard_of(key: String, mut period: Period, zone: Option<String>) -> Result<Guard, Failure> {
    if let Some(zone) = zone {
        period = period.zone(zone.trim());
    }
    warnings::include_rules_of(&key);
    let builder = Guard::builder(&key).with_period(period, move |()| key.clone());
    Ok(builder.build()?)
}

fn line(period: &Due) -> String {
    let Due {
        guard, key, bucket, ..
    } = period;
    let mut name = format!("period {key:?}");
    if guard != key {
        name += &format!(" of guard {guard:?}");
    }
    if !period.overdue {
        return format!("ok: {name} is done for {bucket}");
    }
    let (due_at, age) = (output::instant(period.due_at), output::duration(period.age));
    format!("overdue: {name} has no success for {bucket}, which was due at {due_at}, {age} ago")
}
