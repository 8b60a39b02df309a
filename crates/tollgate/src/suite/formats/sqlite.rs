//! The fixture is the database file itself.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Keepable, fixture_tests};

struct File {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Keepable for File {
    const NAME: &str = "sqlite";
    const FILE: &str = "state.db";

    fn empty() -> File {
        let folder = tempfile::tempdir().unwrap();
        File {
            path: folder.path().join(Self::FILE),
            _folder: folder,
        }
    }

    fn url(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn save(&self, file: &Path) {
        let db = rusqlite::Connection::open(&self.path).unwrap();
        let checkpoint = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        assert_eq!(checkpoint, Ok(0), "the log is still in use");
        fs::copy(&self.path, file).unwrap();
    }

    fn load(&self, file: &Path) {
        // A copy would keep the permissions of a read-only checkout.
        fs::write(&self.path, fs::read(file).unwrap()).unwrap();
    }
}

fixture_tests!(File);
