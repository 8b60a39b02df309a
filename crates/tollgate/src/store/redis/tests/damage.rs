//! Fuzzes Redis's own format: random steps meet records, rows and replies with bytes changed.
//!
//! Any answer or error will do, as long as the script ends, the gate does not panic on the reply,
//! and no key outside the namespace is touched. libFuzzer cannot see into a server's Lua, so the
//! inputs are real records, damaged at random.

use std::time::Duration;

use fastrand::Rng;
use redis::{Commands, Connection, Value};

use super::super::keys::Keys;
use super::super::reply::{self, Wanting};
use super::differential::seeds;
use super::random_steps::{RandomSteps, Theme};
use super::server::Server;
use crate::base::Micros;
use crate::protocol::{Answer, Reply, Request, Step};
use crate::testing::answers::show;

const THEMES: [Theme; 8] = [
    Theme::Mixed,
    Theme::Crowd,
    Theme::Extremes,
    Theme::Quiet,
    Theme::Steered,
    Theme::Semaphores,
    Theme::Requests,
    Theme::Once,
];
const STEPS_PER_THEME: usize = 150;

/// A script that runs for this long is in a loop that it will not leave.
const PATIENCE: Duration = Duration::from_secs(60);

const ODD_NUMBERS: [f64; 8] = [-1.0, 0.0, 0.5, 1e15, 9e18, -9e18, f64::INFINITY, f64::NAN];

fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    let at = random.usize(..=bytes.len());
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.u8(..)),
        2 | 3 if at < bytes.len() => bytes[at] ^= 1 << random.u8(..8),
        _ => {
            // Most numbers of a record are whole, so their lowest bytes are zero.
            let starts = (0..bytes.len().saturating_sub(7)).filter(|at| bytes[*at] == 0);
            let at = random.choice(Vec::from_iter(starts)).unwrap_or(at);
            let number = random.choice(ODD_NUMBERS).unwrap().to_le_bytes();
            bytes.splice(at..bytes.len().min(at + 8), number);
        }
    }
}

fn damage_a_key(random: &mut Rng, redis: &mut Connection) {
    let mut keys: Vec<String> = redis.keys("*").unwrap();
    // Receipts are most of the keys, and all alike.
    let spares_receipts = random.u8(..10) > 0;
    keys.retain(|key| !(spares_receipts && key.contains(":receipt:")));
    keys.sort();
    let Some(key) = random.choice(keys) else {
        return;
    };
    match redis.key_type::<_, String>(&key).unwrap().as_str() {
        "string" => {
            let mut value = redis.get(&key).unwrap();
            damage(random, &mut value);
            redis.set(key, value).unwrap()
        }
        "hash" => {
            let mut rows: Vec<(Vec<u8>, Vec<u8>)> = redis.hgetall(&key).unwrap();
            rows.sort();
            let (field, mut value) = random.choice(rows).unwrap();
            damage(random, &mut value);
            redis.hset(key, field, value).unwrap()
        }
        _ => redis.zremrangebyrank(key, 0, 0).unwrap(),
    }
}

/// Gives the bytes of the script's answer, unless it was an error.
fn answer(server: &mut Server, keys: &Keys, request: &Request, now: Micros) -> Option<Vec<u8>> {
    let mut asked_for = Vec::new();
    loop {
        let value = match server.call(keys, std::slice::from_ref(request), &asked_for, now) {
            Ok(Value::BulkString(bytes)) => return Some(bytes),
            Ok(value) => value,
            Err(error) => {
                assert!(!error.is_timeout(), "the script did not end: {request:?}");
                return None;
            }
        };
        asked_for.extend(Wanting::read(&value)?.keys.into_iter().map(|(_, key)| key));
    }
}

/// Reads a reply as far as a gate does to show it, and says whether it was one.
fn is_shown(bytes: &[u8], step: &Step) -> bool {
    let replies = reply::read(bytes, [step].into_iter());
    let Some(Reply { answer, now, .. }) = replies.and_then(|mut replies| replies.pop()) else {
        return false;
    };
    show(step, answer, now);
    true
}

#[test]
fn damaged_records_and_replies_give_an_answer_or_an_error() {
    let mut server = Server::start();
    server.connection.set_read_timeout(Some(PATIENCE)).unwrap();
    let keys = Keys::new("damaged", false);
    let (mut answers, mut errors) = (0, 0);
    for seed in 0..seeds() {
        for theme in THEMES {
            let (mut steps, mut random) = (RandomSteps::new(seed, theme), Rng::with_seed(seed));
            // The first steps meet no damage, so that there are crowds, tickets and controls to damage.
            let undamaged = random.usize(..STEPS_PER_THEME);
            for round in 0..STEPS_PER_THEME {
                steps.next_batch();
                let request = steps.request();
                if round > undamaged && random.u8(..4) == 0 {
                    damage_a_key(&mut random, &mut server.connection);
                }
                let Some(mut bytes) = answer(&mut server, &keys, &request, steps.now) else {
                    errors += 1;
                    continue;
                };
                if round <= undamaged {
                    let replies = reply::read(&bytes, [&request.step].into_iter()).unwrap();
                    steps.learn(&request.step, &replies[0].answer);
                }
                answers += usize::from(is_shown(&bytes, &request.step));
                damage(&mut random, &mut bytes);
                is_shown(&bytes, &request.step);
            }
            let written: Vec<String> = server.connection.keys("*").unwrap();
            assert!(
                written.iter().all(|key| key.starts_with("damaged:")),
                "seed {seed}"
            );
            server.redis.command(&["FLUSHALL"]);
        }
    }
    assert!(
        answers > errors && errors > 0,
        "{answers} answers and {errors} errors"
    );
}

#[test]
fn a_number_that_would_overflow_a_sum_is_cut_down() {
    for number in ODD_NUMBERS {
        let bytes = [&0_f64.to_le_bytes()[..], b"X", &number.to_le_bytes(), b"\0"].concat();
        let replies = reply::read(&bytes, [&Step::Ping].into_iter()).unwrap();
        assert!(matches!(replies[0].answer, Answer::Lost(at) if at.checked_mul(64).is_some()));
    }
}
