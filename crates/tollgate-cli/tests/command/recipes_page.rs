//! The recipes in docs/recipes.md that use the command, run as they are printed.

use std::fs::File;
use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;

use crate::recipes::block_of;
use crate::sandbox::{Job, Sandbox, UNTIL_GO, eventually};

fn recipe(heading: &str, language: &str) -> String {
    block_of("recipes.md", heading, language)
}

fn with_program(name: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, format!("#!/bin/sh\n{script}"));
    sandbox.sh(&format!("chmod +x {name}")).exits(0);
    sandbox
}

/// Starts a recipe of one command, with a variable set and its stderr in the file `stderr`.
fn start(sandbox: &Sandbox, recipe: &str, name: &str, value: &str) -> Job {
    let mut options = File::options();
    let stderr = options
        .create(true)
        .append(true)
        .open(sandbox.path("stderr"));
    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("exec {recipe}")]);
    shell.env(name, value).stderr(stderr.unwrap());
    Job(shell.process_group(0).spawn().unwrap())
}

#[test]
fn a_webhook_is_handled_once_although_its_deliveries_race_and_the_first_fails() {
    let sandbox = with_program(
        "handle",
        "mkdir \"tried-$1\" 2>&- && exit 1; echo $1 >> handled",
    );
    let recipe = recipe("## A webhook, once", "sh");
    let deliver = |event| start(&sandbox, &recipe, "EVENT_ID", event);
    let deliveries = ["a", "b", "a", "b", "a", "b", "a", "b"].map(deliver);
    let codes = deliveries.map(|mut delivery| delivery.code().unwrap());
    assert_eq!(codes.iter().sum::<i32>(), 2, "{codes:?}");
    sandbox.sh("sort handled").prints("a\nb\n");
}

#[test]
fn a_sync_is_tried_until_it_succeeds_and_then_rests_for_six_hours() {
    let sandbox = with_program("sync.sh", "mkdir tried 2>&- && exit 3; echo synced");
    let crontab = recipe("## At least six hours between successes", "text");
    let (_, job) = crontab.rsplit_once("* ").unwrap();
    sandbox.sh(job).exits(3);
    sandbox.sh(job).exits(0).prints("synced\n");
    sandbox.sh(job).exits(0).prints("").says_nothing();

    let status = sandbox.sh("tollgate status --json").json();
    let minutes = status["keys"][0]["once"]["retained_ms"].as_u64().unwrap() / 60_000;
    assert!((350..=360).contains(&minutes), "{status}");
}

#[test]
fn a_document_is_indexed_once_after_its_last_edit() {
    let sandbox = with_program("reindex", "cat \"$1\" >> indexed");
    let recipe = recipe("## Re-indexing after the last edit", "sh");
    let edit = |text: &str, debounce| {
        sandbox.write("doc", text);
        start(&sandbox, &recipe.replace("10s", debounce), "DOC", "doc")
    };
    // So that no slow machine lets an earlier edit through.
    let mut earlier = edit("a", "1m");
    eventually("a waiter", || sandbox.waiters() == 1);
    let mut last = edit("ab", "1s");
    assert_eq!((earlier.code(), last.code()), (Some(0), Some(0)));
    assert_eq!(sandbox.read("indexed"), "ab");
}

#[test]
fn a_newer_deploy_starts_once_it_has_stopped_the_older() {
    let script = format!(
        "trap 'echo stopped $1 >> log; exit 1' TERM; echo started $1 >> log\n\
         [ $1 = new ] || {UNTIL_GO}"
    );
    let sandbox = with_program("deploy", &script);
    let recipe = recipe("## A newer deploy stops the older", "sh");
    let mut older = start(&sandbox, &recipe, "COMMIT", "old");
    sandbox.await_line("log");
    let mut newer = start(&sandbox, &recipe, "COMMIT", "new");
    assert_eq!((older.code(), newer.code()), (Some(76), Some(0)));
    let log = sandbox.read("log");
    assert_eq!(log, "started old\nstopped old\nstarted new\n");
    assert!(sandbox.read("stderr").contains("superseded"));
}

#[test]
fn the_leaders_address_is_that_of_whoever_holds_the_lock() {
    const HEADING: &str = "## A leader that publishes its address";

    let sandbox = with_program("scheduler", UNTIL_GO);
    let (lead, find) = (recipe(HEADING, "sh"), recipe("To find the leader", "sh"));
    let leader = || sandbox.sh(&find).exits(0).stdout;
    assert_eq!(leader(), "");
    let first = start(&sandbox, &lead, "ADDRESS", "a.example:80");
    eventually("a leader", || leader() == "a.example:80\n");
    let _second = start(&sandbox, &lead, "ADDRESS", "b.example:80");
    eventually("a candidate", || sandbox.waiters() == 1);
    assert_eq!(leader(), "a.example:80\n");
    first.signal(Signal::SIGTERM);
    eventually("its successor", || leader() == "b.example:80\n");
}
