//! A primary, a replica and three Sentinels.

use crate::redis::{Redis, address_list};
use crate::{Reply, wait_until};

/// Two Redis servers that three Sentinels watch, and fail over after a second of silence.
#[derive(Debug)]
pub struct RedisSentinel {
    /// The Sentinels.
    pub sentinels: Vec<Redis>,
    /// The first primary, then its replica. A failover swaps their roles, not their places.
    pub servers: Vec<Redis>,
}

impl RedisSentinel {
    /// The name under which the Sentinels know the primary.
    pub const SERVICE: &str = "tollgate";

    /// Starts all five, and waits until they are able to fail over.
    pub fn start() -> Self {
        let primary = Redis::start();
        let port = primary.address().port().to_string();
        let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]);
        wait_until("the replica follows", || follows(&replica));

        let service = Self::SERVICE;
        let config = format!(
            "sentinel monitor {service} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {service} 1000\n\
             sentinel failover-timeout {service} 3000\n"
        );
        let sentinels: Vec<_> = (0..3).map(|_| Redis::start_sentinel(&config)).collect();
        wait_until("the Sentinels know the replica and each other", || {
            sentinels.iter().all(|sentinel| {
                let known = |kind| sentinel.command(&["SENTINEL", kind, service]).array().len();
                known("REPLICAS") == 1 && known("SENTINELS") == 2
            })
        });
        Self {
            sentinels,
            servers: vec![primary, replica],
        }
    }

    /// `redis+sentinel://HOST:PORT,…/tollgate`.
    pub fn url(&self) -> String {
        let sentinels = address_list(&self.sentinels);
        format!("redis+sentinel://{sentinels}/{}", Self::SERVICE)
    }

    /// The server that the Sentinels name as primary, once they agree.
    pub fn primary(&self) -> &Redis {
        &self.servers[self.primary_index()]
    }

    /// Kills the primary with `kill -9`, and waits until the Sentinels have promoted the replica.
    ///
    /// Returns the killed server, which rejoins as a replica if it is restarted.
    pub fn fail_over(&mut self) -> &mut Redis {
        let old = self.primary_index();
        wait_until("the replica follows", || follows(&self.servers[1 - old]));
        self.servers[old].kill();
        wait_until("the replica is promoted", || self.primary_index() != old);
        &mut self.servers[old]
    }

    fn primary_index(&self) -> usize {
        let mut index = None;
        wait_until("the Sentinels agree on the primary", || {
            index = self.servers.iter().position(|server| self.all_name(server));
            index.is_some()
        });
        index.expect("the wait ends when there is one")
    }

    fn all_name(&self, server: &Redis) -> bool {
        let port = Reply::Text(server.address().port().to_string());
        let mut running = self.sentinels.iter().filter(|each| each.is_running());
        running.all(|sentinel| {
            let named = sentinel.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Self::SERVICE]);
            named.array()[1] == port
        })
    }
}

fn follows(replica: &Redis) -> bool {
    replica.info("master_link_status").as_deref() == Some("up")
}
