//! `tollgate ticket`

use std::time::Duration;

use tollgate::{Guard, Inputs, OrderedLock, Rule, parse};

use crate::output;
use crate::report::Failure;
use crate::rule_flags::LatestFlags;
use crate::rule_flags::values::{self, Keyed};
use crate::settings::{self, Settings};

const EXAMPLES: &str = "\
Examples:
  ticket=$(tollgate ticket account:7 --halt)
  tollgate run --ticket \"$ticket\" --wait 10m -- ./post-entry

  tollgate ticket --latest reindex:42 --debounce 10s
  tollgate ticket --guard ledger --input account_id=7";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The line's key
    #[arg(required_unless_present_any = ["guard", "latest"])]
    #[arg(conflicts_with_all = ["guard", "input", "latest"])]
    #[arg(value_parser = values::key)]
    key: Option<String>,

    /// Use the ordered lock or latest of a guard in the policy file
    #[arg(long, value_name = "NAME", conflicts_with = "latest")]
    guard: Option<String>,

    /// Fill in {NAME} in the guard
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::input, conflicts_with = "latest")]
    input: Vec<(String, String)>,

    /// How long a silent ticket may hold up the line [default: 600s]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    poison_pill_timeout: Option<Duration>,

    /// Let later tickets run after a failure, rather than be skipped
    #[arg(long, conflicts_with = "halt")]
    no_strict: bool,

    /// Make later tickets wait until a failed or silent one succeeds or is skipped
    #[arg(long)]
    halt: bool,

    #[command(flatten)]
    latest: LatestFlags,
}

impl Args {
    fn adjust_order(&self, rule: Rule) -> Result<Rule, Failure> {
        let Rule::OrderedLock(mut ordered) = rule else {
            if self.poison_pill_timeout.is_some() || self.no_strict || self.halt {
                return Err(Failure::usage(
                    "--poison-pill-timeout, --no-strict and --halt are for an ordered lock, not a latest",
                ));
            }
            return Ok(rule);
        };
        if let Some(timeout) = self.poison_pill_timeout {
            ordered = ordered.poison_pill_timeout(timeout);
        }
        if self.no_strict {
            ordered = ordered.strict(false).halt(false);
        }
        if self.halt {
            ordered = ordered.halt(true);
        }
        Ok(ordered.into())
    }
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let (key, mut rule) = match (&args.guard, args.latest.rule()) {
        (Some(name), _) => {
            let guard = settings::guard(&policy, name)?;
            rule_with_tickets(guard, &values::collect_inputs(&args.input)?)?
        }
        (None, Some(latest)) => latest,
        (None, None) => (
            args.key.clone().unwrap_or_default(),
            OrderedLock::new().into(),
        ),
    };
    args.latest.adjust([&mut rule])?;
    let guard = Guard::builder("ticket")
        .with_rule(args.adjust_order(rule)?, move |(): &()| key.clone())
        .build()?;

    let gate = policy.gate()?;
    let ticket = pollster::block_on(gate.issue(&guard, &()))?;
    if let Err(error) = output::try_print(format!("{ticket}\n")) {
        // A ticket that nobody has would hold up its line.
        pollster::block_on(gate.cancel(&ticket))?;
        return Err(Failure::io(
            "the ticket could not be printed, and is cancelled",
            &error,
        ));
    }
    Ok(0)
}

/// The other rules are left out, since whoever issues a ticket may not know their inputs.
fn rule_with_tickets(guard: &Guard<Inputs>, inputs: &Inputs) -> Result<Keyed, Failure> {
    let mut only = Guard::builder(guard.name()).extends(guard);
    for rule in guard.rules().filter(|rule| !rule.kind().has_tickets()) {
        only = only.without(rule.kind());
    }
    only.build()?.rules_for(inputs)?.pop().ok_or_else(|| {
        let name = guard.name();
        Failure::usage(format!(
            "guard {name:?} has no ordered lock or latest, so it has no tickets"
        ))
    })
}
