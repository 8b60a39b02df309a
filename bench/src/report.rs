//! A row's result, for people or as one line of JSON. The spread is the pairs' quartiles.

use serde_json::{Value, json};

use crate::compare::{Pairs, Round, Row, Sample, Target};

pub fn text(row: &Row, pairs: &Pairs) -> String {
    let ratios = row.ratios(pairs);
    let [low, median, high] = [25, 50, 75].map(|percent| ratios.percentile(percent));
    let target = match row.target {
        Target::TimesFaster(least) => format!("≥ {least}× as fast"),
        Target::CostAtMost(most) => format!("≤ {most}× the cost"),
    };
    let verdict = match row.is_met_by(pairs) {
        true => "met",
        false => "MISSED",
    };
    format!(
        "{:<34} {median:.2}× ({low:.2} to {high:.2}), target {target}: {verdict}\n    \
         tollgate {}; {} {}{}",
        row.name,
        side_text(&pairs.ours, row.unit),
        row.beside,
        side_text(&pairs.peer, row.unit),
        match pairs.note.as_str() {
            "" => String::new(),
            note => format!("; {note}"),
        },
    )
}

pub fn json(row: &Row, pairs: &Pairs) -> Value {
    let ratios = row.ratios(pairs);
    json!({
        "name": row.name,
        "beside": row.beside,
        "unit": row.unit,
        "pairs": pairs.ours.len(),
        "ratio": ratios.percentile(50),
        "spread": [ratios.percentile(25), ratios.percentile(75)],
        "target": match row.target {
            Target::TimesFaster(least) => json!({ "times_faster": least }),
            Target::CostAtMost(most) => json!({ "cost_at_most": most }),
        },
        "met": row.is_met_by(pairs),
        "ours": side_json(&pairs.ours),
        "peer": side_json(&pairs.peer),
        "note": pairs.note,
    })
}

fn side_text(rounds: &[Round], unit: &str) -> String {
    let cost = format!("{:.1} {unit}", median_cost(rounds));
    match latency_microseconds(rounds) {
        Some((p50, p99)) => format!("{cost} (p50 {p50:.2} µs, p99 {p99:.2} µs)"),
        None => cost,
    }
}

fn side_json(rounds: &[Round]) -> Value {
    let (p50, p99) = latency_microseconds(rounds).unzip();
    json!({ "cost": median_cost(rounds), "p50_us": p50, "p99_us": p99 })
}

fn median_cost(rounds: &[Round]) -> f64 {
    Sample::of(rounds.iter().map(|round| round.cost)).percentile(50)
}

/// The p50 and p99 of all rounds' calls.
fn latency_microseconds(rounds: &[Round]) -> Option<(f64, f64)> {
    let latencies = rounds.iter().flat_map(|round| &round.latencies);
    let sample = Sample::of(latencies.map(|latency| latency.as_secs_f64() * 1e6));
    (!sample.is_empty()).then(|| (sample.percentile(50), sample.percentile(99)))
}
