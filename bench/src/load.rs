//! Timed loops on threads.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use crate::compare::{Result, Round, check_admitted};

/// Makes `calls` calls on each of `threads`, all of which must be admitted.
///
/// A call gets a number that no other gets. The cost is in nanoseconds a call, on one thread.
pub fn all_admitted(
    threads: usize,
    calls: usize,
    call: impl Fn(usize) -> bool + Sync,
) -> Result<Round> {
    let start_line = Barrier::new(threads);
    let run = |thread: usize| {
        start_line.wait();
        let start = Instant::now();
        let numbers = thread * calls..(thread + 1) * calls;
        let admitted = numbers.filter(|&number| call(number)).count();
        (admitted, start.elapsed())
    };
    let results: Vec<_> = thread::scope(|scope| {
        let running = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || run(thread))));
        running.into_iter().flat_map(|each| each.join()).collect()
    });

    let admitted = results.iter().map(|(admitted, _)| admitted).sum();
    check_admitted(admitted, threads * calls)?;
    let slowest = results.iter().map(|&(_, elapsed)| elapsed).max();
    let nanoseconds = slowest.unwrap_or_default().as_nanos() as f64;
    Ok(Round::costing(nanoseconds / calls as f64))
}
