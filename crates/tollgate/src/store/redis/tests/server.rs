//! A server with the script on it, which also tells which steps took the fast path.

use redis::{Connection, Value};
use tollgate_testkit::Redis;

use super::super::keys::Keys;
use super::super::reply::{self, Wanting};
use super::super::script::SCRIPTS_ON_MANUAL_CLOCK;
use super::super::script_call::ScriptCall;
use crate::base::Micros;
use crate::protocol::{Reply, Request};

pub(super) struct Server {
    pub redis: Redis,
    pub connection: Connection,
    hash: String,
}

impl Server {
    pub fn start() -> Server {
        // The fast path wakes nobody, so a wake-up in its answer can serve as a mark.
        let source = &SCRIPTS_ON_MANUAL_CLOCK.growing.source;
        let fast_commit = "      meta.committed, meta.committed_fence = #reply";
        assert_eq!(source.matches(fast_commit).count(), 1);
        let mark = r"for step = answered + 1, #reply do
            reply[step] = reply[step]:sub(1, -2) .. 'fast\0\0'
        end";
        let source = source.replace(fast_commit, &format!("{mark}{fast_commit}"));

        let redis = Redis::start();
        let client = redis::Client::open(redis.url()).unwrap();
        Server {
            hash: redis
                .command(&["SCRIPT", "LOAD", &source])
                .text()
                .to_owned(),
            connection: client.get_connection().unwrap(),
            redis,
        }
    }

    /// Gives each reply, and whether it is the fast path's.
    ///
    /// It starts knowing no extra keys, so that the script is put off as often as it can be.
    pub fn run(&mut self, keys: &Keys, batch: &[Request], now: Micros) -> Vec<(Reply, bool)> {
        let (mut replies, mut asked_for) = (Vec::new(), Vec::new());
        while replies.len() < batch.len() {
            let rest = &batch[replies.len()..];
            let mut call = ScriptCall::new(keys, rest.len());
            rest.iter().for_each(|request| call.add(request));
            call.declare(asked_for.clone());
            let mut command = call.command(&self.hash, false);
            let value: Value = command.arg(now).query(&mut self.connection).unwrap();
            let bytes = match Wanting::read(&value) {
                Some(wanting) => {
                    for (record, key) in wanting.keys {
                        assert!(call.records().any(|it| it == record) && !asked_for.contains(&key));
                        asked_for.push(key);
                    }
                    wanting.bytes
                }
                None => redis::from_redis_value(value).unwrap(),
            };
            let steps = rest.iter().map(|request| &request.step);
            for mut reply in reply::read(&bytes, steps).unwrap() {
                let is_fast = reply.wakes.pop_if(|call| call == "fast").is_some();
                replies.push((reply, is_fast));
            }
        }
        replies
    }
}
