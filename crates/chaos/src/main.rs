//! Runs worker processes against real stores under faults, and checks the history that they leave.
//!
//! Every server and worker is one that it started, on loopback, and ends with it.

mod crew;
mod round;
mod stores;
mod worker;
#[path = "../../tollgate/src/simulation/workload/mod.rs"]
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use clap::{Parser, ValueEnum};
use tollgate as api;
use tollgate_checker::{Entry, Time};

use stores::Kind;

/// Runs a round of faults on each store, side by side, and exits 1 if a guarantee did not hold.
#[derive(Parser)]
#[command(name = "scripts/chaos")]
struct Options {
    /// The default is all of them.
    stores: Vec<Kind>,
    /// How long the faults go on. Draining and checking take about half a minute more.
    #[arg(long, default_value_t = 60, value_parser = 1..=7_200)]
    seconds: i64,
    /// Chooses the faults and the calls, but not their timing.
    #[arg(long, default_value_t = fastrand::u64(..1_000_000), hide_default_value = true)]
    seed: u64,
    /// Keeps each history in this folder, as STORE.jsonl.
    #[arg(long, value_name = "FOLDER")]
    history: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options.worker {
        worker::run();
        return ExitCode::SUCCESS;
    }
    let stores = match options.stores.as_slice() {
        [] => Kind::value_variants(),
        stores => stores,
    };
    let passes: Vec<_> = thread::scope(|scope| {
        let options = &options;
        let start = |&kind| scope.spawn(move || play(kind, options));
        let rounds: Vec<_> = stores.iter().map(start).collect();
        let has_passed = |round: thread::ScopedJoinHandle<bool>| round.join().unwrap_or(false);
        rounds.into_iter().map(has_passed).collect()
    });
    if passes.contains(&false) {
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn play(kind: Kind, options: &Options) -> bool {
    let Options { seconds, seed, .. } = *options;
    let name = format!("{kind:?}").to_lowercase();
    let history = round::play(kind, seconds * workload::SECOND, seed);
    if let Some(folder) = &options.history {
        save(&history, folder, &name);
    }
    let report = tollgate_checker::check(&history, workload::TERMS);
    println!("== {name}, {seconds} s, seed {seed}\n{report}\n");
    report.violations.is_empty()
}

fn save(history: &[Entry], folder: &Path, name: &str) {
    let line = |entry| serde_json::to_string(entry).expect("an entry serializes") + "\n";
    let text: String = history.iter().map(line).collect();
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(format!("{name}.jsonl")), text))
        .unwrap_or_else(|error| panic!("cannot write to {folder:?}: {error}"));
}

/// The clock that the stores read too, since all run on this host.
fn now() -> Time {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.expect("it is past 1970").as_micros() as Time
}

fn sleep(length: Time) {
    thread::sleep(workload::duration(length.max(0)));
}

fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().build().expect("start a runtime")
}
