//! What release 0.2 adds to a store and its tokens, and what must still be true of it.
//!
//! Each part has a scope of its own. Settings differ from the defaults and from each other, so that
//! a field that has moved reads as another value.

mod controls;
mod latest;
mod once;
mod side_steps;
mod waiters;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::suite::*;

/// What the store's clients were left holding.
#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    latest: latest::Tokens,
    once: once::Tokens,
    side_steps: side_steps::Tokens,
}

pub(super) fn fill(world: &World) -> Tokens {
    // It comes first, since it lets time pass.
    let latest = latest::fill(&world.scoped("latest"));
    controls::fill(&world.scoped("controls"));
    let once = once::fill(&world.scoped("once"));
    let side_steps = side_steps::fill(&world.scoped("side_steps"));
    let _waiters = waiters::fill(&world.scoped("waiters"));
    world.kill();
    Tokens {
        latest,
        once,
        side_steps,
    }
}

pub(super) fn check(world: &World, tokens: &Tokens) {
    world.jump(latest::MAX_DELAY);
    waiters::check(&world.scoped("waiters"));
    controls::check(&world.scoped("controls"));
    once::check(&world.scoped("once"), &tokens.once);
    side_steps::check(&world.scoped("side_steps"), &tokens.side_steps);
    latest::check(&world.scoped("latest"), &tokens.latest);

    world.jump(DAY);
    controls::check_a_day_later(&world.scoped("controls"));
    once::check_a_day_later(&world.scoped("once"));
    side_steps::check_a_day_later(&world.scoped("side_steps"));
}

/// Admits a call that nothing then renews or ends.
fn detach(process: &Process, call: Call) -> PermitToken {
    let admission = process.wait(call.detach(None)).unwrap();
    admission.permit().unwrap().token().clone()
}

fn pause(process: &Process, call: Call) -> String {
    let paused = process.wait(process.admitted(call).pause(secs(3_600)));
    paused.unwrap().to_string()
}

/// If it prints as it was stored, then none of it was dropped.
#[track_caller]
fn read_whole<T: FromStr<Err: Debug> + Display>(prefix: &str, stored: &str) -> T {
    assert!(stored.starts_with(prefix), "{stored}");
    let token: T = stored.parse().unwrap();
    assert_eq!(token.to_string(), stored);
    token
}
