//! `tollgate override`

use tollgate::status::{Control, WindowLimit};
use tollgate::{Override, RuleKind};

use crate::control_flags::Terms;
use crate::report::Failure;
use crate::rule_flags::values;
use crate::settings::Settings;
use crate::{hints, in_use, operations, output};

const EXAMPLES: &str = "\
Examples:
  Allow at most 2 builds at once, for an hour:
    tollgate override builds=2 --for 1h --why 'the disk is slow'

  Give one tenant a larger budget:
    tollgate override tenant:7=5000/day --raise

  Go back to the callers' own limits:
    tollgate override tenant:7 --clear

It keeps usage and evicts nobody, and replaces the key's last override of that kind.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// KEY=5 for a semaphore, KEY=50/min,1000/day for a rate, or with --clear the key alone
    #[arg(value_name = "KEY=LIMIT", value_parser = values::key)]
    limit: String,

    /// Make it a floor under callers' limits, and not a ceiling
    #[arg(long)]
    raise: bool,

    #[command(flatten)]
    terms: Terms,

    /// Lift the key's overrides
    #[arg(long, conflicts_with_all = ["raise", "length", "why"])]
    clear: bool,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    if args.clear {
        return clear(&args.limit, settings);
    }
    let (key, limit) = args.limit.rsplit_once('=').ok_or_else(|| {
        Failure::usage("give a key and a limit, as in KEY=5 or KEY=50/min, or give --clear")
    })?;
    let order = operations::override_with(Override::parse(key, limit)?, args.raise, args.terms);

    let policy = settings.load()?;
    let gate = policy.gate()?;
    let control = pollster::block_on(gate.set_override(order))?;
    output::print_lines(&[control.to_string(), affected_callers(&control)])?;
    let is_in_use = pollster::block_on(in_use::key(&gate, &policy, key));
    in_use::warn_unless(is_in_use, &policy, key);
    let rule = match control.limit {
        Some(_) => RuleKind::Semaphore,
        None => RuleKind::RateLimit,
    };
    pollster::block_on(in_use::warn_if_other_kind(&gate, &policy, key, rule));
    Ok(0)
}

fn affected_callers(control: &Control) -> String {
    let show = |window: &WindowLimit| format!("{} per {}", window.limit, window.every);
    let rates = Vec::from_iter(control.windows.iter().map(show)).join(" or ");
    let callers = match (control.limit, control.raise) {
        (Some(limit), false) => format!("whose semaphore has a limit above {limit}"),
        (Some(limit), true) => format!("whose semaphore has a limit below {limit}, unless it is 0"),
        (None, false) => format!(
            "whose rate allows more than {rates}; one with no window of that length gains it, \
             fixed and in UTC"
        ),
        (None, true) => format!(
            "whose rate allows less than {rates} in a window of that length, unless it allows 0"
        ),
    };
    format!("it affects each caller {callers}")
}

fn clear(key: &str, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let had_override = pollster::block_on(policy.gate()?.clear_override(key))?;
    output::print_line(&match had_override {
        true => format!("{key:?} is no longer overridden"),
        false if key.contains('=') => {
            format!("{key:?} was not overridden; --clear takes the key without a limit")
        }
        false => format!("{key:?} was not overridden"),
    })?;
    if !had_override {
        hints::for_missing_key(&policy, key);
    }
    Ok(0)
}
