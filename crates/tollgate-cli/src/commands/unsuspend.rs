//! `tollgate unsuspend`

use tollgate::Gate;
use tollgate::status::ControlKind;

use crate::control_flags::{Subject, SubjectFlags};
use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, output};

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
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let subject = Subject::from(subject);
    let (what, name, lifted) = match &subject {
        Subject::Key(key) => ("key", key, pollster::block_on(gate.unsuspend(key))),
        Subject::Guard(name) => (
            "guard",
            name,
            pollster::block_on(gate.unsuspend_guard(name)),
        ),
    };
    if lifted? {
        output::print_line(&format!("{what} {name:?} is no longer suspended"))?;
        return Ok(0);
    }
    output::print_line(&format!("{what} {name:?} was not suspended"))?;
    if is_suspended(&gate, name) {
        output::say(&match &subject {
            Subject::Key(_) => format!("the guard {name:?} is suspended; give --guard"),
            Subject::Guard(_) => format!("the key {name:?} is suspended; leave out --guard"),
        });
    } else {
        hints::if_unconfigured(&policy);
    }
    Ok(0)
}

/// As a key or as a guard, which often share a name. It is for a hint, so a store error is no.
fn is_suspended(gate: &Gate, name: &str) -> bool {
    let mut controls = pollster::block_on(gate.controls(name)).unwrap_or_default();
    controls.retain(|control| control.kind == ControlKind::Suspension);
    let mut names = controls.into_iter().filter_map(|it| it.key.or(it.guard));
    names.any(|suspended| suspended == name)
}
