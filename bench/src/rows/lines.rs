//! How full calls with several semaphores keep a cap, and how long the unusual ones wait.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::runtime::Runtime;
use tokio::time::sleep;
use tollgate::{Gate, Guard, Semaphore};

use crate::compare::{Pairs, Result, Round, Row, Sample, Target, interleave, within_budget};
use crate::stores::{Kind, Store};

const IDLE: &str = "% of the cap idle";

pub const ROWS: &[Row] = &[
    within_budget("lines-crawl-memory", IDLE, || crawl(Kind::Memory, 2, 1)),
    within_budget("lines-crawl-sqlite", IDLE, || crawl(Kind::Sqlite, 2, 1)),
    within_budget("lines-crawl-redis", IDLE, || crawl(Kind::Redis, 2, 1)),
    within_budget("lines-crawl-postgres", IDLE, || crawl(Kind::Postgres, 2, 1)),
    within_budget("lines-equal-limits", IDLE, || crawl(Kind::Redis, CAP, 1)),
    within_budget("lines-equal-limits-weights", IDLE, || {
        crawl(Kind::Redis, CAP, 10)
    }),
    within_budget("lines-busy-pools", IDLE, busy_pools),
    within_budget("lines-three-busy-keys", "ms at worst", three_busy_keys),
    Row {
        name: "lines-headroom",
        beside: "the same call without",
        unit: "ms at p95",
        target: Target::CostAtMost(0.1),
        run: headroom,
    },
];

const CAP: u64 = 20;
const HOSTS: usize = 50;
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(3);

/// A guard, and for how many milliseconds it is held on average.
type Job = (Guard, u64);

/// Workers that each take one random job after another.
struct Team {
    size: u64,
    jobs: Vec<Job>,
    is_measured: bool,
}

impl Team {
    fn measured(size: u64, jobs: Vec<Job>) -> Team {
        Team {
            size,
            jobs,
            is_measured: true,
        }
    }

    fn background(size: u64, jobs: Vec<Job>) -> Team {
        Team {
            is_measured: false,
            ..Team::measured(size, jobs)
        }
    }
}

/// What the measured teams did after the warm-up.
#[derive(Default)]
struct Tally {
    held: Duration,
    waits_ms: Vec<f64>,
}

fn guard_of(semaphores: &[(&str, Semaphore)]) -> Result<Guard> {
    let mut guard = Guard::builder("lines");
    for (key, semaphore) in semaphores {
        let key = key.to_string();
        guard = guard.with_semaphore(semaphore.clone(), move |()| key.clone());
    }
    Ok(guard.build()?)
}

fn run(kind: Kind, teams: Vec<Team>) -> Result<Tally> {
    let (store, runtime) = (Store::start(kind)?, Runtime::new()?);
    let from = Instant::now() + WARM_UP;
    let tally = Arc::new(Mutex::new(Tally::default()));
    let mut seeds = Rng::with_seed(1);
    for team in teams.into_iter().map(Arc::new) {
        for _ in 0..team.size {
            let (gate, tally) = (store.gate.clone(), tally.clone());
            runtime.spawn(work(gate, team.clone(), seeds.fork(), from, tally));
        }
    }
    std::thread::sleep(WARM_UP + MEASURED);
    drop(runtime);
    Ok(std::mem::take(&mut tally.lock().expect("no worker panics")))
}

async fn work(gate: Gate, team: Arc<Team>, mut rng: Rng, from: Instant, tally: Arc<Mutex<Tally>>) {
    loop {
        let (guard, mean_ms) = &team.jobs[rng.usize(..team.jobs.len())];
        let length = Duration::from_millis(rng.u64(mean_ms / 2..=mean_ms * 3 / 2));
        let called_at = Instant::now();
        let admission = gate.call(guard, &()).wait(Duration::MAX).acquire().await;
        let permit = admission.expect("the store is up");
        let now = Instant::now();
        if team.is_measured {
            let mut tally = tally.lock().expect("no worker panics");
            tally.held += (now + length)
                .min(from + MEASURED)
                .saturating_duration_since(now.max(from));
            if now >= from {
                tally.waits_ms.push((now - called_at).as_secs_f64() * 1e3);
            }
        }
        sleep(length).await;
        drop(permit);
    }
}

