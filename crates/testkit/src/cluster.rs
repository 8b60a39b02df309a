//! A Redis Cluster of three primaries.

use crate::port::Port;
use crate::process::retry_on_port_race;
use crate::redis::{Redis, address_list};
use crate::wait_until;

const NODES: usize = 3;
const HASH_SLOTS: usize = 16_384;

/// Three Redis nodes, each with a third of the hash slots.
#[derive(Debug)]
pub struct RedisCluster {
    /// The nodes, in the order of the hash slots that they start with.
    pub nodes: Vec<Redis>,
    _bus_ports: Vec<Port>,
}

impl RedisCluster {
    /// Starts the nodes, and waits until each of them serves the cluster.
    pub fn start() -> Self {
        let (nodes, bus_ports): (Vec<_>, Vec<_>) = (0..NODES).map(|_| start_node()).unzip();
        for (index, node) in nodes.iter().enumerate() {
            let first = (HASH_SLOTS * index / NODES).to_string();
            let last = (HASH_SLOTS * (index + 1) / NODES - 1).to_string();
            cluster_command(node, &["ADDSLOTSRANGE", &first, &last]);
            cluster_command(node, &["SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
        for (index, node) in nodes.iter().enumerate() {
            let next = (index + 1) % NODES;
            let port = nodes[next].address().port().to_string();
            let bus_port = bus_ports[next].number().to_string();
            cluster_command(node, &["MEET", "127.0.0.1", &port, &bus_port]);
        }
        wait_until("the cluster is formed", || {
            nodes.iter().all(|node| {
                let info = node.command(&["CLUSTER", "INFO"]);
                info.text().contains("cluster_state:ok")
            })
        });
        Self {
            nodes,
            _bus_ports: bus_ports,
        }
    }

    /// `redis+cluster://HOST:PORT,…`.
    pub fn url(&self) -> String {
        format!("redis+cluster://{}", address_list(&self.nodes))
    }
}

fn start_node() -> (Redis, Port) {
    retry_on_port_race(|| {
        let bus_port = Port::claim();
        let number = bus_port.number().to_string();
        let node = Redis::try_start(&["--cluster-enabled", "yes", "--cluster-port", &number])?;
        Ok((node, bus_port))
    })
}

fn cluster_command(node: &Redis, words: &[&str]) {
    let reply = node.command(&[&["CLUSTER"], words].concat());
    assert_eq!(reply.text(), "OK");
}
