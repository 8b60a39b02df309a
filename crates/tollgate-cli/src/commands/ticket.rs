//! `tollgate ticket`

use std::time::Duration;

use tollgate::{Guard, Inputs, OrderedLock, Rule, parse};

use crate::output;
use crate::report::Failure;
use crate::rule_flags::values;
use crate::settings::{self, Settings};

const EXAMPLES: &str = "\
Examples:
  ticket=$(tollgate ticket account:7 --halt)
  tollgate run --ticket \"$ticket\" --wait 10m -- ./post-entry

  tollgate ticket --guard ledger --input account_id=7";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The line's key
    #[arg(required_unless_present = "guard", conflicts_with_all = ["guard", "input"])]
    #[arg(value_parser = values::key)]
    key: Option<String>,

    /// Use the ordered lock of a guard in the policy file
    #[arg(long, value_name = "NAME")]
    guard: Option<String>,

    /// Fill in {NAME} in the guard
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::input)]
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
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let (key, mut ordered) = match &args.guard {
        Some(name) => {
            let guard = settings::guard(&policy, name)?;
            ordered_lock_of(guard, &values::collect_inputs(&args.input)?)?
        }
        None => (args.key.unwrap_or_default(), OrderedLock::new()),
    };
    if let Some(timeout) = args.poison_pill_timeout {
        ordered = ordered.poison_pill_timeout(timeout);
    }
    if args.no_strict {
        ordered = ordered.strict(false).halt(false);
    }
    if args.halt {
        ordered = ordered.halt(true);
    }
    let guard = Guard::builder("ticket")
        .with_ordered_lock(ordered, move |(): &()| key.clone())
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
fn ordered_lock_of(
    guard: &Guard<Inputs>,
    inputs: &Inputs,
) -> Result<(String, OrderedLock), Failure> {
    let mut only = Guard::builder(guard.name()).extends(guard);
    for rule in guard
        .rules()
        .filter(|rule| !matches!(rule, Rule::OrderedLock(_)))
    {
        only = only.without(rule.kind());
    }
    match only.build()?.rules_for(inputs)?.pop() {
        Some((key, Rule::OrderedLock(ordered))) => Ok((key, ordered)),
        _ => Err(Failure::usage(format!(
            "guard {:?} has no ordered lock, so it has no tickets",
            guard.name()
        ))),
    }
}
