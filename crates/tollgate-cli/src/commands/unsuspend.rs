//! `tollgate unsuspend`

use crate::control_flags::{Subject, SubjectFlags};
use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  tollgate unsuspend stripe
  tollgate unsuspend --guard refund

Waiters go on within two seconds, in their old order.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectFlags,
}

pub fn main(Args { subject }: Args, settings: Settings) -> Result<u8, Failure> {
    let gate = settings.gate()?;
    let (name, lifted) = match Subject::from(subject) {
        Subject::Key(key) => (
            format!("key {key:?}"),
            pollster::block_on(gate.unsuspend(&key)),
        ),
        Subject::Guard(name) => (
            format!("guard {name:?}"),
            pollster::block_on(gate.unsuspend_guard(&name)),
        ),
    };
    output::print_line(&if lifted? {
        format!("{name} is no longer suspended")
    } else {
        format!("{name} was not suspended")
    })?;
    Ok(0)
}
