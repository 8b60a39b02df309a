//! Measures tollgate beside its peers. To add a row, see [`rows`].

mod callers;
mod commands;
mod compare;
mod load;
mod memory;
mod report;
mod rows;
mod service;
mod steps;
mod stores;
mod trial;

use std::env;
use std::process::ExitCode;

use compare::Row;

const USAGE: &str = "\
Usage: bench [NAME…] [--json] [--list]

Runs the rows whose names start with a NAME, or all of them.
Exits 1 if a row misses its target or admits the wrong number.";

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|a| a.starts_with('-'));
    let (mut json, mut list) = (false, false);
    for flag in &flags {
        match flag.as_str() {
            "--json" => json = true,
            "--list" => list = true,
            "--help" | "-h" => {
                println!("{USAGE}");
                return ExitCode::SUCCESS;
            }
            _ => return bad_usage(&format!("unknown flag {flag:?}")),
        }
    }

    let mut rows = rows::all();
    let is_known = |name: &String| rows.iter().any(|row| row.name.starts_with(name));
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        return bad_usage(&format!("no row starts with {name:?}; --list shows them"));
    }
    rows.retain(|row| names.is_empty() || names.iter().any(|name| row.name.starts_with(name)));

    if list {
        rows.iter().for_each(|row| println!("{}", row.name));
        return ExitCode::SUCCESS;
    }
    run(&rows, json)
}

fn run(rows: &[&Row], json: bool) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for row in rows {
        let result = (row.run)();
        if !result.as_ref().is_ok_and(|pairs| row.is_met_by(pairs)) {
            code = ExitCode::FAILURE;
        }
        match result {
            Ok(pairs) if json => println!("{}", report::json(row, &pairs)),
            Ok(pairs) => println!("{}", report::text(row, &pairs)),
            Err(error) => eprintln!("bench: {}: {error}", row.name),
        }
    }
    code
}

fn bad_usage(problem: &str) -> ExitCode {
    eprintln!("bench: {problem}\n\n{USAGE}");
    ExitCode::from(2)
}
