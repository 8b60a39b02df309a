//! The charge that starts a new minute, which must not take longer after a busier one.

use std::time::{Duration, Instant, UNIX_EPOCH};

use tollgate::Throttle;

use crate::compare::{Pairs, Result, Round, Row, Target, check_admitted, interleave};

pub const ROWS: &[Row] = &[Row {
    name: "throttle-rollover-1m-actors",
    beside: "itself at 100,000",
    unit: "µs",
    target: Target::CostAtMost(1.3),
    run: rollover,
}];

const ACTORS: usize = 1_000_000;

fn rollover() -> Result<Pairs> {
    interleave(15, || first_charge(ACTORS), || first_charge(ACTORS / 10))
}

/// Both sizes make the same number of charges first, so that they leave the CPU equally cold.
fn first_charge(actors: usize) -> Result<Round> {
    let throttle = Throttle::new();
    let charge = |number: usize, at| throttle.charge_at(&format!("user:{number}"), 1, at);
    let admitted = (0..ACTORS).filter(|call| charge(call % actors, UNIX_EPOCH));
    check_admitted(admitted.count(), actors)?;

    let start = Instant::now();
    let admitted = charge(0, UNIX_EPOCH + Duration::from_secs(60));
    let elapsed = start.elapsed();
    check_admitted(admitted.into(), 1)?;
    Ok(Round::costing(elapsed.as_secs_f64() * 1e6))
}
