//! How a control holds a waiter back, and how long its letting go takes.

use crate::base::{FOREVER, MILLISECOND, Micros};

/// How often a gate asks after the controls that bar its waiters.
pub(crate) const CONTROLS_INTERVAL: Micros = 400 * MILLISECOND;

/// How long a waiter that has been let go stands in line before it asks to pass. It outlasts
/// every other gate's wait for the news, and with that wait it is within two seconds.
const REGROUPING: Micros = 1_100 * MILLISECOND;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Restraint {
    Free,
    /// It is suspended, or a ceiling puts its cost out of reach.
    Barred,
    /// Until this instant. `rules/suspension.rs` says why.
    Regrouping(Micros),
}

impl Restraint {
    /// Whether an attempt that no control bars is only to stand in line.
    pub fn is_letting_go(self, now: Micros) -> bool {
        match self {
            Restraint::Free => false,
            Restraint::Barred => true,
            Restraint::Regrouping(until) => now < until,
        }
    }

    /// Notes that the waiter stands in its lines again, and says when it is to ask next. One that
    /// never heard of the control regroups only until that is forgotten.
    pub fn regroup(&mut self, asked_at: Micros, now: Micros) -> Micros {
        if *self == Restraint::Barred {
            *self = Restraint::Regrouping(now + REGROUPING);
        }
        match *self {
            Restraint::Regrouping(until) if asked_at < until => until,
            _ => FOREVER,
        }
    }
}
