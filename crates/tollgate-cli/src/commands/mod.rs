//! One file for each command: its flags in `Args`, and a `main` that gives the exit code.

pub mod check;
pub mod completions;
pub mod cool_down;
pub mod history;
pub mod man;
pub mod overdue;
pub mod override_limit;
pub mod postgres_sql;
pub mod release;
pub mod reset;
pub mod run;
pub mod skip;
pub mod status;
pub mod suspend;
pub mod ticket;
pub mod unsuspend;

use clap::ArgMatches;

use crate::cli::{Cli, Command};
use crate::report::Failure;
use crate::{supervise, warnings};

pub fn dispatch(Cli { command, settings }: Cli, matches: &ArgMatches) -> Result<u8, Failure> {
    let matches = matches.subcommand().map_or(matches, |(_, own)| own);
    // The service keeps a log of its own.
    if !matches!(command, Command::Serve(_)) {
        warnings::show();
    }
    match command {
        Command::Run(args) => run::main(args, settings, matches),
        Command::Check(args) => check::main(args, settings, matches),
        Command::Ticket(args) => ticket::main(args, settings),
        Command::Status(args) => status::main(args, settings),
        Command::History(args) => history::main(args, settings),
        Command::Overdue(args) => overdue::main(args, settings),
        Command::Suspend(args) => suspend::main(args, settings),
        Command::Unsuspend(args) => unsuspend::main(args, settings),
        Command::Override(args) => override_limit::main(args, settings),
        Command::Release(args) => release::main(args, settings),
        Command::Skip(args) => skip::main(args, settings),
        Command::Reset(args) => reset::main(args, settings),
        Command::CoolDown(args) => cool_down::main(args, settings),
        Command::PostgresSql(args) => postgres_sql::main(args, &settings),
        Command::Serve(args) => {
            supervise::leave_orphans_to_the_kernel();
            crate::serve::main(args, settings)
        }
        Command::Completions(args) => completions::main(args),
        Command::Man(args) => man::main(args),
    }
}
