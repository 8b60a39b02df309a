//! `tollgate status`
//!
//! It holds only the keys' names, in order to sort them. Their states are read and printed in parts.

mod facts;
mod table;

use pollster::block_on;
use serde::Serialize;
use tollgate::operating::{Entry, Versioned};
use tollgate::status::{Control, Observed};
use tollgate::{Gate, Policy};

use crate::report::Failure;
use crate::settings::Settings;
use crate::survey::{Filter, Search, in_parts};
use crate::{output, warnings};

const EXAMPLES: &str = "\
Examples:
  tollgate status
  tollgate status order: --json
  tollgate status --search 42
  tollgate status --blocking";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show only the keys and controls that begin with this
    #[arg(value_name = "KEY-PREFIX")]
    prefix: Option<String>,

    /// Show only those with each of these words in their key, guard, holder or waiter
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,

    /// Show only the keys that somebody waits for or is stuck on
    #[arg(long)]
    blocking: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Why the listing ends early.
enum Stop {
    Failed(Failure),
    /// As when it is piped to `head`.
    ReaderHasGone,
}

impl<T: Into<Failure>> From<T> for Stop {
    fn from(error: T) -> Stop {
        Stop::Failed(error.into())
    }
}

fn print(text: &str) -> Result<(), Stop> {
    match output::print_to_reader(text)? {
        true => Ok(()),
        false => Err(Stop::ReaderHasGone),
    }
}

struct Listing {
    args: Args,
    policy: Policy,
    gate: Gate,
    filter: Filter,
    controls: Vec<Control>,
    entries: Vec<Entry>,
}

pub fn main(args: Args, settings: Settings) -> Result<u8, Failure> {
    warnings::include_all();
    let listing = Listing::new(args, settings.load()?)?;
    let printed = match listing.args.json {
        true => listing.print_json(),
        false => table::print_page(&listing),
    };
    match printed {
        Err(Stop::Failed(failure)) => Err(failure),
        _ => Ok(0),
    }
}

impl Listing {
    fn new(args: Args, policy: Policy) -> Result<Listing, Failure> {
        let filter = Filter {
            search: Search::new(args.search.as_deref().unwrap_or_default(), &policy)?,
            blocking: args.blocking,
        };
        let (gate, prefix) = (policy.gate()?, args.prefix.as_deref().unwrap_or_default());
        let mut controls = block_on(gate.controls(prefix))?;
        controls.retain(|control| filter.keeps_control(control));
        let entries = match args.blocking {
            true => block_on(gate.entries_with_lines(prefix))?,
            false => block_on(gate.entries(prefix))?,
        };
        Ok(Listing {
            args,
            policy,
            gate,
            filter,
            controls,
            entries,
        })
    }

    /// Each part has all the records of each key that it has any of.
    fn keys(&self) -> impl Iterator<Item = Result<Vec<Versioned>, Stop>> {
        // A search must show the caller that it has found, wherever that is in line.
        let rows = match self.filter.search.is_empty() {
            true => Entry::USUAL_ROWS,
            false => Entry::MOST_ROWS,
        };
        in_parts(&self.entries).map(move |part| {
            let keys = block_on(self.gate.read_entries(part, rows))?;
            Ok(self.filter.keys(keys))
        })
    }

    fn observed(&self) -> impl Iterator<Item = Result<Vec<Observed>, Stop>> {
        in_parts(&self.entries).map(|part| {
            let mut rules = block_on(self.gate.read_observed(part))?;
            rules.retain(|it| self.filter.keeps_observed(it));
            Ok(rules)
        })
    }

    fn print_json(&self) -> Result<(), Stop> {
        let store = output::json(&self.gate.store_name());
        let namespace = output::json(&self.gate.namespace());
        print(&format!(r#"{{"store":{store},"namespace":{namespace}"#))?;
        print_array("controls", [Ok(self.controls.iter())])?;
        print_array("keys", self.keys())?;
        print_array("observed", self.observed())?;
        print("}\n")
    }
}

fn print_array<Part: IntoIterator<Item: Serialize>>(
    name: &str,
    parts: impl IntoIterator<Item = Result<Part, Stop>>,
) -> Result<(), Stop> {
    print(&format!(r#","{name}":["#))?;
    let mut separator = "";
    for part in parts {
        let mut text = String::new();
        for item in part? {
            text += std::mem::replace(&mut separator, ",");
            text += &output::json(&item);
        }
        print(&text)?;
    }
    print("]")
}
