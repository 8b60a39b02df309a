//! `tollgate reset`

use tollgate::RuleKind;

use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  Let the backup run again, for today and for every earlier day:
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
    /// Every bucket is open again, past ones too, and a run in progress loses its lease
    Period,
    /// Every ticket in line expires
    #[value(alias = "ordered_lock", alias = "ordered-lock")]
    Ordered,
    /// It is open again, and its result is forgotten
    Once,
    /// Every request expires, and a run in progress loses its lease
    Latest,
}

pub fn main(Args { rule, key }: Args, settings: Settings) -> Result<u8, Failure> {
    let rule = match rule {
        Kind::Lock => RuleKind::Lock,
        Kind::Semaphore => RuleKind::Semaphore,
        Kind::Rate => RuleKind::RateLimit,
        Kind::Period => RuleKind::Period,
        Kind::Ordered => RuleKind::OrderedLock,
        Kind::Once => RuleKind::Once,
        Kind::Latest => RuleKind::Latest,
    };
    let had_state = pollster::block_on(settings.gate()?.reset(rule, &key))?;
    output::print_line(&match (had_state, rule) {
        (true, RuleKind::Period) => format!("reset every bucket of period {key:?}"),
        (true, _) => format!("reset {rule} {key:?}"),
        (false, _) => format!("{rule} {key:?} has nothing to reset"),
    })?;
    Ok(0)
}
