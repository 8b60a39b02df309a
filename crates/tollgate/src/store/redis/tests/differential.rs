//! The Lua and the Rust rules get the same steps at the same instants, and must say the same.

use std::collections::BTreeSet;

use redis::{Commands, Connection, Value};
use tollgate_testkit::Redis;

use super::super::keys::Keys;
use super::super::reply::{self, Wanting};
use super::super::runs::ScriptCall;
use super::super::script::SCRIPTS_ON_MANUAL_CLOCK;
use super::random_steps::{RandomSteps, Theme};
use crate::base::Micros;
use crate::protocol::{Answer, Reply, Request};
use crate::rules::model::Model;
use crate::rules::{self, Wake};

const BATCHES_PER_SEED: usize = 400;

/// `TOLLGATE_TEST_SEEDS` asks for a longer search.
fn seeds() -> u64 {
    std::env::var("TOLLGATE_TEST_SEEDS").map_or(10, |seeds| seeds.parse().unwrap())
}

/// It starts each batch knowing no extra keys, so that the script is put off as often as it can be.
fn run_script(redis: &mut Connection, keys: &Keys, batch: &[Request], now: Micros) -> Vec<Reply> {
    let (mut replies, mut asked_for) = (Vec::new(), Vec::new());
    while replies.len() < batch.len() {
        let rest = &batch[replies.len()..];
        let mut call = ScriptCall::new(keys, rest.len());
        rest.iter().for_each(|request| call.add(request));
        call.declare(asked_for.clone());
        let mut command = call.command(&SCRIPTS_ON_MANUAL_CLOCK.growing.hash, false);
        let value: Value = command.arg(now).query(redis).unwrap();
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
        replies.extend(reply::read(&bytes, rest.iter().map(|request| &request.step)).unwrap());
    }
    replies
}

fn kind_of(answer: &Answer) -> String {
    match answer {
        Answer::Denied(denial) => denial.obstacle.reason.to_string(),
        other => format!("{other:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect(),
    }
}

/// Gives the server, and the kinds of answer that came up.
fn compare(theme: Theme) -> (Redis, BTreeSet<String>) {
    let server = Redis::start();
    let client = redis::Client::open(server.url()).unwrap();
    let mut redis = client.get_connection().unwrap();
    let mut listener = client.get_connection().unwrap();
    let mut listener = listener.as_pubsub();
    listener.psubscribe("tollgate:wake:*").unwrap();
    server
        .command(&["SCRIPT", "LOAD", &SCRIPTS_ON_MANUAL_CLOCK.growing.source])
        .text();

    let mut seen = BTreeSet::new();
    for seed in 0..seeds() {
        let keys = Keys::new(&format!("seed{seed}"), false);
        let (mut steps, mut model) = (RandomSteps::new(seed, theme), Model::default());
        let mut pushes = Vec::new();
        for round in 0..BATCHES_PER_SEED {
            let (mut batch, mut expected) = (Vec::new(), Vec::new());
            for _ in 0..steps.next_batch() {
                let request = steps.request();
                let applied = rules::apply(&mut model, &request, steps.now).unwrap();
                steps.learn(&request.step, &applied.reply.answer);
                seen.insert(kind_of(&applied.reply.answer));
                pushes.extend(applied.pushes);
                expected.push(applied.reply);
                batch.push(request);
            }
            let replies = run_script(&mut redis, &keys, &batch, steps.now);
            for ((lua, rust), request) in replies.iter().zip(&expected).zip(&batch) {
                assert_eq!(lua, rust, "seed {seed}, round {round}: {request:?}");
            }
        }

        let () = redis.publish("tollgate:wake:end", "").unwrap();
        let published = std::iter::from_fn(|| {
            let message = listener.get_message().unwrap();
            let gate = message
                .get_channel_name()
                .strip_prefix("tollgate:wake:")?
                .into();
            let call = message.get_payload::<String>().unwrap().into();
            Some(Wake { gate, call }).filter(|wake| wake.gate != "end")
        });
        assert_eq!(published.collect::<Vec<_>>(), pushes, "seed {seed}");
    }
    assert_eq!(redis.get("undeclared"), Ok(None::<String>));
    for key in redis.keys::<_, Vec<String>>("*").unwrap() {
        let may_last = key.contains(":ordered:") || key.contains(":meta:controls:");
        assert!(
            may_last || redis.ttl::<_, i64>(&key).unwrap() > 0,
            "{key} never expires"
        );
    }
    (server, seen)
}

#[track_caller]
fn assert_came_up(seen: &BTreeSet<String>, kinds: &str) {
    for kind in kinds.split_whitespace() {
        assert!(seen.contains(kind), "{kind} is not among {seen:?}");
    }
}

#[test]
fn the_lua_agrees_on_every_kind_of_answer() {
    let (_, seen) = compare(Theme::Mixed);
    assert_came_up(
        &seen,
        "WrongBucket Late Lost Upgrade Granted Found Watched Running Issued Released Inspected
         period_done ticket_done already_resumed ordered_lock_chain_failed
         lock_held semaphore_full rate_limited period_running not_your_turn ticket_running paused
         cost_over_limit ticket_expired ticket_failed pause_expired",
    );
}

#[test]
fn the_lua_agrees_on_crowds_that_spill_out_of_their_record() {
    let (server, seen) = compare(Theme::Crowd);
    assert_came_up(&seen, "Again");
    for command in ["cmdstat_hmget", "cmdstat_zcount", "cmdstat_zrem"] {
        assert!(server.info(command).is_some(), "{command}");
    }
}

#[test]
fn the_lua_agrees_on_rates_at_the_input_limits() {
    assert_came_up(&compare(Theme::Extremes).1, "Granted rate_limited");
}

#[test]
fn the_lua_agrees_on_keys_that_are_mostly_free() {
    assert_came_up(&compare(Theme::Quiet).1, "Granted lock_held Late");
}

#[test]
fn the_lua_agrees_on_controls_and_histories() {
    let (_, seen) = compare(Theme::Steered);
    assert_came_up(&seen, "Controls Watched History Granted suspended");
}

#[test]
fn the_lua_agrees_on_where_calls_with_several_semaphores_stand() {
    assert_came_up(&compare(Theme::Pools).1, "Granted semaphore_full");
}

#[test]
fn the_lua_agrees_on_which_request_runs() {
    assert_came_up(
        &compare(Theme::Requests).1,
        "Granted Superseded Running superseded latest_running debouncing ticket_running paused
         ticket_done ticket_failed ticket_expired",
    );
}

#[test]
fn the_lua_agrees_on_results_and_fingerprints() {
    let (_, seen) = compare(Theme::Once);
    assert_came_up(
        &seen,
        "Granted once_done once_running fingerprint_mismatch paused",
    );
}
