//! Servers for the tests that run on several stores and leave them working.

use std::sync::LazyLock;
use std::thread;

use tollgate_testkit::{Postgres, Redis};

static REDIS: LazyLock<Redis> = LazyLock::new(Redis::start);
static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| Postgres::start_with(&["fsync=off"]));

/// Runs `test` on SQLite, Redis and PostgreSQL at once, and gives it the store's URL.
///
/// Other tests share the servers, so use keys that they do not.
pub fn on_each_store(test: impl Fn(&str) + Sync) {
    let urls = ["sqlite:state.db".to_owned(), REDIS.url(), POSTGRES.url()];
    thread::scope(|scope| {
        for url in &urls {
            // A failure names its thread.
            let named = thread::Builder::new().name(url.clone());
            named.spawn_scoped(scope, || test(url)).unwrap();
        }
    });
}
