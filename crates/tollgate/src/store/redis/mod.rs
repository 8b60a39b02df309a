//! The store on Redis or Valkey: a single node, Sentinel or Cluster.
//!
//! The rules run in the server, as the script in `lua/`. Steps that are queued together share one
//! call of it, and wake-ups come back over the same connection.

mod address;
mod batch;
mod connection;
mod extra_keys;
mod fault;
mod handlers;
mod handshake;
mod keys;
mod listing;
mod nodes;
mod pipe;
mod queue;
mod reply;
mod request;
mod script;
mod script_call;
mod sharding;
mod strings;
#[cfg(test)]
mod tests;
mod topology;
mod url;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock};

use compact_str::ToCompactString;
use redis::ServerError;
use tokio::sync::oneshot;

use super::{Attachment, Names, Pending, Scan, Store};
use crate::base::{Fault, InvalidInput, Mutex, StoreError, Text};
use crate::protocol::{Reply, Request, Step};
use batch::Job;
use connection::Connection;
use extra_keys::ExtraKeys;
use keys::Keys;
use nodes::{Lane, Nodes};
use queue::Queue;
use topology::Topology;
use url::Settings;

pub(crate) struct Redis(Arc<Shared>);

struct Shared {
    nodes: Arc<Nodes>,
    topology: Topology,
    queue: Mutex<Queue>,
    extra_keys: Mutex<ExtraKeys>,
    /// How often the script has put a finish off until it is given more keys.
    finishes_put_off: AtomicU64,
}

impl Redis {
    pub fn new(url: &str, attachment: Attachment) -> Result<Redis, InvalidInput> {
        // Here, since a fork could otherwise catch the gate's thread half way through it.
        LazyLock::force(&script::SCRIPTS);
        Ok(Redis::on(Settings::parse(url)?.into(), attachment))
    }

    fn on(settings: Arc<Settings>, attachment: Attachment) -> Redis {
        let nodes = Arc::new(Nodes::new(settings, attachment));
        Redis(Arc::new(Shared {
            topology: Topology::new(nodes.clone()),
            nodes,
            queue: Mutex::default(),
            extra_keys: Mutex::default(),
            finishes_put_off: 0.into(),
        }))
    }
}

impl Store for Redis {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        Box::pin(async {
            let (reply, replied) = oneshot::channel();
            self.0.enqueue(Job { request, reply });
            let stopped = |_| StoreError::new(Fault::InDoubt, "the gate's task has stopped");
            replied.await.map_err(stopped)?
        })
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        Box::pin(async {
            // Only a step finds out about shards, and they change the names to look for.
            if self.0.topology.seems_single() {
                let ping = Request {
                    namespace: scan.namespace.clone(),
                    gate: self.0.nodes.attachment.gate.clone(),
                    step: Step::Ping,
                };
                self.step(ping.into()).await?;
            }
            self.0.scan(scan).await
        })
    }

    fn server_of(&self, namespace: &str) -> Option<Text> {
        let keys = self
            .0
            .topology
            .is_sharded()
            .then(|| self.0.keys(namespace))?;
        Some(self.0.topology.known_primary(&keys)?.to_compact_string())
    }

    // It works through as many in a fraction of a second, so only distance makes them slow.
    fn spare_turns(&self, _of_admissions: bool) -> usize {
        2_000
    }

    fn for_child(&self, attachment: Attachment) -> Option<Box<dyn Store>> {
        let settings = self.0.nodes.settings.clone();
        Some(Box::new(Redis::on(settings, attachment)))
    }

    fn describe(&self) -> String {
        self.0.nodes.settings.shown.clone()
    }
}

impl Shared {
    fn keys(&self, namespace: &str) -> Keys {
        Keys::new(namespace, self.topology.is_sharded())
    }

    async fn connection(&self, keys: &Keys, lane: Lane) -> Result<Arc<Connection>, StoreError> {
        let address = self.topology.primary(keys).await?;
        let connection = self.nodes.connection(&address, lane).await;
        connection.inspect_err(|_| self.topology.doubt())
    }

    /// Learns from a refusal, so that the gate's resend goes to the right server.
    fn refused(&self, connection: &Connection, error: &ServerError) -> StoreError {
        let address = connection.address();
        match error.code() {
            "MOVED" if self.topology.is_sharded() && self.topology.is_one_endpoint() => {
                let cause =
                    "it redirects to other nodes, but refuses CLUSTER SLOTS, which finds them";
                return fault::at(address, Fault::Unusable, cause);
            }
            "MOVED" if self.topology.is_sharded() => {
                self.topology
                    .redirect(address, error.details().unwrap_or_default());
            }
            "MOVED" => {
                let cause = "it is a Cluster, so its URL must begin with redis+cluster://";
                return fault::at(address, Fault::Unusable, cause);
            }
            "READONLY" | "MASTERDOWN" => {
                // A host's name may lead to the new primary by now.
                connection.close();
                self.topology.doubt();
            }
            "CLUSTERDOWN" => self.topology.doubt(),
            _ => {}
        }
        fault::refusal(address, error)
    }
}
