//! SQLite has no server and no network, so its faults are those of the processes that share it.

use fastrand::Rng;
use rusqlite::Connection;
use tempfile::TempDir;

use super::{Blow, Store};
use crate::round::any_length;
use crate::sleep;

pub struct File(TempDir);

impl File {
    pub fn create() -> File {
        File(TempDir::with_prefix("tollgate-chaos-").expect("create a temporary folder"))
    }

    fn path(&self) -> std::path::PathBuf {
        self.0.path().join("state.db")
    }
}

impl Store for File {
    fn url(&self, _: usize) -> String {
        format!("sqlite:{}", self.path().display())
    }

    fn strike(&mut self, rng: &mut Rng) -> Blow {
        tollgate_testkit::wait_until("a worker has made the file", || self.path().exists());
        let db = Connection::open(self.path()).expect("open the store's file");
        // A stopped worker may hold the lock for longer than one try waits.
        tollgate_testkit::wait_until("the file is locked", || {
            db.execute_batch("BEGIN IMMEDIATE").is_ok()
        });
        sleep(any_length(rng) / 2);
        Blow::lossless("file locked by another program")
    }
}
