//! Opening the file, without ever changing one that is not ours to change.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::companions::Files;
use crate::base::{Fault, StoreError};

/// "Toll", in the file's header.
const APPLICATION_ID: i32 = 0x546f_6c6c;
const FORMAT: i32 = 1;

/// Each process that opens the file alone reads the whole log, and the one that empties it waits
/// for the disk. At this size the two costs are about equal.
const LOG_LIMIT_BYTES: u64 = 512 * 1_024;

const PAGE_BYTES: u32 = 2_048;

const SMALLEST_DATABASE_BYTES: u64 = 512;

const HOW_TO_RESTORE: &str = "to restore a backup, delete the file with its -wal and -shm, \
                              and run: sqlite3 FILE '.restore BACKUP'";

fn unusable(message: impl Into<String>) -> StoreError {
    StoreError::new(Fault::Unusable, message)
}

fn not_ours() -> StoreError {
    unusable("the file is not a tollgate store")
}

pub(super) fn from_sqlite(error: rusqlite::Error) -> StoreError {
    match error.sqlite_error_code() {
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed,
        ) => StoreError::new(Fault::Unavailable, "another process keeps the file locked"),
        Some(ErrorCode::NotADatabase) => not_ours(),
        Some(ErrorCode::DatabaseCorrupt) => unusable(format!(
            "the file is damaged, as by copying another over it ({error}); {HOW_TO_RESTORE}"
        )),
        // SQLite does not say that the process has run out of descriptors.
        Some(ErrorCode::CannotOpen) if let Err(cause) = std::io::pipe() => {
            StoreError::new(Fault::Unavailable, format!("{error}: {cause}"))
        }
        _ => unusable(error.to_string()),
    }
}

/// SQLite's own handler soon naps for 100 ms at a time, which starves it among busy processes.
fn nap_while_busy(tries: i32) -> bool {
    let micros = 100 * (tries as u64 + 1);
    std::thread::sleep(Duration::from_micros(micros.min(3_000)));
    tries < 100
}

/// Also says which files the connection has open.
pub(super) fn open(path: &Path) -> Result<(Connection, Files), StoreError> {
    loop {
        let found = Files::at(path);
        let db = open_found(path, &found)?;
        // A file that has come meanwhile may not be the one that was opened.
        if !found.have_changed() {
            return Ok((db, found));
        }
    }
}

fn open_found(path: &Path, found: &Files) -> Result<Connection, StoreError> {
    match found.database_size() {
        // SQLite would take a file of one byte for an empty one, and overwrite it.
        Some(1..SMALLEST_DATABASE_BYTES) => return Err(not_ours()),
        Some(_) => {}
        None => std::fs::create_dir_all(path.parent().unwrap_or(path))
            .map_err(|error| unusable(format!("cannot create its folder: {error}")))?,
    }
    found
        .remove_leftovers()
        .map_err(|error| unusable(format!("cannot remove an old -wal or -shm: {error}")))?;
    let log_size = found.log_size();

    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags).map_err(from_sqlite)?;
    if db.is_readonly(rusqlite::MAIN_DB).map_err(from_sqlite)? {
        return Err(unusable("the file is read-only"));
    }
    db.set_prepared_statement_cache_capacity(32);
    // Or SQLite plans some statements afresh for each new set of parameters.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
        .map_err(from_sqlite)?;
    db.busy_handler(Some(nap_while_busy)).map_err(from_sqlite)?;

    // Closing must neither fold another program's log into its file, nor leave it a new one.
    keep_log_on_close(&db, log_size.is_some())?;
    if is_blank(&db)? {
        create(&db)?;
    }
    check_format(&db)?;
    // A checkpoint on close would cost every run of the command four syncs.
    keep_log_on_close(&db, true)?;
    if log_size.is_some_and(|size| size > LOG_LIMIT_BYTES) {
        shorten_log(&mut db).map_err(from_sqlite)?;
    }
    Ok(db)
}

fn keep_log_on_close(db: &Connection, keep: bool) -> Result<bool, StoreError> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep)
        .map_err(from_sqlite)
}

fn number(db: &Connection, query: &str) -> Result<i32, StoreError> {
    db.prepare_cached(query)
        .and_then(|mut statement| statement.query_row([], |row| row.get(0)))
        .map_err(from_sqlite)
}

/// Whether the database is empty. One that is neither empty nor ours is an error.
fn is_blank(db: &Connection) -> Result<bool, StoreError> {
    if number(db, "PRAGMA application_id")? == APPLICATION_ID {
        return Ok(false);
    }
    // One statement, so that a racing process's set-up is seen whole or not at all.
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let marks = db.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
    match marks.map_err(from_sqlite)? {
        (APPLICATION_ID, _, _) => Ok(false),
        (0, 0, 0) => Ok(true),
        _ => Err(not_ours()),
    }
}

fn create(db: &Connection) -> Result<(), StoreError> {
    // A step changes a few bytes of several pages, and each goes into the log whole.
    db.pragma_update(None, "page_size", PAGE_BYTES)
        .map_err(from_sqlite)?;
    // This can be busy without calling the handler. The gate then opens the file again.
    let mode: String = db
        .query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))
        .map_err(from_sqlite)?;
    if mode != "wal" {
        return Err(unusable("its filesystem does not support SQLite's WAL"));
    }
    db.execute_batch("BEGIN IMMEDIATE").map_err(from_sqlite)?;
    if is_blank(db)? {
        let schema = include_str!("schema.sql");
        let marks =
            format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};");
        db.execute_batch(&(marks + schema)).map_err(from_sqlite)?;
    }
    db.execute_batch("COMMIT").map_err(from_sqlite)
}

/// Checked in every transaction, since a newer version may migrate the file while it is open.
pub(super) fn check_format(db: &Connection) -> Result<(), StoreError> {
    match number(db, "PRAGMA user_version")? {
        FORMAT => Ok(()),
        format if format > FORMAT => Err(unusable(format!(
            "the file has format {format}, which is newer than this version's {FORMAT}; \
             upgrade tollgate"
        ))),
        _ => Err(not_ours()),
    }
}

fn shorten_log(db: &mut Connection) -> rusqlite::Result<()> {
    // If others are using the file, a later process will do this.
    db.busy_timeout(Duration::ZERO)?;
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
    db.busy_handler(Some(nap_while_busy))
}

/// A gate writes the database only from a long log, which then stays long or is emptied.
pub(super) fn warn_if_overwritten(path: &Path, found: &Files) {
    let has_short_log = matches!(found.log_size(), Some(1..=LOG_LIMIT_BYTES));
    if has_short_log && found.is_database_newer_than_log() {
        tracing::warn!(
            "the store {path:?} was changed after its log, {}-wal: if a backup was put in its \
             place, that log undoes it or damages it; {HOW_TO_RESTORE}",
            path.display()
        );
    }
}
