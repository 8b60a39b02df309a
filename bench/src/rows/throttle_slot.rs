//! Taking a throttle's slot and dropping it, beside tokio's semaphore.

use std::hint::black_box;

use tokio::sync::Semaphore;
use tollgate::Throttle;

use crate::compare::{Pairs, Result, Row, Target, check_admitted, interleave};
use crate::load::all_admitted;

pub const ROWS: &[Row] = &[Row {
    name: "throttle-slot",
    beside: "tokio's Semaphore",
    unit: "ns",
    target: Target::TimesFaster(1.5),
    run: take_and_drop,
}];

const LIMIT: usize = 4;
const CALLS: usize = 500_000;

fn take_and_drop() -> Result<Pairs> {
    let throttle = Throttle::new();
    let semaphore = Semaphore::new(LIMIT);
    let ours = || throttle.try_slot(black_box(Some(LIMIT)));
    let peer = || semaphore.try_acquire();

    check_admitted(Vec::from_iter((0..10).flat_map(|_| ours())).len(), LIMIT)?;
    check_admitted(Vec::from_iter((0..10).flat_map(|_| peer())).len(), LIMIT)?;
    interleave(
        31,
        || all_admitted(1, CALLS, |_| black_box(ours()).is_ok()),
        || all_admitted(1, CALLS, |_| black_box(peer()).is_ok()),
    )
}
