//! A primary and its replica under three Sentinels. A failover may lose the latest writes.

use fastrand::Rng;
use tollgate_testkit::{Redis, RedisSentinel, wait_until};

use super::redis::{self, order};
use super::{Blow, Deck, Store};
use crate::round::any_length;
use crate::sleep;
use crate::workload::{MILLISECOND, SECOND};

#[derive(Clone, Copy)]
enum Fault {
    Failover,
    KillSentinel,
    CloseConnections,
    Stop,
    FlushScripts,
}

pub struct Watched {
    set: RedisSentinel,
    deck: Deck<Fault>,
}

impl Watched {
    pub fn start() -> Watched {
        use Fault::*;
        let set = RedisSentinel::start();
        // Longer than a stop or a busy machine's stall, so that every failover is one of ours.
        let patience = ["down-after-milliseconds", "3000"];
        for sentinel in &set.sentinels {
            order(
                sentinel,
                &[
                    ["SENTINEL", "SET", RedisSentinel::SERVICE].as_slice(),
                    &patience,
                ]
                .concat(),
            );
        }
        Watched {
            set,
            deck: Deck::of(&[
                Failover,
                KillSentinel,
                CloseConnections,
                CloseConnections,
                Stop,
                FlushScripts,
            ]),
        }
    }

    /// Cuts the replica off first, so that the primary dies with writes that only it has.
    fn fail_over(&mut self, rng: &mut Rng) -> Blow {
        let dying = self.set.primary().address();
        let [first, second] = self.set.servers.as_mut_slice() else {
            unreachable!("there are two servers");
        };
        let (primary, replica) = match first.address() == dying {
            true => (first, second),
            false => (second, first),
        };
        wait_until("the replica follows", || follows(replica));
        replica.suspend();
        primary.command(&["CLIENT", "KILL", "TYPE", "replica"]);
        sleep(rng.i64(100 * MILLISECOND..SECOND));
        primary.kill();
        replica.resume();
        wait_until("the replica is promoted", || {
            self.set.primary().address() != dying
        });

        let port = self.set.primary().address().port().to_string();
        let mut servers = self.set.servers.iter_mut();
        let dead = servers
            .find(|server| !server.is_running())
            .expect("one was killed");
        dead.restart();
        order(dead, &["REPLICAOF", "127.0.0.1", &port]);
        Blow::lossy("failover")
    }
}

fn follows(replica: &Redis) -> bool {
    replica.info("master_link_status").as_deref() == Some("up")
}

impl Store for Watched {
    fn url(&self, _: usize) -> String {
        self.set.url()
    }

    fn strike(&mut self, rng: &mut Rng) -> Blow {
        match self.deck.deal(rng) {
            Fault::Failover => self.fail_over(rng),
            Fault::KillSentinel => {
                let index = rng.usize(..self.set.sentinels.len());
                self.set.sentinels[index].kill();
                sleep(any_length(rng));
                self.set.sentinels[index].restart();
                Blow::lossless("Sentinel killed and restarted")
            }
            Fault::CloseConnections => {
                for kind in ["normal", "pubsub"] {
                    self.set
                        .primary()
                        .command(&["CLIENT", "KILL", "TYPE", kind]);
                }
                Blow::lossless("connections closed")
            }
            Fault::Stop => redis::stop(self.set.primary(), rng.i64(100 * MILLISECOND..SECOND)),
            Fault::FlushScripts => redis::flush_scripts(self.set.primary()),
        }
    }
}
