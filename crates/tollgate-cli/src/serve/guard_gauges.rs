//! The gauges that a scrape reads from the store: overdue periods, and each guard's last success.
//!
//! A recorder repeats a gauge's last value for ever, so in an outage it would go on saying "not
//! overdue". Each reading therefore gets a recorder of its own, and what was not read is left out.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use metrics::gauge;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tollgate::{Error, Gate, Guard, Inputs, Policy, RuleKind};

/// Well within the 10 s that Prometheus gives a scrape, whatever the store's timeout is.
const LONGEST_READING: Duration = Duration::from_secs(2);
const GUARDS_AT_ONCE: usize = 16;

/// So that many scrapes cost the store no more than a few.
const REUSE_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct GuardGauges {
    /// When the latest reading ended, and its text. It is held during a reading.
    latest: Mutex<Option<(Instant, String)>>,
}

struct GuardHealth {
    guard: String,
    is_overdue: Option<bool>,
    last_success: Option<SystemTime>,
}

impl GuardGauges {
    pub async fn render(&self, gate: &Gate, policy: &Policy) -> String {
        let mut latest = self.latest.lock().await;
        if let Some((ended_at, text)) = &*latest
            && ended_at.elapsed() < REUSE_FOR
        {
            return text.clone();
        }
        let guards = Vec::from_iter(policy.guards().filter(|guard| may_have_gauges(guard)));
        let mut readings = Vec::new();
        // What was read in time still counts.
        let _ = timeout(LONGEST_READING, read_all(gate, &guards, &mut readings)).await;
        let text = to_text(&readings, readings.len() == guards.len());
        *latest = Some((Instant::now(), text.clone()));
        text
    }
}

fn keeps_history(guard: &Guard<Inputs>) -> bool {
    guard.history().is_some_and(|runs| runs > 0)
}

/// The command keeps a history for any guard that has a period.
fn may_have_gauges(guard: &Guard<Inputs>) -> bool {
    keeps_history(guard) || guard.rules().any(|rule| rule.kind() == RuleKind::Period)
}

/// The gate logs the errors.
async fn read_all(gate: &Gate, guards: &[&Guard<Inputs>], readings: &mut Vec<GuardHealth>) {
    for batch in guards.chunks(GUARDS_AT_ONCE) {
        let start = |guard: &&Guard<Inputs>| read(gate.clone(), (*guard).clone());
        let mut under_way = JoinSet::from_iter(batch.iter().map(start));
        while let Some(ended) = under_way.join_next().await {
            if let Ok(Ok(reading)) = ended {
                readings.push(reading);
            }
        }
    }
}

async fn read(gate: Gate, guard: Guard<Inputs>) -> Result<GuardHealth, Error> {
    let due = match gate.due(&guard, &Inputs::new()).await {
        // Its period needs inputs.
        Err(Error::Invalid(_)) => None,
        due => due?,
    };
    let last_success = gate.last_success(guard.name()).await?;
    // An alert on the gauge's age must also fire for a job that has never succeeded. With no
    // history of its own, though, a guard may succeed without a record.
    let never = keeps_history(&guard).then_some(UNIX_EPOCH);
    Ok(GuardHealth {
        guard: guard.name().to_owned(),
        is_overdue: due.map(|due| due.overdue),
        last_success: last_success.or(never),
    })
}

fn to_text(readings: &[GuardHealth], is_complete: bool) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        gauge!("tollgate_guard_gauges_complete").set(u8::from(is_complete));
        for reading in readings {
            let labels = [("guard", reading.guard.clone())];
            if let Some(is_overdue) = reading.is_overdue {
                gauge!("tollgate_period_overdue", &labels).set(u8::from(is_overdue));
            }
            if let Some(time) = reading.last_success {
                let seconds = time
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default()
                    .as_secs();
                gauge!("tollgate_last_success_timestamp_seconds", &labels).set(seconds as f64);
            }
        }
    });
    recorder.handle().render()
}
