//! `tollgate check`

use clap::ArgMatches;
use tollgate::{Error, Verdict};

use crate::report::{self, Failure, Report, Reporting};
use crate::rule_flags::RuleFlags;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  tollgate check --lock deploy
  tollgate check --period backup=day --quiet --skipped-exit-code 1 && echo 'not done yet'
  tollgate check --rate api=100/min --cost 20 --json

It exits 0 if admitted or skipped, 75 if refused, 77 if rejected and 69 on a store error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    rules: RuleFlags,

    #[command(flatten)]
    reporting: Reporting,
}

pub fn main(args: Args, settings: Settings, matches: &ArgMatches) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let flagged = args.rules.call("check", &policy, matches)?;
    let gate = policy.gate()?;
    let report = match pollster::block_on(flagged.call(&gate).check()) {
        Ok(Verdict::Admitted(_)) => Report::new(report::Headline::Admitted, "admitted"),
        Ok(Verdict::Skipped(why)) => Report::skipped(&why),
        Ok(Verdict::Refused(why)) => Report::of_error(Error::Refused(why))?,
        Ok(Verdict::Rejected(why)) => Report::of_error(Error::Rejected(why))?,
        Err(error) => Report::of_error(error)?,
    };
    args.reporting.print(&report)
}
