//! `tollgate skip`

use tollgate::Ticket;

use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, output};

const EXAMPLES: &str = "\
Example:
  tollgate status account:7
  tollgate skip TICKET

It exits 75 while the ticket is running.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The ticket, as status shows it
    ticket: Ticket,
}

pub fn main(Args { ticket }: Args, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let was_in_the_way = pollster::block_on(policy.gate()?.skip(&ticket))?;
    let name = format!("ticket {} of {:?}", ticket.number(), ticket.key());
    output::print_line(&if was_in_the_way {
        format!("skipped {name}")
    } else {
        format!("{name} is not in line")
    })?;
    if !was_in_the_way {
        hints::if_unconfigured(&policy);
    }
    Ok(0)
}
