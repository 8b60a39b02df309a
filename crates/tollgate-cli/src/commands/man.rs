//! `tollgate man`

use std::path::PathBuf;

use clap::CommandFactory;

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

pub fn main(Args { folder }: Args) -> Result<u8, Failure> {
    if let Some(folder) = folder {
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .map_err(|error| {
                Failure::io(format!("cannot write to {}", folder.display()), &error)
            })?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command())
            .render(&mut page)
            .map_err(|error| Failure::io("cannot make the page", &error))?;
        output::print(page)?;
    }
    Ok(0)
}
