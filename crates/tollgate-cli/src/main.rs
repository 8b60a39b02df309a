//! The `tollgate` command.

mod cli;
mod commands;
mod control_flags;
mod in_use;
mod name_lookup;
mod operations;
mod output;
mod report;
mod rule_flags;
mod serve;
mod settings;
mod supervise;
mod survey;
mod thread_limit;
mod warnings;

use std::process::ExitCode;

use clap::FromArgMatches;
use clap::error::{ContextKind, ContextValue};

use cli::Cli;
use report::{Failure, exit};

fn main() -> ExitCode {
    let matches = match cli::read_arguments() {
        Ok(matches) => matches,
        Err(error) => return explain(error),
    };
    let cli = match Cli::from_arg_matches(&matches) {
        Ok(cli) => cli,
        Err(error) => return explain(error),
    };
    name_lookup::keep_to_built_in_sources();
    thread_limit::explain_panics();
    let outcome = commands::dispatch(cli, &matches);
    warnings::show_held_back();
    ExitCode::from(outcome.unwrap_or_else(Failure::report))
}

/// Prints help, or a mistake in the arguments.
fn explain(mut error: clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    cli::suggest_dashes(&mut error);
    // The message quotes what was typed.
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg] {
        if let Some(ContextValue::String(typed)) = error.get(kind) {
            error.insert(kind, ContextValue::String(output::escape(typed)));
        }
    }
    for line in error.render().to_string().lines() {
        output::to_stderr(&output::escape(line));
    }
    ExitCode::from(exit::USAGE)
}
