//! The Lua and the Rust rules get the same steps at the same instants, and must say the same.

use std::collections::BTreeSet;

use redis::Commands;
use tollgate_testkit::Redis;

use super::super::keys::Keys;
use super::random_steps::{RandomSteps, Theme};
use super::server::Server;
use crate::protocol::{Answer, KeyedRule, Step};
use crate::rules::model::Model;
use crate::rules::{self, Wake};

const BATCHES_PER_SEED: usize = 400;

/// `TOLLGATE_TEST_SEEDS` asks for a longer search.
pub(super) fn seeds() -> u64 {
    std::env::var("TOLLGATE_TEST_SEEDS").map_or(10, |seeds| seeds.parse().unwrap())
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

/// Such as `fast:Granted:lock`, for each of the step's rules, or each algorithm of a rate.
fn fast_kinds_of(step: &Step, answer: &Answer) -> Vec<String> {
    let words = step.rules().iter().flat_map(|rule| match rule {
        KeyedRule::Rate(rate) => {
            let algorithms = rate.windows.iter().map(|window| window.shape.algorithm);
            Vec::from_iter(algorithms.map(|algorithm| format!("{algorithm:?}")))
        }
        _ => vec![format!("{:?}", rule.kind())],
    });
    let is_steered = |step: &Step| match step {
        Step::Admit(admit) => admit.steering.iter().any(|it| !it.assumed.is_empty()),
        _ => false,
    };
    let words = words.chain(is_steered(step).then(|| "Steered".to_owned()));
    let answer = kind_of(answer);
    words.map(|word| format!("fast:{answer}:{word}")).collect()
}

/// Gives the server, and the kinds of answer that came up.
fn compare(theme: Theme) -> (Redis, BTreeSet<String>) {
    let mut server = Server::start();
    let client = redis::Client::open(server.redis.url()).unwrap();
    let mut redis = client.get_connection().unwrap();
    let mut listener = client.get_connection().unwrap();
    let mut listener = listener.as_pubsub();
    listener.psubscribe("tollgate:wake:*").unwrap();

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
            let mut replies = server.run(&keys, &batch, steps.now);
            for (reply, _) in &mut replies {
                if let Answer::Inspected(Some(view)) = &mut reply.answer {
                    view.digest.clear();
                }
            }
            for (((lua, is_fast), rust), request) in replies.iter().zip(&expected).zip(&batch) {
                let place = format_args!("seed {seed}, round {round}, fast {is_fast}");
                assert_eq!(lua, rust, "{place}: {request:?}");
                if *is_fast {
                    seen.extend(fast_kinds_of(&request.step, &lua.answer));
                }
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
    (server.redis, seen)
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
    assert_came_up(
        &compare(Theme::Extremes).1,
        "fast:Granted:Paced fast:rate_limited:Paced",
    );
}

#[test]
fn the_lua_agrees_on_keys_that_are_mostly_free() {
    assert_came_up(
        &compare(Theme::Quiet).1,
        "Late
         fast:Granted:Lock fast:lock_held:Lock fast:Found:Lock
         fast:Granted:Semaphore fast:semaphore_full:Semaphore fast:Found:Semaphore
         fast:Granted:Period fast:period_running:Period fast:period_done:Period fast:Found:Period
         fast:Granted:Once fast:once_running:Once fast:once_done:Once fast:Found:Once
         fast:fingerprint_mismatch:Once
         fast:Granted:Fixed fast:Granted:Sliding fast:Granted:Paced
         fast:rate_limited:Fixed fast:rate_limited:Sliding fast:rate_limited:Paced",
    );
}

#[test]
fn the_lua_agrees_on_controls_and_histories() {
    let (_, seen) = compare(Theme::Steered);
    assert_came_up(
        &seen,
        "Controls Watched History suspended fast:Granted:Steered fast:rate_limited:Steered",
    );
}

#[test]
fn the_lua_agrees_on_where_calls_with_several_semaphores_stand() {
    assert_came_up(&compare(Theme::Semaphores).1, "Granted semaphore_full");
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
