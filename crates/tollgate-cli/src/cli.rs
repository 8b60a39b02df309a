//! The list of commands. Each one's flags are in its own file under `commands/`.

#[cfg(test)]
mod snapshot;

use std::ffi::OsStr;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Args, CommandFactory, Parser, Subcommand};

use crate::commands::{
    check, completions, cool_down, history, man, overdue, override_limit, postgres_sql, release,
    reset, run, skip, status, suspend, ticket, unsuspend,
};
use crate::serve;
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  One backup at a time, and one success a day:
    tollgate run --lock backup --period backup=day -- tar czf backup.tgz data

  Wait for room under a rate limit that all scripts share:
    tollgate run --rate api=3/s,100/min --wait 1m -- ./fetch

  See who holds and who waits:
    tollgate status";

/// Run a command only if locks, semaphores, rate limits, periods and tickets all admit it
#[derive(Parser)]
#[command(name = "tollgate", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub settings: Settings,
}

// Deferred, so that a run does not pay for building the other commands' flags.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command if every rule admits it
    Run(run::Args),
    /// Give the verdict that run would get now, taking nothing
    Check(check::Args),
    /// Issue the next ticket of an ordered lock
    Ticket(ticket::Args),
    /// Show controls, holders, waiters, usage, period markers and ticket lines
    Status(status::Args),
    /// Show past runs and how they ended, newest first
    History(history::Args),
    /// Exit 1 if a period has not had a success that is due
    Overdue(overdue::Args),
    /// Refuse new work on a key or a guard, everywhere
    Suspend(suspend::Args),
    /// Lift a suspension
    Unsuspend(unsuspend::Args),
    /// Lower or raise a semaphore's or a rate's limit, everywhere
    Override(override_limit::Args),
    /// Revoke the locks and semaphore slots of a key
    Release(release::Args),
    /// Move a line past a ticket, or clear its failure
    Skip(skip::Args),
    /// Forget one rule's state for a key
    Reset(reset::Args),
    /// Refuse a rate key for everyone for a while, or end that
    CoolDown(cool_down::Args),
    /// Print the SQL that sets the PostgreSQL store up
    PostgresSql(postgres_sql::Args),
    /// Serve the policy's guards over HTTP, with a dashboard
    Serve(serve::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print or install the manual pages
    Man(man::Args),
}

/// `run` may start once for each item of a script, so it is tried without the other commands.
/// Help and mistakes are left to the whole list.
pub fn read_arguments(words: &[&OsStr]) -> Result<ArgMatches, clap::Error> {
    let run = run::Args::augment_args(clap::Command::new("run"));
    let only_run = Settings::augment_args(clap::Command::new("tollgate")).subcommand(run);
    // Asking for help is then a mistake, which leads to the full list too.
    let only_run = only_run
        .disable_help_flag(true)
        .disable_help_subcommand(true);
    let as_run = only_run
        .subcommand_required(true)
        .try_get_matches_from(words);
    as_run.or_else(|_| Cli::command().try_get_matches_from(words))
}

/// Adds a tip if a command was given without `--`, as `flock` and `timeout` take it.
pub fn suggest_dashes(error: &mut clap::Error) {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    if error.kind() == ErrorKind::UnknownArgument
        && !context(ContextKind::InvalidArg).starts_with('-')
        && context(ContextKind::Usage).contains("-- <COMMAND>")
    {
        let tips = vec!["put '--' between the rules and the command".into()];
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
}
