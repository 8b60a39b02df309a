//! `tollgate man`

use std::io;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::cli::Cli;
use crate::output;
use crate::report::Failure;

const EXAMPLES: &str = "\
Examples:
  tollgate man | man -l -
  tollgate man ~/.local/share/man/man1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write a page for each command here, instead of printing the main page
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

const EXIT_CODES: &str = "\
0   done, even if there was nothing to act on
2   bad usage or a bad policy
69  store error
74  a result could not be written
A command that has others, as tollgate-run(1) does, gives them in its own page.";

const FILES: &str = "\
~/.config/tollgate/config.toml, or else /etc/tollgate/config.toml
  The policy: a store, named limits and guards, in TOML.
~/.local/state/tollgate/state.db
  The store, unless a flag, a variable or the policy names another.";

pub fn main(Args { folder }: Args) -> Result<u8, Failure> {
    let mut tollgate = Cli::command().disable_help_subcommand(true);
    tollgate.build();
    match folder {
        Some(folder) => write_pages(&tollgate, &folder).map_err(|error| {
            Failure::io(format!("cannot write to {}", folder.display()), &error)
        })?,
        None => {
            let page = page(&tollgate);
            output::print(page.map_err(|error| Failure::io("cannot make the page", &error))?)?;
        }
    }
    Ok(0)
}

fn write_pages(tollgate: &Command, folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for command in tollgate.get_subcommands().chain([tollgate]) {
        let name = Man::new(command.clone()).get_filename();
        std::fs::write(folder.join(name), page(command)?)?;
    }
    Ok(())
}

/// Section by section, since the usual page lists every flag in its synopsis without its value.
fn page(command: &Command) -> io::Result<Vec<u8>> {
    let source = concat!("tollgate ", env!("CARGO_PKG_VERSION"));
    let (man, mut page) = (Man::new(command.clone()).source(source), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let usage = command.clone().render_usage().to_string();
    section("SYNOPSIS", usage.trim_start_matches("Usage: ")).to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
        section("EXIT STATUS", EXIT_CODES).to_writer(&mut page)?;
        section("FILES", FILES).to_writer(&mut page)?;
    }
    let examples = command.get_after_help().unwrap_or_default().to_string();
    let (_heading, examples) = examples.split_once('\n').unwrap_or_default();
    section("EXAMPLES", examples).to_writer(&mut page)?;
    Ok(page)
}

/// Its lines are kept as they are.
fn section(heading: &str, text: &str) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]).control("nf", []);
    roff.text([roman(text)]).control("fi", []);
    roff
}
