//! `tollgate completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output;
use crate::report::Failure;

const EXAMPLES: &str = "\
Example:
  tollgate completions bash > ~/.local/share/bash-completion/completions/tollgate";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn main(Args { shell }: Args) -> Result<u8, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tollgate", &mut script);
    output::print(script)?;
    Ok(0)
}
