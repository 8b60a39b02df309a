//! Tests of the store's parts, and the servers that they share with the behaviour suite.

mod environment;
mod state;
mod sweeping;
mod urls;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tollgate_testkit::{PgBouncer, Postgres};

/// Nothing here crashes it, so it need not sync.
pub(crate) static SERVER: LazyLock<Postgres> =
    LazyLock::new(|| Postgres::start_with(&["fsync=off", "max_connections=500"]));

/// A pooler that a few tests share.
///
/// Its sessions keep the plans of every schema that they have served, and go through them all
/// whenever a table is made. With one pooler for the whole suite, that is a third of its time.
pub(crate) fn pooler() -> Arc<PgBouncer> {
    const TESTS_EACH: usize = 20;
    static TO_HAND_OUT: Mutex<Vec<Arc<PgBouncer>>> = Mutex::new(Vec::new());
    let mut to_hand_out = TO_HAND_OUT.lock();
    if to_hand_out.is_empty() {
        let pooler = PgBouncer::start(&SERVER);
        // Gates know a pooler by its older sessions, and a fresh one has none.
        pooler.sql("SELECT 1");
        to_hand_out.resize(TESTS_EACH, Arc::new(pooler));
    }
    to_hand_out.pop().unwrap()
}

pub(crate) fn new_schema() -> String {
    static SCHEMAS: AtomicU32 = AtomicU32::new(0);
    format!("test_{}", SCHEMAS.fetch_add(1, Relaxed))
}
