use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::Connection;
use tempfile::TempDir;

use crate::base::Clock;
use crate::blocking::Gate;
use crate::{Error, Every, Guard, Lock, ManualClock, OrderedLock, RateLimit};

fn new_path() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    (folder, path)
}

fn url(path: &Path) -> String {
    format!("sqlite:{}", path.display())
}

fn on_clock(path: &Path, clock: &ManualClock) -> Gate {
    let mut builder = crate::Gate::builder(url(path));
    builder.clock = Clock::Manual(clock.clone());
    builder.build().unwrap().into()
}

fn lock() -> Guard<str> {
    let builder = Guard::builder("test").with_lock(Lock::new(), str::to_owned);
    builder.build().unwrap()
}

fn count(path: &Path, table: &str) -> i64 {
    let db = Connection::open(path).unwrap();
    let query = format!("SELECT count(*) FROM {table}");
    db.query_row(&query, [], |row| row.get(0)).unwrap()
}

#[track_caller]
fn assert_refused_untouched(path: &Path, cause: &str) {
    let before = std::fs::read(path).unwrap();
    let Err(Error::Store(error)) = Gate::open(&url(path)) else {
        panic!("the file was accepted");
    };
    assert!(error.to_string().contains(cause), "{error}");
    assert!(!error.is_transient());
    assert_eq!(std::fs::read(path).unwrap(), before);
}

#[test]
fn a_file_that_is_not_ours_is_left_as_it_was() {
    let (_folder, path) = new_path();
    for content in ["x".to_owned(), "my notes\n".repeat(200)] {
        std::fs::write(&path, content).unwrap();
        assert_refused_untouched(&path, "not a tollgate store");
    }
    for journal in ["DELETE", "WAL"] {
        let (_folder, path) = new_path();
        let sql = format!("PRAGMA journal_mode = {journal}; CREATE TABLE photos (id)");
        Connection::open(&path)
            .unwrap()
            .execute_batch(&sql)
            .unwrap();
        assert_refused_untouched(&path, "not a tollgate store");
    }
}

#[test]
fn a_newer_format_is_refused_even_by_a_gate_that_is_already_open() {
    let (_folder, path) = new_path();
    let gate = Gate::open(&url(&path)).unwrap();
    let newer = Connection::open(&path).unwrap();
    newer.pragma_update(None, "user_version", 2).unwrap();
    assert!(matches!(
        gate.call(&lock(), "k").acquire(),
        Err(Error::Store(_))
    ));
    assert_refused_untouched(&path, "upgrade tollgate");
}

#[test]
fn a_damaged_record_is_a_store_error_for_its_key_alone() {
    let (_folder, path) = new_path();
    let gate = Gate::open(&url(&path)).unwrap();
    let _held = gate.call(&lock(), "damaged").acquire().unwrap();
    let db = Connection::open(&path).unwrap();
    db.execute("UPDATE records SET value = x'ff'", []).unwrap();
    let error = gate.call(&lock(), "damaged").acquire().unwrap_err();
    assert!(matches!(&error, Error::Store(_)) && error.to_string().contains("\"damaged\""));
    assert!(gate.call(&lock(), "sound").acquire().is_ok());
}

#[test]
fn a_rate_record_that_decodes_to_nonsense_is_a_store_error() {
    let (_folder, path) = new_path();
    let gate = on_clock(&path, &ManualClock::new(UNIX_EPOCH));
    gate.cool_down("k", Duration::from_secs(1)).unwrap();
    // One fixed window, whose limit is -1.
    let damage = "UPDATE records SET value = x'00000000000100020201020000808001000000'";
    Connection::open(&path)
        .unwrap()
        .execute(damage, [])
        .unwrap();
    let error = gate.status("k").unwrap_err();
    assert!(error.to_string().contains("is damaged"), "{error}");
}

#[test]
fn a_writer_that_never_lets_go_is_a_store_error_and_takes_nothing() {
    let (_folder, path) = new_path();
    let patient = Gate::open(&url(&path)).unwrap();
    let hasty = crate::Gate::builder(url(&path)).store_timeout(Duration::from_millis(50));
    let hasty = Gate::from(hasty.build().unwrap());
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(matches!(
        hasty.call(&lock(), "k").acquire(),
        Err(Error::Store(_))
    ));
    drop(writer);
    assert!(patient.call(&lock(), "k").acquire().is_ok());
}

#[test]
fn rows_level_off_unaided_and_a_long_window_stays_refused() {
    let (_folder, path) = new_path();
    let clock = ManualClock::new(UNIX_EPOCH);
    let gate = on_clock(&path, &clock);
    let once_per = |every| {
        let limit = RateLimit::new(1, every);
        let builder = Guard::builder("test").with_rate_limit(limit, |key: &u32| *key);
        builder.build().unwrap()
    };
    let (brief, yearly) = (once_per(Every::Second), once_per(Every::Year));
    let line = OrderedLock::new().ttl(Duration::from_secs(1));
    let line = Guard::builder("test").with_ordered_lock(line, |_| "line");
    let line = line.build().unwrap();

    assert!(gate.call(&yearly, &u32::MAX).acquire().is_ok());
    let issues: Vec<_> = (0..600).map(|_| gate.issue(&line, &()).unwrap()).collect();
    assert_eq!(count(&path, "members"), issues.len() as i64);
    clock.advance(Duration::from_secs(600));
    for round in 0..5 {
        for key in 0..400 {
            assert!(gate.call(&brief, &(round * 400 + key)).acquire().is_ok());
        }
        assert_eq!((count(&path, "records"), count(&path, "members")), (401, 0));
        clock.advance(Duration::from_secs(1));
    }
    assert!(gate.call(&yearly, &u32::MAX).acquire().is_err());
}

#[test]
fn the_log_stays_short_over_many_brief_openings() {
    let (folder, path) = new_path();
    for _ in 0..100 {
        let gate = Gate::open(&url(&path)).unwrap();
        gate.call(&lock(), "k").run(|_| Ok::<_, ()>(())).unwrap();
    }
    let log = folder.path().join("state.db-wal").metadata().unwrap();
    assert!(log.len() < 600 * 1_024);
}
