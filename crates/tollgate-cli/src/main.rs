//! The `tollgate` command.
#![cfg_attr(not(test), no_main)]

mod cli;
mod commands;
mod control_flags;
mod entry;
mod hints;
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

use std::ffi::OsStr;

use clap::FromArgMatches;
use clap::error::{ContextKind, ContextValue};

use cli::Cli;
use report::{Failure, exit};

/// Gives the exit code.
fn run(words: &[&OsStr]) -> u8 {
    let matches = match cli::read_arguments(words) {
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
    outcome.unwrap_or_else(Failure::report)
}

/// Prints help, or a mistake in the arguments.
fn explain(mut error: clap::Error) -> u8 {
    if !error.use_stderr() {
        let _ = error.print();
        return 0;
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
    exit::USAGE
}
