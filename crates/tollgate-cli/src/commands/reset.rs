//! `tollgate reset`

use tollgate::RuleKind;

use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  Let today's backup run again:
    tollgate reset period backup

  Give a tenant its whole quota back:
    tollgate reset rate tenant:7";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The kind of rule
    #[arg(ignore_case = true)]
    rule: Kind,

    /// Its key
    key: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// Its holders lose it at once
    Lock,
    /// Its holders lose their slots at once
    Semaphore,
    /// Its usage returns to zero
    #[value(alias = "rate_limit", alias = "rate-limit")]
    Rate,
    /// Every bucket is open again
    Period,
    /// Every ticket in line expires
    #[value(alias = "ordered_lock", alias = "ordered-lock")]
    Ordered,
}

pub fn main(Args { rule, key }: Args, settings: Settings) -> Result<u8, Failure> {
    let rule = match rule {
        Kind::Lock => RuleKind::Lock,
        Kind::Semaphore => RuleKind::Semaphore,
        Kind::Rate => RuleKind::RateLimit,
        Kind::Period => RuleKind::Period,
        Kind::Ordered => RuleKind::OrderedLock,
    };
    let had_state = pollster::block_on(settings.gate()?.reset(rule, &key))?;
    output::print_line(&if had_state {
        format!("reset {rule} {key:?}")
    } else {
        format!("{rule} {key:?} has nothing to reset")
    })?;
    Ok(0)
}
