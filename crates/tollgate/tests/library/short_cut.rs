//! The memory store's short cut for a lone rate limit, against the full rule.

use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use tollgate::blocking::Gate;
use tollgate::{Algorithm, Every, Guard, ManualClock, Override, RateLimit, Suspension};

fn random_guard(rng: &mut Rng) -> Guard<u8> {
    let mut everies = [Every::Second, Every::Minute, Every::Week];
    if rng.u8(0..4) == 0 {
        rng.shuffle(&mut everies);
    }
    let mut limit = RateLimit::new([0, 4, 4, 4, 6][rng.usize(0..5)], everies[0]);
    for (every, most) in everies[1..rng.usize(1..=3)].iter().zip([40, 400]) {
        limit = limit.and(most, *every);
    }
    let algorithms = [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced];
    let limit = limit.algorithm(algorithms[rng.usize(0..6).saturating_sub(3)]);
    let builder = Guard::builder("g").with_rate_limit(limit.cost(rng.u64(0..6)), |key: &u8| *key);
    builder.build().unwrap()
}

/// Most choices do nothing.
fn steer(gate: &Gate, choice: u8) {
    let briefly = Duration::from_secs(1);
    let ceiling = || Override::parse("1", "2/s,9/hour").unwrap();
    let set = match choice {
        0 => gate.suspend(Suspension::key("0").lasting(briefly)),
        1 => gate.suspend(Suspension::guard("g").lasting(briefly)),
        2 => gate.set_override(ceiling().lasting(briefly)),
        _ => return,
    };
    set.unwrap();
}

#[test]
fn the_short_cut_gives_the_same_verdicts_and_readings() {
    let mut admissions = 0;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let clock = ManualClock::new(UNIX_EPOCH + Duration::from_secs(1_000_000));
        let [quick, full] = [(); 2].map(|()| Gate::memory_with_clock(&clock));
        let guards = Vec::from_iter((0..rng.u8(1..4)).map(|_| random_guard(&mut rng)));
        for _ in 0..300 {
            let (guard, key) = (&guards[rng.usize(0..guards.len())], rng.u8(0..2));
            let (settled, cooled) = (rng.u64(0..40), rng.u8(0..60) == 0);
            // A call with an owner never takes the short cut.
            let calls = [quick.call(guard, &key), full.call(guard, &key).owner("me")];
            let [quickly, fully] = calls.map(|call| {
                let permit = call
                    .acquire()
                    .map_err(|error| error.to_string())?
                    .permit()
                    .unwrap();
                if settled < 5 {
                    permit.settle(&key.to_string(), settled).unwrap();
                }
                Ok::<_, String>(permit.windows())
            });
            assert_eq!(quickly, fully, "seed {seed}");
            admissions += usize::from(quickly.is_ok());
            for gate in [&quick, &full].into_iter().filter(|_| cooled) {
                gate.cool_down("0", Duration::from_secs(1)).unwrap();
            }
            let choice = rng.u8(0..120);
            for gate in [&quick, &full] {
                steer(gate, choice);
            }
            clock.advance(Duration::from_millis(125 * rng.u64(0..4)));
        }
    }
    assert!(admissions > 3_000);
}

#[tokio::test]
async fn the_short_cut_does_not_overtake_a_waiter() {
    let clock = ManualClock::new(UNIX_EPOCH);
    let gate = tollgate::Gate::memory_with_clock(&clock);
    let costing = |cost| {
        let limit = RateLimit::new(10, Every::Minute).cost(cost);
        let guard = Guard::builder("g").with_rate_limit(limit, |_| "k");
        gate.call(&guard.build().unwrap(), &())
    };
    assert!(costing(1).acquire().await.is_ok());
    let heavy = tokio::spawn(costing(10).wait(Duration::MAX).acquire());
    tokio::task::yield_now().await;
    assert!(costing(1).acquire().await.is_err());
    clock.advance(Duration::from_secs(60));
    assert!(heavy.await.unwrap().is_ok());
}

#[test]
fn each_of_many_guards_on_one_gate_is_judged_by_its_own_limit() {
    let gate = Gate::memory_with_clock(&ManualClock::new(UNIX_EPOCH));
    for limit in 1..50 {
        let rate = RateLimit::new(limit, Every::Minute);
        let guard = Guard::builder("g").with_rate_limit(rate, |key: &u64| *key);
        let guard = guard.build().unwrap();
        let admitted = (0..60).filter(|_| gate.call(&guard, &limit).acquire().is_ok());
        assert_eq!(admitted.count() as u64, limit);
    }
}
