//! The rows. A file holds the rows of one comparison, and is the only code that names its peer.
//!
//! To add one, copy `throttle_slot.rs` and list it here.

mod baseline;
mod command;
mod crowds;
mod jobs;
mod lines;
mod memory_rate;
mod paced;
mod packages;
mod postgres_mix;
mod redis_lock;
mod redis_mix;
mod redis_rate;
mod redis_stall;
mod scale;
mod service_crowds;
mod survey;
mod throttle_charge;
mod throttle_rollover;
mod throttle_slot;
mod web;

use crate::compare::Row;

pub fn all() -> Vec<&'static Row> {
    let files = [
        throttle_charge::ROWS,
        throttle_rollover::ROWS,
        throttle_slot::ROWS,
        memory_rate::ROWS,
        redis_mix::ROWS,
        redis_lock::ROWS,
        redis_rate::ROWS,
        redis_stall::ROWS,
        postgres_mix::ROWS,
        command::ROWS,
        crowds::ROWS,
        lines::ROWS,
        paced::ROWS,
        scale::ROWS,
        baseline::ROWS,
        web::ROWS,
        service_crowds::ROWS,
        survey::ROWS,
        jobs::ROWS,
        packages::ROWS,
    ];
    files.into_iter().flatten().collect()
}
