//! `tollgate history`

use serde::Serialize;
use tollgate::status::HistoryEntry;

use crate::report::Failure;
use crate::settings::Settings;
use crate::{hints, output};

const EXAMPLES: &str = "\
Examples:
  tollgate history
  tollgate history backup --json

A run is recorded if it has a period, --history N, or a guard with `history`.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A guard's name. A run with no --guard goes by its period's key, or else by its program
    name: Option<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct History {
    runs: Vec<HistoryEntry>,
}

pub fn main(Args { name, json }: Args, settings: Settings) -> Result<u8, Failure> {
    let policy = settings.load()?;
    let gate = policy.gate()?;
    let runs = match &name {
        Some(name) => pollster::block_on(gate.history(name))?,
        None => pollster::block_on(gate.histories())?,
    };
    match name {
        _ if json => output::print_json(&History { runs })?,
        _ if !runs.is_empty() => output::print_lines(&table(&runs))?,
        Some(name) => {
            output::print_line(&format!("No run is recorded under {name:?}."))?;
            hints::if_key(&policy, &name);
        }
        None => output::print_line("No run is recorded.")?,
    }
    Ok(0)
}

fn table(runs: &[HistoryEntry]) -> Vec<String> {
    let width = output::column_width("NAME", runs.iter().map(|run| &*run.name));
    let row = |[started, name, outcome, length, details]: [&str; 5]| {
        format!("{started:20}  {name:width$}  {outcome:7}  {length:7}  {details}")
    };
    let mut lines = vec![row(["STARTED", "NAME", "OUTCOME", "LENGTH", "DETAILS"])];
    for run in runs {
        lines.push(row([
            &output::instant(run.started_at),
            &output::escape(&run.name),
            &run.outcome.to_string(),
            &output::duration(run.length),
            &details(run),
        ]));
    }
    lines
}

fn details(run: &HistoryEntry) -> String {
    let parts = [
        run.exit_code.map(|code| format!("exit code {code}")),
        run.bucket.as_ref().map(|bucket| format!("for {bucket}")),
        Some(format!("by {}", run.holder)),
        run.label.as_ref().map(|label| format!("label {label:?}")),
        run.note.as_ref().map(|note| format!("note {note:?}")),
        Some(format!("keys {:?}", run.keys)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
