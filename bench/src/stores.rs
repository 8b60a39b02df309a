//! A fresh store of each kind, for rows that run on several.

use std::net::SocketAddr;
use std::time::Duration;

use tempfile::TempDir;
use tollgate::Gate;
use tollgate_testkit::{Postgres, Redis};

use crate::compare::Result;
use crate::memory::heap_in_use;

#[derive(Clone, Copy)]
pub enum Kind {
    Memory,
    Redis,
    Sqlite,
    Postgres,
}

enum Server {
    None,
    Redis(Box<Redis>),
    Folder(TempDir),
    Postgres(Box<Postgres>),
}

pub struct Store {
    pub gate: Gate,
    pub url: String,
    server: Server,
}

impl Store {
    pub fn start(kind: Kind) -> Result<Store> {
        let (url, server) = match kind {
            Kind::Memory => ("memory:".to_owned(), Server::None),
            Kind::Redis => {
                let redis = Box::new(Redis::start());
                (redis.url(), Server::Redis(redis))
            }
            Kind::Sqlite => {
                let folder = tempfile::tempdir()?;
                let url = format!("sqlite:{}/state.db", folder.path().display());
                (url, Server::Folder(folder))
            }
            Kind::Postgres => {
                // A sync costs the same at every size, and would hide any growth.
                let server = Postgres::start_with(&["fsync=off"]);
                (server.url(), Server::Postgres(Box::new(server)))
            }
        };
        // Filling a store queues far more steps at once than a program would.
        let gate = Gate::builder(&url).store_timeout(Duration::from_secs(60));
        let gate = pollster::block_on(gate.open())?;
        Ok(Store { gate, url, server })
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match &self.server {
            Server::Redis(redis) => Some(redis.address()),
            Server::Postgres(server) => Some(server.address()),
            Server::None | Server::Folder(_) => None,
        }
    }

    /// For the memory store, this process's whole heap.
    pub fn bytes(&self) -> Result<f64> {
        match &self.server {
            Server::None => heap_in_use(),
            Server::Redis(redis) => Ok(redis.info("used_memory").ok_or("no INFO")?.parse()?),
            Server::Folder(folder) => Ok(folder.path().join("state.db").metadata()?.len() as f64),
            Server::Postgres(server) => {
                Ok(server.sql("SELECT pg_database_size('postgres')").parse()?)
            }
        }
    }
}
