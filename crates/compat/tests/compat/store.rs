//! An empty store for each scenario, so that the first host to use it sets it up in its own way.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tempfile::TempDir;
use tollgate_testkit::{Postgres, Redis, RedisCluster};

static REDIS: LazyLock<Redis> = LazyLock::new(Redis::start);
static CLUSTER: LazyLock<RedisCluster> = LazyLock::new(RedisCluster::start);
static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

pub struct Store {
    pub url: String,
    pub namespace: String,
    _folder: Option<TempDir>,
}

impl Store {
    pub fn sqlite() -> Store {
        let folder = tempfile::tempdir().unwrap();
        Store {
            url: format!("sqlite:{}/state.db", folder.path().display()),
            namespace: unused_name(),
            _folder: Some(folder),
        }
    }

    pub fn redis() -> Store {
        Store::on_server(REDIS.url())
    }

    pub fn redis_cluster() -> Store {
        Store::on_server(CLUSTER.url())
    }

    pub fn postgres() -> Store {
        Store::on_server(format!("{}?schema={}", POSTGRES.url(), unused_name()))
    }

    fn on_server(url: String) -> Store {
        Store {
            url,
            namespace: unused_name(),
            _folder: None,
        }
    }
}

/// No other scenario is given the same name.
pub fn unused_name() -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    format!("fleet_{}", TAKEN.fetch_add(1, Relaxed))
}
