//! Holds the flags, exit codes and routes to `interface.txt`, since users' scripts rely on them.
//!
//! The routes come from `openapi.json`, which a test in `serve/routes.rs` holds to the router.

use std::path::Path;
use std::{env, fs};

use clap::{Arg, ArgAction, CommandFactory};
use serde_json::Value;

use super::Cli;
use crate::report::exit;

const ACCEPT: &str = "TOLLGATE_ACCEPT=1 cargo test -p tollgate-cli --bin tollgate";

#[test]
fn the_flags_exit_codes_and_routes_are_as_released() {
    let current = [commands(), exit_codes(), routes()].concat().join("\n") + "\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("interface.txt");
    if env::var_os("TOLLGATE_ACCEPT").is_some() {
        fs::write(&path, &current).unwrap();
    }
    let released = fs::read_to_string(&path).unwrap();
    assert!(
        current == released,
        "the interface has changed:\n{}{}\
         An addition is fine, and anything else breaks users. To accept the change, run\n  \
         {ACCEPT}\nand commit interface.txt.",
        only_in(&released, &current, '-'),
        only_in(&current, &released, '+'),
    );
}

fn only_in(text: &str, other: &str, mark: char) -> String {
    let is_missing = |line: &&str| other.lines().all(|known| known != *line);
    let missing = text.lines().filter(is_missing);
    missing.map(|line| format!("{mark} {line}\n")).collect()
}

fn commands() -> Vec<String> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut lines = Vec::new();
    for arg in root.get_arguments() {
        lines.push(format!("tollgate {}", argument(arg)));
    }
    for command in root.get_subcommands() {
        let name = command.get_name();
        lines.push(format!("tollgate {name}"));
        let is_own = |arg: &&Arg| !arg.is_global_set() && arg.get_id() != "help";
        for arg in command.get_arguments().filter(is_own) {
            lines.push(format!("tollgate {name} {}", argument(arg)));
        }
    }
    lines
}

fn argument(arg: &Arg) -> String {
    let mut words = Vec::new();
    words.extend(arg.is_last_set().then(|| "--".to_owned()));
    words.push(arg.to_string());
    words.extend(arg.get_short().map(|short| format!("[short: -{short}]")));
    let aliases = arg.get_all_aliases().unwrap_or_default();
    words.extend(aliases.iter().map(|alias| format!("[alias: --{alias}]")));
    if matches!(arg.get_action(), ArgAction::Append) {
        words.push("[repeats]".to_owned());
    }
    if arg.is_global_set() {
        words.push("[on every command]".to_owned());
    }
    if arg.get_action().takes_values() {
        for value in arg.get_possible_values() {
            let names: Vec<_> = value.get_name_and_aliases().collect();
            words.push(format!("[value: {}]", names.join(", ")));
        }
        for default in arg.get_default_values() {
            words.push(format!("[default: {}]", default.display()));
        }
    }
    // The variables, and the defaults that a policy may replace, are known only to the help.
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let notes = ["[env: ", "[default: "].iter();
    let start = notes.filter_map(|note| help.find(note)).min();
    words.extend(start.map(|start| help[start..].to_owned()));
    words.join(" ")
}

fn exit_codes() -> Vec<String> {
    let codes = [
        (exit::OVERDUE, "overdue"),
        (exit::USAGE, "bad usage"),
        (exit::STORE_ERROR, "store error"),
        (exit::IO_ERROR, "input or output error"),
        (exit::REFUSED, "refused"),
        (exit::LEASE_LOST, "lease lost"),
        (exit::REJECTED, "rejected"),
        (exit::CANNOT_RUN, "cannot run"),
        (exit::NOT_FOUND, "not found"),
        (exit::SIGNALLED, "plus a signal's number"),
    ];
    let line = |(code, meaning)| format!("exit {code} {meaning}");
    codes.map(line).into()
}

fn routes() -> Vec<String> {
    let document: Value = serde_json::from_str(include_str!("../serve/openapi.json")).unwrap();
    let mut lines = Vec::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let route = format!("{} {path}", method.to_uppercase());
            let security = operation.get("security").unwrap_or(&document["security"]);
            let token = entries(&security[0]).next();
            let token = token.map_or("nothing", |(name, _)| name);
            let statuses = entries(&operation["responses"]).map(|(status, _)| status.as_str());
            let statuses = statuses.collect::<Vec<_>>().join(" ");
            lines.push(format!("{route} needs {token}, answers {statuses}"));

            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let place = format!("{route} query.{}", parameter["name"].as_str().unwrap());
                describe(&place, &parameter["schema"], &mut lines);
            }
            let (request, reply) = (&operation["requestBody"], &operation["responses"]["200"]);
            for (name, body) in [("request", request), ("reply", reply)] {
                if let Some(schema) = body["content"]["application/json"].get("schema") {
                    describe(&format!("{route} {name}"), schema, &mut lines);
                }
            }
        }
    }
    for (name, schema) in entries(&document["components"]["schemas"]) {
        describe(&format!("schema {name}"), schema, &mut lines);
    }
    lines
}

/// Adds a line for each field. `?` marks one that may be absent.
fn describe(place: &str, schema: &Value, lines: &mut Vec<String>) {
    if let Some(items) = schema.get("items") {
        return describe(&format!("{place}[]"), items, lines);
    }
    if schema.get("properties").is_none() {
        let kind = ["$ref", "enum", "type"]
            .iter()
            .find_map(|at| schema.get(at));
        let kind = kind.expect(place).to_string().replace('"', "");
        let kind = kind.trim_start_matches("#/components/schemas/");
        lines.push(format!("{place}: {kind}"));
    }
    for (name, field) in entries(&schema["properties"]) {
        let mut required = schema["required"].as_array().into_iter().flatten();
        let mark = if required.any(|it| it == name) {
            ""
        } else {
            "?"
        };
        describe(&format!("{place}.{name}{mark}"), field, lines);
    }
}

/// Sorted, since a cargo feature of any other crate can change the order of a JSON object.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let mut entries: Vec<_> = object.as_object().into_iter().flatten().collect();
    entries.sort_by_key(|(name, _)| *name);
    entries.into_iter()
}
