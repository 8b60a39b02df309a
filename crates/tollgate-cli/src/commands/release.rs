//! `tollgate release`

use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  Stop whoever holds the lock, and let the next one in after that:
    tollgate release deploy

  Free the lock of a machine that is known to be gone:
    tollgate release deploy --force

A holder learns of it at its next renewal, within a third of its ttl. A run that holds only a period
or a ticket is not affected.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The key of the lock or semaphore
    key: String,

    /// Free it at once, although its holders may still be running
    #[arg(long)]
    force: bool,
}

pub fn main(Args { key, force }: Args, settings: Settings) -> Result<u8, Failure> {
    let gate = settings.gate()?;
    let count = if force {
        pollster::block_on(gate.force_release(&key))?
    } else {
        pollster::block_on(gate.release(&key))?
    };
    let leases = if count == 1 { "lease" } else { "leases" };
    output::print_line(&match count {
        0 => format!("nobody holds a lock or semaphore on {key:?}"),
        _ if force => format!("freed {count} {leases} on {key:?}"),
        _ => format!(
            "revoked {count} {leases} on {key:?}; each ends when its holder stops or expires"
        ),
    })?;
    Ok(0)
}
