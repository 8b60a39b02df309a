//! `tollgate cool-down`

use std::time::Duration;

use tollgate::parse;

use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, in_use, output};

const EXAMPLES: &str = "\
Example:
  After the API answered 429 with Retry-After: 30:
    tollgate cool-down api 30s

It never shortens a cool-down; `tollgate cool-down api --clear` ends one.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The rate limit's key or name
    key: String,

    /// For how long, such as 30s
    #[arg(value_parser = parse::duration, allow_negative_numbers = true)]
    #[arg(required_unless_present = "clear")]
    duration: Option<Duration>,

    /// End the key's cool-down, and keep its usage
    #[arg(long, conflicts_with = "duration")]
    clear: bool,
}

pub fn main(Args { key, duration, .. }: Args, settings: Settings) -> Result<u8, Failure> {
    let Some(duration) = duration else {
        return clear(&key, settings);
    };
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let was_in_use = pollster::block_on(in_use::key(&gate, &policy, &key));
    pollster::block_on(gate.cool_down(&key, duration))?;
    let duration = output::duration(duration);
    output::print_line(&format!(
        "rate limit {key:?} cools down for at least {duration}"
    ))?;
    in_use::warn_unless(was_in_use, &policy, &key);
    Ok(0)
}

fn clear(key: &str, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let was_cooling = pollster::block_on(policy.gate()?.clear_cool_down(key))?;
    output::print_line(&if was_cooling {
        format!("rate limit {key:?} is no longer cooling down")
    } else {
        format!("rate limit {key:?} was not cooling down")
    })?;
    if !was_cooling {
        hints::for_missing_key(&policy, key);
    }
    Ok(0)
}
