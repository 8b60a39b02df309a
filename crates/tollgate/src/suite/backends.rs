//! The stores that the suite runs on. Each behaviour gets one afresh, and a namespace of its own.

use std::sync::Arc;

use crate::store::memory::{Memory, SharedTable};
use crate::store::{Attachment, Store};

pub(super) struct Backend {
    /// Connects one more gate. It owns whatever must outlive the behaviour, such as a folder.
    pub attach: Box<dyn Fn(Attachment) -> Box<dyn Store>>,
    /// Whether wake-ups reach other gates without the poll.
    pub pushes: bool,
}

pub(super) fn memory() -> Backend {
    let shared = Arc::<SharedTable>::default();
    Backend {
        attach: Box::new(move |attachment| Box::new(Memory::attach(shared.clone(), attachment))),
        pushes: true,
    }
}

#[cfg(feature = "redis")]
pub(super) fn redis() -> Backend {
    use tollgate_testkit::Redis;

    static SERVER: std::sync::LazyLock<Redis> = std::sync::LazyLock::new(Redis::start);
    on_redis(SERVER.url())
}

#[cfg(feature = "redis")]
pub(super) fn redis_cluster() -> Backend {
    use tollgate_testkit::RedisCluster;

    static NODES: std::sync::LazyLock<RedisCluster> = std::sync::LazyLock::new(RedisCluster::start);
    on_redis(NODES.url())
}

#[cfg(feature = "redis")]
fn on_redis(url: String) -> Backend {
    Backend {
        attach: Box::new(move |attachment| crate::store::open(&url, attachment).unwrap()),
        pushes: true,
    }
}

#[cfg(feature = "sqlite")]
pub(super) fn sqlite() -> Backend {
    let folder = tempfile::tempdir().unwrap();
    Backend {
        attach: Box::new(move |attachment| {
            let url = format!("sqlite:{}", folder.path().join("state.db").display());
            crate::store::open(&url, attachment).unwrap()
        }),
        pushes: true,
    }
}

#[cfg(feature = "postgres")]
pub(super) fn postgres() -> Backend {
    let server = &*crate::store::postgres::tests::SERVER;
    in_own_schema(move || server.url(), true)
}

#[cfg(feature = "postgres")]
pub(super) fn pgbouncer() -> Backend {
    let pooler = crate::store::postgres::tests::pooler();
    in_own_schema(move || pooler.url(), false)
}

/// A sweep covers every namespace, so behaviours on different clocks must not share tables.
#[cfg(feature = "postgres")]
fn in_own_schema(url: impl Fn() -> String + 'static, pushes: bool) -> Backend {
    let schema = crate::store::postgres::tests::new_schema();
    Backend {
        attach: Box::new(move |attachment| {
            let url = format!("{}?schema={schema}", url());
            crate::store::open(&url, attachment).unwrap()
        }),
        pushes,
    }
}
