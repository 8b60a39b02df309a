//! Steps that reach both builds at once. Two builds can agree on every stored byte and still fail
//! here, if they do not lock the store in the same way while they read and write.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{lock, quotas, remaining};
use crate::host::Host;
use crate::http::Answer;
use crate::json::number;

both_ways_on_every_store!(
    one_racer_takes_a_lock,
    racers_spend_exactly_the_quota,
    racers_get_tickets_of_their_own,
);

const ROUNDS: u64 = 20;

/// Sends one request to both services before it reads either answer.
fn race(first: &Host, second: &Host, action: &str, body: &Value) -> [Answer; 2] {
    let services = [first.service(), second.service()];
    let sent = services.map(|service| service.begin(action, body));
    sent.map(|request| request.answer())
}

/// The first round is also a race to set the store up.
fn one_racer_takes_a_lock(first: &Host, second: &Host) {
    for round in 0..ROUNDS {
        let mut answers = race(first, second, "admit", &lock(&format!("round:{round}")));
        answers.sort_by_key(|answer| answer.status);
        let [winner, loser] = answers;
        winner.ok();
        loser.problem(429, "lock_held");
    }
}

fn racers_spend_exactly_the_quota(first: &Host, second: &Host) {
    let answers = (0..ROUNDS).flat_map(|_| race(first, second, "admit", &quotas(4)));
    assert_eq!(answers.filter(|answer| answer.status == 200).count(), 25);
    assert_eq!(remaining(first, "quota:"), [0, 0, 0]);
}

fn racers_get_tickets_of_their_own(first: &Host, second: &Host) {
    let body = json!({ "guard": "ledger" });
    let answers = (0..ROUNDS).flat_map(|_| race(first, second, "tickets", &body));
    let numbers = BTreeSet::from_iter(answers.map(|answer| number(&answer.ok()["number"])));
    assert_eq!(numbers, BTreeSet::from_iter(1..=2 * ROUNDS));
}
