//! A store file that cannot be used stops the work, and is left as it was.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rusqlite::Connection;

use crate::sandbox::Sandbox;

const FILE: &str = ".local/state/tollgate/state.db";

fn with_a_store() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("tollgate run --period p=year -- true").exits(0);
    sandbox
}

fn execute(sandbox: &Sandbox, sql: &str) {
    let db = Connection::open(sandbox.path(FILE)).unwrap();
    db.execute_batch(sql).unwrap();
}

/// `tollgate` is how to start the command.
#[track_caller]
fn assert_refused_untouched(sandbox: &Sandbox, tollgate: &str, cause: &str) {
    let contents = || [FILE, &format!("{FILE}-wal")].map(|name| fs::read(sandbox.path(name)).ok());
    let before = contents();

    let run = format!("{tollgate} run --lock k --quiet --json -- touch ran");
    let verdict = sandbox.sh(&run).exits(69).says(cause).json();
    assert_eq!(verdict["verdict"], "store_error");
    assert!(!sandbox.path("ran").exists());
    for command in ["status", "ticket k", "reset period p"] {
        let ran = sandbox.sh(&format!("{tollgate} {command}"));
        ran.exits(69).prints("").says(cause);
    }
    assert!(contents() == before, "the file or its log has changed");
}

#[test]
fn a_file_that_is_no_database_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, "These are my notes, not a database.\n".repeat(200));
    assert_refused_untouched(&sandbox, "tollgate", "not a tollgate store");
}

#[test]
fn the_database_of_another_program_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(FILE, "");
    execute(&sandbox, "CREATE TABLE photos (id)");
    assert_refused_untouched(&sandbox, "tollgate", "not a tollgate store");
}

#[test]
fn a_newer_format_is_refused() {
    let sandbox = with_a_store();
    execute(&sandbox, "PRAGMA user_version = 1000");
    assert_refused_untouched(&sandbox, "tollgate", "upgrade tollgate");
}

#[test]
fn a_read_only_file_is_refused() {
    let sandbox = with_a_store();
    sandbox.sh(&format!("chmod a-w {FILE}")).exits(0);
    // Root may write any file, unless it gives that up.
    let tollgate = match sandbox.path(FILE).metadata().unwrap().uid() {
        0 => "setpriv --bounding-set=-dac_override --inh-caps=-dac_override tollgate",
        _ => "tollgate",
    };
    assert_refused_untouched(&sandbox, tollgate, "read-only");
}

#[test]
fn a_full_disk_exits_69_and_the_work_does_not_run() {
    let sandbox = with_a_store();
    // A size limit fails writes as a full disk does, and binds root too.
    let full = "trap '' XFSZ; ulimit -f 1; tollgate run --period q=year -- echo ran";
    sandbox.sh(full).exits(69).prints("");
    let after = sandbox.sh("tollgate run --period q=year -- echo ran");
    after.exits(0).prints("ran\n");
}
