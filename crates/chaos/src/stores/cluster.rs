//! Three Cluster nodes that sync every write, each behind a proxy. None may lose anything.

use fastrand::Rng;
use tollgate_testkit::{Proxy, Redis, RedisCluster, Reply, wait_until};

use super::redis::{self, order};
use super::{Blow, Deck, Store, network};
use crate::round::any_length;
use crate::sleep;
use crate::workload::MILLISECOND;

#[derive(Clone, Copy)]
enum Fault {
    Reshard,
    Crash,
    Stop,
    Network,
}

pub struct Sharded {
    cluster: RedisCluster,
    proxies: Vec<Proxy>,
    /// The namespace's hash slot, and the node that has it.
    slot: String,
    owner: usize,
    deck: Deck<Fault>,
}

impl Sharded {
    pub fn start() -> Sharded {
        use Fault::*;
        let cluster = RedisCluster::start();
        let proxies: Vec<_> = cluster.nodes.iter().map(behind_a_proxy).collect();
        let slot = cluster.nodes[0].command(&["CLUSTER", "KEYSLOT", "{tollgate}"]);
        let serves = |node: &Redis| node.command(&["EXISTS", "{tollgate}"]) == Reply::Integer(0);
        Sharded {
            slot: slot.integer().to_string(),
            owner: cluster
                .nodes
                .iter()
                .position(serves)
                .expect("a node has the slot"),
            cluster,
            proxies,
            deck: Deck::of(&[Reshard, Reshard, Crash, Stop, Network, Network, Network]),
        }
    }

    /// Moves the slot as `redis-cli --cluster reshard` does, in batches with steps in between.
    fn reshard(&mut self, rng: &mut Rng) -> Blow {
        let (nodes, slot) = (&self.cluster.nodes, self.slot.as_str());
        let next = (self.owner + rng.usize(1..nodes.len())) % nodes.len();
        let (from, to) = (&nodes[self.owner], &nodes[next]);
        let id = |node: &Redis| node.command(&["CLUSTER", "MYID"]).text().to_owned();
        order(to, &["CLUSTER", "SETSLOT", slot, "IMPORTING", &id(from)]);
        order(from, &["CLUSTER", "SETSLOT", slot, "MIGRATING", &id(to)]);

        let count = from
            .command(&["CLUSTER", "COUNTKEYSINSLOT", slot])
            .integer();
        let (batch, port) = ((count / 5 + 1).to_string(), to.address().port().to_string());
        loop {
            let keys = from.command(&["CLUSTER", "GETKEYSINSLOT", slot, &batch]);
            if keys.array().is_empty() {
                break;
            }
            let mut migrate = vec!["MIGRATE", "127.0.0.1", &port, "", "0", "30000", "KEYS"];
            migrate.extend(keys.array().iter().map(Reply::text));
            let reply = from.command(&migrate);
            assert!(["OK", "NOKEY"].contains(&reply.text()), "{reply:?}");
            sleep(rng.i64(0..300 * MILLISECOND));
        }
        for node in [to, from] {
            order(node, &["CLUSTER", "SETSLOT", slot, "NODE", &id(to)]);
        }
        // Otherwise the next move could begin from a node that has not heard of this one.
        let moved = format!("MOVED {slot} {}", self.proxies[next].address());
        for node in nodes.iter().filter(|node| node.address() != to.address()) {
            wait_until("every node knows of the move", || {
                node.command(&["EXISTS", "{tollgate}"]) == Reply::Error(moved.clone())
            });
        }
        self.owner = next;
        Blow::lossless("slot moved")
    }
}

/// Has the node send clients to a proxy, and sync its writes, also after a restart.
fn behind_a_proxy(node: &Redis) -> Proxy {
    let proxy = Proxy::start(node.address());
    let port = proxy.address().port().to_string();
    order(node, &["CONFIG", "SET", "cluster-announce-port", &port]);
    order(
        node,
        &[
            "CONFIG",
            "SET",
            "appendfsync",
            "always",
            "appendonly",
            "yes",
        ],
    );
    order(node, &["CONFIG", "REWRITE"]);
    wait_until("the log is written", || {
        let is_idle = |field| node.info(field).as_deref() == Some("0");
        is_idle("aof_rewrite_scheduled") && is_idle("aof_rewrite_in_progress")
    });
    proxy
}

impl Store for Sharded {
    fn url(&self, _: usize) -> String {
        let addresses = self.proxies.iter().map(|it| it.address().to_string());
        format!(
            "redis+cluster://{}",
            addresses.collect::<Vec<_>>().join(",")
        )
    }

    fn strike(&mut self, rng: &mut Rng) -> Blow {
        let owner = &mut self.cluster.nodes[self.owner];
        match self.deck.deal(rng) {
            Fault::Reshard => self.reshard(rng),
            Fault::Crash => {
                let blow = redis::crash(owner, rng);
                wait_until("the node serves again", || {
                    let info = owner.command(&["CLUSTER", "INFO"]);
                    info.text().contains("cluster_state:ok")
                });
                blow
            }
            Fault::Stop => redis::stop(owner, any_length(rng)),
            Fault::Network => network::strike(&self.proxies[self.owner], rng),
        }
    }
}
