//! `tollgate skip`

use tollgate::Ticket;

use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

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
    let was_in_the_way = pollster::block_on(settings.gate()?.skip(&ticket))?;
    let name = format!("ticket {} of {:?}", ticket.number(), ticket.key());
    output::print_line(&if was_in_the_way {
        format!("skipped {name}")
    } else {
        format!("{name} is not in line")
    })?;
    Ok(0)
}