/// The idle share of a cap under the worse of two names, which sort first and last.
fn idle_share(kind: Kind, cap: u64, teams: impl Fn(&str) -> Result<Vec<Team>>) -> Result<Pairs> {
    let mut note = String::new();
    let ours = || {
        let full = |name| -> Result<f64> {
            let held = run(kind, teams(name)?)?.held;
            Ok(100.0 * held.div_duration_f64(MEASURED) / cap as f64)
        };
        let (first, last) = (full("all")?, full("whole")?);
        note = format!("{first:.0}% full if it sorts first, and {last:.0}% if last");
        Ok(Round::costing(100.0 - first.min(last)))
    };
    let mut pairs = interleave(1, ours, || Ok(Round::costing(10.0)))?;
    pairs.note = note;
    Ok(pairs)
}

/// Pages take 100 ms, but a second on one host, which also has a backlog.
fn crawl(kind: Kind, host_limit: u64, weight: u64) -> Result<Pairs> {
    idle_share(kind, CAP, |cap| {
        let mut pages = Vec::new();
        for host in 0..HOSTS {
            let slots = Semaphore::new(host_limit).weight(weight);
            let guard = guard_of(&[(cap, Semaphore::new(CAP)), (&format!("host:{host}"), slots)])?;
            pages.push((guard, if host == 0 { 1_000 } else { 100 }));
        }
        let backlog = Team::measured(40, pages[..1].to_vec());
        Ok(vec![backlog, Team::measured(100, pages)])
    })
}

/// A cap of 5 in front of ten pools of 6, which others keep full.
fn busy_pools() -> Result<Pairs> {
    idle_share(Kind::Redis, 5, |cap| {
        let (mut teams, mut capped) = (Vec::new(), Vec::new());
        for pool in (0..10).map(|pool| format!("pool:{pool}")) {
            let slots = (pool.as_str(), Semaphore::new(6));
            capped.push((guard_of(&[(cap, Semaphore::new(5)), slots.clone()])?, 100));
            teams.push(Team::background(8, vec![(guard_of(&[slots])?, 100)]));
        }
        teams.push(Team::measured(30, capped));
        Ok(teams)
    })
}

fn waits(teams: Vec<Team>) -> Result<Sample> {
    let waits = Sample::of(run(Kind::Redis, teams)?.waits_ms);
    match waits.is_empty() {
        true => Err("the call was never served".into()),
        false => Ok(waits),
    }
}

/// Each key has twice its limit of callers, who hold it for 20 ms.
fn three_busy_keys() -> Result<Pairs> {
    let limits = [("a", 3), ("b", 1), ("c", 2)];
    let keys = limits.map(|(key, limit)| (key, Semaphore::new(limit)));
    let ours = || {
        let mut teams = vec![Team::measured(1, vec![(guard_of(&keys)?, 20)])];
        for (key, limit) in limits {
            let guard = guard_of(&[(key, Semaphore::new(limit))])?;
            teams.push(Team::background(2 * limit, vec![(guard, 20)]));
        }
        Ok(Round::costing(waits(teams)?.percentile(100)))
    };
    interleave(1, ours, || Ok(Round::costing(250.0)))
}

/// Two interactive callers beside 100 batch workers, on 10 slots that are held for 100 ms.
fn headroom() -> Result<Pairs> {
    let p95 = |batch_limit, head_start| {
        let batch = guard_of(&[("k", Semaphore::new(batch_limit))])?;
        let urgent = Guard::builder("urgent").with_semaphore(Semaphore::new(10), |()| "k");
        let urgent = urgent.priority(head_start).build()?;
        let teams = vec![
            Team::background(100, vec![(batch, 100)]),
            Team::measured(2, vec![(urgent, 100)]),
        ];
        Ok(Round::costing(waits(teams)?.percentile(95)))
    };
    let hour = Duration::from_secs(3_600);
    interleave(1, || p95(8, hour), || p95(10, Duration::ZERO))
}
