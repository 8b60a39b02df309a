//! `tollgate suspend`

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use tollgate::Gate;

use crate::control_flags::{Subject, SubjectFlags, Terms};
use crate::report::{Failure, exit};
use crate::settings::Settings;
use crate::{hints, in_use, operations, output};

const EXAMPLES: &str = "\
Examples:
  Start no more work against a vendor, and wait for what is running:
    tollgate suspend stripe --drain --why 'their outage'

  Hold one guard back for an hour:
    tollgate suspend --guard refund --for 1h

Running work goes on, and waiters keep their order. `tollgate unsuspend` lifts it.
With --drain it exits 75 if the suspension ends first.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectFlags,

    /// Then wait until the key has no lease left
    #[arg(long, conflicts_with = "guard")]
    drain: bool,

    #[command(flatten)]
    terms: Terms,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    let subject = Subject::from(args.subject);
    let suspension = operations::suspension(&subject, args.terms);

    let policy = settings.load()?;
    let gate = policy.gate()?;
    let sent_at = Instant::now();
    let control = pollster::block_on(gate.suspend(suspension))?;
    output::print_line(&control.to_string())?;

    match &subject {
        Subject::Key(key) => {
            let is_in_use = pollster::block_on(in_use::key(&gate, &policy, key));
            let is_only_a_guard = matches!(is_in_use, Ok(false)) && policy.guard(key).is_ok();
            in_use::warn_unless(is_in_use, &policy, key);
            if is_only_a_guard {
                output::say("to suspend the guard itself, unsuspend this key and give --guard");
            }
            if args.drain {
                drain(&gate, key, control.time_left.map(|left| sent_at + left))?;
            }
        }
        Subject::Guard(name) if in_use::guard(&policy, name) == Some(false) => {
            tracing::warn!("the policy has no guard {name:?}; check its spelling");
        }
        Subject::Guard(_) if hints::is_unconfigured(&policy) => {
            tracing::warn!(
                "there is no policy file and the store is the default, so it is suspended only in this user's own store"
            )
        }
        Subject::Guard(_) => {}
    }
    Ok(0)
}

/// It gives up when the suspension ends, since an idle key would then promise nothing.
fn drain(gate: &Gate, key: &str, ends_at: Option<Instant>) -> Result<(), Failure> {
    if io::stderr().is_terminal() {
        name_holders(gate, key);
    }
    let time_left = |end: Instant| end.saturating_duration_since(Instant::now());
    let wait = ends_at.map_or(Duration::MAX, time_left);
    let is_drained = pollster::block_on(gate.drain(key, wait)).map_err(|error| {
        let message = format!("{key:?} is suspended, but may not have drained: {error}");
        Failure::new(exit::STORE_ERROR, message)
    })?;
    if !is_drained {
        let message = format!("the suspension ended before {key:?} had drained");
        return Err(Failure::new(exit::REFUSED, message));
    }
    output::print_line(&format!("{key:?} has no lease left"))
}

fn name_holders(gate: &Gate, key: &str) {
    output::say(&format!(
        "waiting for the leases on {key:?} to end; Ctrl-C leaves it suspended"
    ));
    // If the store is down, the drain says so.
    let Ok(states) = pollster::block_on(gate.read_key(key)) else {
        return;
    };
    for state in states {
        for holder in &state.holders {
            let (rule, age) = (output::rule_of(&state), output::duration(holder.age));
            output::say(&format!("  {rule} held by {} for {age}", holder.label));
        }
        let unnamed = state.holder_count - state.holders.len() as u64;
        if unnamed > 0 {
            output::say(&format!("  and {unnamed} more"));
        }
    }
}
