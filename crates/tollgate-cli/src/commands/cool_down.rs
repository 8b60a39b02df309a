//! `tollgate cool-down`

use std::time::Duration;

use tollgate::parse;

use crate::output;
use crate::report::Failure;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Example:
  After the API answered 429 with Retry-After: 30:
    tollgate cool-down api 30s

It never shortens a cool-down; `tollgate reset rate KEY` ends one.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The rate limit's key or name
    key: String,

    /// For how long, such as 30s
    #[arg(value_parser = parse::duration, allow_negative_numbers = true)]
    duration: Duration,
}

pub fn main(Args { key, duration }: Args, settings: Settings) -> Result<u8, Failure> {
    pollster::block_on(settings.gate()?.cool_down(&key, duration))?;
    let duration = output::duration(duration);
    output::print_line(&format!(
        "rate limit {key:?} cools down for at least {duration}"
    ))?;
    Ok(0)
}
