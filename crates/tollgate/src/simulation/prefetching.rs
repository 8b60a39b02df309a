//! Gates that prefetch never pass a limit, heed a suspension within a second, and waste little.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::workload::duration;
use super::world::{Blow, Client, World};
use crate::base::{MILLISECOND, Micros, SECOND};
use crate::{Guard, RateLimit, Suspension};

const LENGTH: Micros = 40 * SECOND;

/// Each window's length and limit. Demand is above both.
const WINDOWS: [(Micros, u64); 2] = [(700 * MILLISECOND, 60), (10 * SECOND, 500)];

/// Each admitted call's time, from its start to its verdict, and its cost.
type Admissions = Arc<Mutex<Vec<(Range<Micros>, u64)>>>;

fn limit(cost: u64) -> RateLimit {
    let [(short, few), (long, many)] = WINDOWS;
    let limit = RateLimit::new(few, duration(short)).and(many, duration(long));
    limit.cost(cost)
}

/// A guard whose cost is fixed takes the gate's short cut. The other's cost varies, and chooses a
/// second key, so that several stocks share the first key's units.
fn start_calling(world: &World, client: &Client, prefetch: u64, to: &Admissions, rng: &mut Rng) {
    for is_fixed in [true, true, false] {
        let builder = Guard::builder("api").prefetch(prefetch);
        let guard = match is_fixed {
            true => builder.with_rate_limit(limit(1), |_: &u64| "api"),
            false => builder
                .with_rate_limit_from(|cost| limit(*cost), |_| "api")
                .with_rate_limit(RateLimit::new(1_000, duration(SECOND)), |cost| *cost),
        };
        let (guard, gate) = (guard.build().unwrap(), client.gate.clone());
        let (scheduler, to, mut rng) = (world.scheduler.clone(), to.clone(), rng.fork());
        client.process.spawn(async move {
            loop {
                let (began, cost) = (scheduler.now(), if is_fixed { 1 } else { rng.u64(1..4) });
                let wait = if rng.u8(..40) == 0 {
                    100 * MILLISECOND
                } else {
                    0
                };
                if gate
                    .call(&guard, &cost)
                    .wait(duration(wait))
                    .acquire()
                    .await
                    .is_ok()
                {
                    to.lock().push((began..scheduler.now(), cost));
                }
                scheduler.sleep(rng.i64(1..80 * MILLISECOND)).await;
            }
        });
    }
}

/// What each bucket of that length surely admitted: the calls that began and ended in it.
fn usage(admissions: &Admissions, span: Micros) -> BTreeMap<Micros, u64> {
    let mut usage = BTreeMap::new();
    for (time, cost) in admissions.lock().iter() {
        if time.start / span == time.end / span {
            *usage.entry(time.start / span).or_default() += cost;
        }
    }
    usage
}

/// Gives the admissions, and when a suspension was surely in force.
async fn direct(
    world: &World,
    gates: u64,
    prefetch: u64,
    is_calm: bool,
    mut rng: Rng,
) -> (Admissions, Range<Micros>) {
    let admissions = Admissions::default();
    let start = |rng: &mut Rng| {
        let client = world.idle_client(rng.i64(-100..=100));
        start_calling(world, &client, prefetch, &admissions, rng);
        client
    };
    let mut clients = Vec::from_iter((0..gates).map(|_| start(&mut rng)));
    let ends_at = world.scheduler.now() + LENGTH;
    while world.scheduler.now() < ends_at {
        world.scheduler.sleep(rng.i64(1..4 * SECOND)).await;
        // These lose nothing that the store has counted.
        let blows = [
            Blow::Freeze,
            Blow::Crash,
            Blow::Cut,
            Blow::ClockStep,
            Blow::Restart,
        ];
        let (blow, victim) = (blows[rng.usize(..blows.len())], rng.usize(..clients.len()));
        if !is_calm {
            world.strike(blow, &clients[victim], &mut rng);
        }
        if !is_calm && blow == Blow::Crash {
            clients[victim] = start(&mut rng);
        }
    }
    let operator = world.idle_client(0).gate;
    while operator.suspend(Suspension::key("api")).await.is_err() {}
    let suspended_at = world.scheduler.now();
    world.scheduler.sleep(5 * SECOND).await;
    (admissions, suspended_at..world.scheduler.now())
}

#[test]
fn prefetching_gates_never_pass_a_limit() {
    let (mut fullest, mut calls, mut steps) = ([0; 2], 0, 0);
    let seeds = super::seeds_or(0..24);
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let (gates, prefetch) = (rng.u64(2..=6), [2, 8, 25, 1_000][rng.usize(..4)]);
        let is_calm = seed.is_multiple_of(3);
        let world = World::new(if is_calm { 0 } else { rng.u32(..250) }, &mut rng);
        let (result, director) = (Arc::new(Mutex::new(None)), world.clone());
        let ended = result.clone();
        world.outside.spawn(async move {
            let outcome = direct(&director, gates, prefetch, is_calm, rng).await;
            *ended.lock() = Some(outcome);
        });
        world.scheduler.run(|| result.lock().is_some());
        let (admissions, suspended) = result.lock().take().unwrap();

        let failed = format!("seed {seed} failed\nviolations:");
        for ((span, limit), fullest) in WINDOWS.into_iter().zip(&mut fullest) {
            let most = usage(&admissions, span).into_values().max().unwrap_or(0);
            assert!(
                most <= limit,
                "{failed} {most} admitted under a limit of {limit}"
            );
            *fullest = most.max(*fullest);
        }
        let is_late = |(time, _): &&(Range<Micros>, u64)| time.start > suspended.start + SECOND;
        let late = admissions.lock().iter().filter(is_late).count();
        assert!(late == 0, "{failed} {late} admitted while suspended");

        // A whole bucket, unless so much is prefetched that the short window holds it back.
        let (span, limit) = WINDOWS[1];
        if is_calm && prefetch <= 8 {
            let used = usage(&admissions, span)[&(suspended.start / span - 1)];
            assert!(
                used + gates * prefetch >= limit,
                "{failed} only {used} admitted"
            );
        }
        calls += admissions.lock().len();
        steps += world.lock().server.steps;
    }
    println!("seeds: {seeds:?}\nadmitted calls: {calls}\nsteps: {steps}");
    // A run that never came near a limit would show nothing.
    assert!(
        seeds.count() < 24 || fullest == WINDOWS.map(|(_, limit)| limit),
        "{fullest:?}"
    );
}
