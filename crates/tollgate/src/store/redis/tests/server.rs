//! A server with the script on it, which also tells which steps took the fast path.

use redis::{Connection, RedisResult, Value};
use tollgate_testkit::Redis;

use super::super::extra_keys::Key;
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

    /// Calls the script for `batch`, with `extra` keys beside those of its steps.
    pub fn call(
        &mut self,
        keys: &Keys,
        batch: &[Request],
        extra: &[Key],
        now: Micros,
    ) -> RedisResult<Value> {
        let mut call = ScriptCall::new(keys, batch.len());
        batch.iter().for_each(|request| call.add(request));
        call.declare(extra.to_vec());
        let mut command = call.command(&self.hash, false);
        let value = command.arg(now).query(&mut self.connection)?;
        for (record, key) in Wanting::read(&value).into_iter().flat_map(|it| it.keys) {
            assert!(call.records().any(|it| it == record) && !extra.contains(&key));
        }
        Ok(value)
    }

    /// Gives each reply, and whether it is the fast path's.
    ///
    /// It starts knowing no extra keys, so that the script is put off as often as it can be.
    pub fn run(&mut self, keys: &Keys, batch: &[Request], now: Micros) -> Vec<(Reply, bool)> {
        let (mut replies, mut asked_for) = (Vec::new(), Vec::new());
        while replies.len() < batch.len() {
            let rest = &batch[replies.len()..];
            let value = self.call(keys, rest, &asked_for, now).unwrap();
            let bytes = match Wanting::read(&value) {
                Some(wanting) => {
                    asked_for.extend(wanting.keys.into_iter().map(|(_, key)| key));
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
