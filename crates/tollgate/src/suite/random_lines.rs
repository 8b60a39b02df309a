//! Seeded random waiters with differing limits and priorities, and no faults.

use fastrand::Rng;

use super::*;

const STEPS: usize = 120;
const MOST_WAITERS: usize = 14;

fn with_random_priority(rng: &mut Rng) -> crate::GuardBuilder<()> {
    let head_start = [0, 0, 2, 60][rng.usize(..4)];
    Guard::builder("test").priority(secs(head_start))
}

fn locks_and_semaphores(rng: &mut Rng) -> Guard {
    let mut keys = ["a", "b", "c", "d", "e"];
    rng.shuffle(&mut keys);
    let mut guard = with_random_priority(rng);
    for key in &keys[..rng.usize(1..=3)] {
        let limit = rng.u64(1..=5);
        let slots = Semaphore::new(limit).weight(rng.u64(1..=limit.min(2)));
        guard = match *key {
            key @ ("a" | "b") if rng.bool() => Lock::shared().add(guard, key.into()),
            key @ ("a" | "b") => Lock::new().add(guard, key.into()),
            key => slots.add(guard, key.into()),
        };
    }
    guard.build().unwrap()
}

/// Its window outlasts the run, so only a reset gives quota back.
fn one_rate(rng: &mut Rng) -> Guard {
    let rate = RateLimit::new(rng.u64(3..=8), Every::Day).cost(rng.u64(1..=3));
    let guard = rate.add(with_random_priority(rng), "rate".into());
    guard.build().unwrap()
}

struct Crowd {
    process: Process,
    random_guard: fn(&mut Rng) -> Guard,
    waiters: Vec<Started<'static, Acquired>>,
    holders: Vec<AnyPermit>,
}

impl Crowd {
    /// Says how many have been admitted since it was last called.
    fn collect(&mut self) -> usize {
        self.process.settle();
        let ready = Vec::from_iter(self.waiters.extract_if(.., Started::is_ready));
        let count = ready.len();
        self.holders
            .extend(ready.into_iter().map(Started::admitted));
        let is_stuck = self.holders.is_empty() && !self.waiters.is_empty();
        assert!(!is_stuck, "calls wait although nothing is held");
        count
    }

    fn end_one(&mut self, rng: &mut Rng) {
        let permit = self.holders.swap_remove(rng.usize(..self.holders.len()));
        self.process.wait(permit.succeed());
        if self.holders.is_empty() || rng.u8(..4) == 0 {
            let reset = self.process.gate.reset(RuleKind::RateLimit, "rate");
            self.process.wait(reset).unwrap();
        }
    }

    fn add_waiter(&mut self, rng: &mut Rng) {
        let mut call = self.process.call(&(self.random_guard)(rng));
        // One that reports asks again at every poll, which shows whether it has overslept.
        if rng.u8(..4) > 0 {
            call = call.on_wait(|_: &Objection| {});
        }
        self.waiters.push(self.process.queue(call));
    }

    fn step(&mut self, rng: &mut Rng) {
        match rng.u8(..20) {
            0..11 if self.waiters.len() < MOST_WAITERS => self.add_waiter(rng),
            0..16 if !self.holders.is_empty() => self.end_one(rng),
            16 if !self.waiters.is_empty() => {
                self.waiters.remove(rng.usize(..self.waiters.len()));
            }
            _ => {
                let before = self.places();
                self.process.advance(1);
                assert_eq!(self.collect(), 0, "a wake-up was left to the poll");
                assert_eq!(self.places(), before, "a move was left to the poll");
            }
        }
        self.collect();
    }

    fn places(&self) -> Vec<(String, Vec<bool>)> {
        let keys = self.process.status("").into_iter();
        let line = |key: status::KeyStatus| {
            let blocked = key.waiters.iter().map(|waiter| waiter.blocked);
            (key.key, blocked.collect())
        };
        keys.map(line).collect()
    }
}

fn run_crowds(world: &World, random_guard: fn(&mut Rng) -> Guard) {
    for seed in 0..seeds() {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut crowd = Crowd {
            process: world.scoped(&seed.to_string()),
            random_guard,
            waiters: Vec::new(),
            holders: Vec::new(),
        };
        let mut most_waiters = 0;
        for _ in 0..STEPS {
            crowd.step(&mut rng);
            most_waiters = crowd.waiters.len().max(most_waiters);
        }
        assert!(most_waiters > 3, "the run was dull");
        while !crowd.holders.is_empty() {
            crowd.end_one(&mut rng);
            crowd.collect();
        }
    }
}

fn random_limits_and_priorities_leave_no_deadlock_and_no_wake_up_to_the_poll(world: &World) {
    run_crowds(world, locks_and_semaphores);
}

fn random_rates_and_priorities_leave_no_wake_up_to_the_poll(world: &World) {
    run_crowds(world, one_rate);
}

on_every_store!(
    random_limits_and_priorities_leave_no_deadlock_and_no_wake_up_to_the_poll,
    random_rates_and_priorities_leave_no_wake_up_to_the_poll,
);
