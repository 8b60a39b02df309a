//! Floods: for some seconds, one client makes several times the calls that the store can serve.

use fastrand::Rng;
use tollgate_checker::{Event, PermitKind};

use super::workload::{Errand, LONGEST_TTL, MILLISECOND, Mix, SECOND, TERMS, duration};
use super::world::{Client, MOST_LANES, World};
use crate::base::Micros;
use crate::{Admission, Call, Guard, Lock, RateLimit, Semaphore};

/// Calls come in bunches, this far apart.
const TICK: Micros = 20 * MILLISECOND;

/// Longer than any lease, so that a holder needs renewals to get through.
pub(super) fn any_length(rng: &mut Rng) -> Micros {
    rng.i64(LONGEST_TTL..10 * SECOND)
}

/// Each call has a lock of its own. Some also share a rate and a semaphore, and so queue apart.
fn guard(slots: u64, percent_sharing: u64) -> Guard<u64> {
    let ttl = duration(LONGEST_TTL);
    let key = move |number: &u64| match number % 100 < percent_sharing {
        true => "flood".to_owned(),
        false => format!("flood{number}"),
    };
    Guard::builder("flood")
        .with_rate_limit(RateLimit::new(1_000_000, ttl), key)
        .with_lock(Lock::new().ttl(ttl), |number| format!("flood{number}"))
        .with_semaphore(Semaphore::new(slots).ttl(ttl), key)
        .build()
        .expect("the guard is valid")
}

/// Most end in a store error. What counts is what the other calls see.
async fn call_and_finish(call: Call) {
    if let Ok(Admission::Admitted(permit)) = call.acquire().await {
        permit.succeed().await;
    }
}

impl World {
    pub fn flood(&self, client: &Client, length: Micros, rng: &mut Rng) {
        let (now, mut shared) = (self.scheduler.now(), self.lock());
        let until = now + length;
        shared.desk.record(now, Event::Flood { until });
        let calls_per_tick = rng.i64(2..=4) * TICK / shared.server.step_length;
        // With few slots, the flood's calls also stand in a line.
        let guard = guard(
            [10, 1_000_000][rng.usize(..2)],
            [0, 50, 100][rng.usize(..3)],
        );

        let (scheduler, mut rng) = (self.scheduler.clone(), rng.fork());
        let (process, gate) = (client.process.clone(), client.gate.clone());
        client.process.spawn(async move {
            while scheduler.now() < until {
                for _ in 0..calls_per_tick {
                    let wait = duration([0, SECOND][rng.usize(..2)]);
                    process.spawn(call_and_finish(gate.call(&guard, &rng.u64(..)).wait(wait)));
                }
                scheduler.sleep(TICK).await;
            }
        });
    }

    /// With no fault to excuse anything, each client holds both kinds of permit through a flood,
    /// and calls again as soon as it must be served.
    pub async fn flood_in_a_calm(&self, clients: &[Client], mix: Mix, rng: &mut Rng) {
        let flood_length = any_length(rng);
        let length = SECOND + flood_length + TERMS.recovery;
        for client in clients {
            for (number, kind) in (MOST_LANES..).zip([PermitKind::InProcess, PermitKind::Detached])
            {
                let mut lane = self.lane(client, number, mix, rng);
                let recovered = self.scheduler.sleep(length);
                client.process.spawn(async move {
                    lane.run_errand(Errand::Hold { length, kind }).await;
                    recovered.await;
                    lane.run_errand(Errand::Hold { length: 0, kind }).await;
                });
            }
        }
        self.scheduler.sleep(SECOND).await;
        self.flood(&clients[rng.usize(..clients.len())], flood_length, rng);
        self.scheduler.sleep(length + TERMS.linger).await;
    }
}
