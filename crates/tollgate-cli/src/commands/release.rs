//! `tollgate release`

use tollgate::{Gate, RuleKind};

use crate::operations::{self, LeasedRule};
use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, output};

const EXAMPLES: &str = "\
Examples:
  Stop whoever holds the lock, and let the next one in after that:
    tollgate release deploy

  Stop the holder that status showed with this id, and no successor of it:
    tollgate release deploy --rule lock --holder-id 5d1c0a7be3f2a41000000000.651dc0a3f1e40

  Free the lock of a machine that is known to be gone:
    tollgate release deploy --force

A holder learns of it at its next renewal, within a third of its ttl. A run that holds only a period
or a ticket is not affected.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The key of the lock or semaphore
    key: String,

    /// Only this rule, where a lock and a semaphore have the same key
    #[arg(long, ignore_case = true)]
    rule: Option<LeasedRule>,

    /// Only the holder that has this id in status
    #[arg(long, value_name = "ID")]
    holder_id: Option<String>,

    /// Free it at once, although its holders may still be running
    #[arg(long)]
    force: bool,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let Args {
        key,
        rule,
        holder_id,
        force,
    } = args;
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let count = pollster::block_on(operations::release(
        &gate,
        &key,
        rule,
        holder_id.as_deref(),
        force,
    ))?;
    let what = match rule {
        Some(LeasedRule::Lock) => "lock",
        Some(LeasedRule::Semaphore) => "semaphore",
        None => "lock or semaphore",
    };
    let leases = if count == 1 { "lease" } else { "leases" };
    output::print_line(&match count {
        0 if holder_id.is_some() => {
            format!("no holder of a {what} on {key:?} has that id now, so nothing was released")
        }
        0 => format!("nobody holds a {what} on {key:?}"),
        _ if force => format!("freed {count} {leases} on {key:?}"),
        _ => format!(
            "revoked {count} {leases} on {key:?}; each ends when its holder stops or expires"
        ),
    })?;
    if count == 0 {
        hints::for_missing_key(&policy, &key);
    }
    // Otherwise a holder that is alive ends all of its leases itself.
    if force || count == 0 {
        name_other_leases(&gate, &key);
    }
    Ok(0)
}

/// A run that has crashed may hold more than its lock, and the next one would still be refused.
fn name_other_leases(gate: &Gate, key: &str) {
    // The release is done, so a store that fails now is no error.
    let Ok(states) = pollster::block_on(gate.read_key(key)) else {
        return;
    };
    let is_beyond_release = |rule| !matches!(rule, RuleKind::Lock | RuleKind::Semaphore);
    for state in states.iter().filter(|state| is_beyond_release(state.rule)) {
        for holder in &state.holders {
            let (rule, time_left) = (output::rule_of(state), output::duration(holder.time_left));
            output::say(&format!(
                "{rule} on {key:?} is still held by {}; if that run is dead, it is free in {time_left}",
                holder.label
            ));
        }
    }
}
