//! One Redis server that syncs every write, and the faults that any Redis server can be dealt.

use std::fs;

use fastrand::Rng;
use tollgate_checker::Time;
use tollgate_testkit::{Proxy, Redis};

use super::{Blow, Deck, Store, network};
use crate::round::any_length;
use crate::sleep;

#[derive(Clone, Copy)]
enum Fault {
    Crash,
    RestartEmpty,
    Stop,
    FlushScripts,
    Network,
}

pub struct Single {
    server: Redis,
    proxies: Vec<Proxy>,
    deck: Deck<Fault>,
}

impl Single {
    pub fn start() -> Single {
        use Fault::*;
        let server = Redis::start_with(&["--appendonly", "yes", "--appendfsync", "always"]);
        Single {
            proxies: network::one_for_each_seat(server.address()),
            server,
            deck: Deck::of(&[
                Crash,
                Crash,
                RestartEmpty,
                Stop,
                FlushScripts,
                Network,
                Network,
                Network,
                Network,
                Network,
                Network,
            ]),
        }
    }
}

impl Store for Single {
    fn url(&self, seat: usize) -> String {
        format!("redis://{}", self.proxies[seat].address())
    }

    fn strike(&mut self, rng: &mut Rng) -> Blow {
        match self.deck.deal(rng) {
            Fault::Crash => crash(&mut self.server, rng),
            Fault::RestartEmpty => {
                self.server.kill();
                let log = self.server.folder().join("appendonlydir");
                fs::remove_dir_all(log).expect("remove the server's log");
                self.server.restart();
                Blow::lossy("server restarted empty")
            }
            Fault::Stop => stop(&self.server, any_length(rng)),
            Fault::FlushScripts => flush_scripts(&self.server),
            Fault::Network => network::strike(&self.proxies[rng.usize(..self.proxies.len())], rng),
        }
    }
}

/// For a server that syncs every write.
pub fn crash(server: &mut Redis, rng: &mut Rng) -> Blow {
    server.kill();
    sleep(any_length(rng) / 2);
    server.restart();
    Blow::lossless("server killed and restarted")
}

pub fn stop(server: &Redis, length: Time) -> Blow {
    server.suspend();
    sleep(length);
    server.resume();
    Blow::lossless("server stopped")
}

pub fn flush_scripts(server: &Redis) -> Blow {
    order(server, &["SCRIPT", "FLUSH"]);
    Blow::lossless("scripts flushed")
}

#[track_caller]
pub fn order(server: &Redis, words: &[&str]) {
    let reply = server.command(words);
    assert!(reply.text().starts_with("OK"), "{words:?} gave {reply:?}");
}
