//! `tollgate reset`

use tollgate::{Gate, RuleKind};

use crate::operations::{ResetOrder, ResetRule};
use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, output};

const EXAMPLES: &str = "\
Examples:
  Let one day's backup run again:
    tollgate reset period backup --bucket 2026-05-15

  Let it run again for today and for every earlier day:
    tollgate reset period backup

  Give a tenant its whole quota back:
    tollgate reset rate tenant:7";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The kind of rule
    #[arg(ignore_case = true)]
    rule: ResetRule,

    /// Its key
    key: String,

    /// Only this bucket of a period, as status names it
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,

    /// Do nothing unless the key still has this version, from status --json
    #[arg(long, value_name = "VERSION")]
    if_version: Option<String>,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let (rule, key) = (RuleKind::from(args.rule), &args.key);
    let reset = ResetOrder::new(
        rule,
        key,
        args.bucket.as_deref(),
        args.if_version.as_deref(),
    )?;
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let was_found = pollster::block_on(reset.run(&gate))?;
    let target = match &args.bucket {
        Some(bucket) => format!("bucket {:?} of period {key:?}", bucket.trim()),
        None if was_found && rule == RuleKind::Period => format!("every bucket of period {key:?}"),
        None => format!("{rule} {key:?}"),
    };
    output::print_line(&match (was_found, &args.if_version) {
        (true, _) => format!("reset {target}"),
        (false, Some(_)) => format!("{target} has changed since that version, so it was not reset"),
        (false, None) => format!("{target} has nothing to reset"),
    })?;
    if !was_found {
        let missing_bucket = args.bucket.filter(|_| args.if_version.is_none());
        match missing_bucket.and_then(|_| any_bucket(&gate, key)) {
            Some(name) => output::say(&format!("its buckets have names such as {name:?}")),
            None => hints::for_missing_key(&policy, key),
        }
    }
    Ok(0)
}

/// It is only for a hint, so a store that fails now is no error.
fn any_bucket(gate: &Gate, key: &str) -> Option<String> {
    let states = pollster::block_on(gate.read_key(key)).ok()?;
    let buckets = states.into_iter().filter_map(|state| state.status.period);
    buckets.map(|period| period.bucket).max()
}
