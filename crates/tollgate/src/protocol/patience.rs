//! On which rules a call would still wait, and on which for longest.

use crate::base::Micros;

/// A level for each rule: 0 if its wait is over, and otherwise higher for a longer one.
///
/// Levels, unlike times, are the same for every call of a guard, so Redis can run those together.
#[derive(Debug, Clone, Default)]
pub(crate) struct Patience(Vec<u8>);

impl Patience {
    /// `waits` are the rules' own, of which `waited` has passed.
    pub fn new(waits: &[Micros], waited: Micros) -> Patience {
        if waits.iter().all(|wait| *wait <= waited) {
            return Patience::default();
        }
        let level = |own: &Micros| {
            let is_no_longer = |other: &&Micros| waited < **other && *other <= own;
            waits.iter().filter(is_no_longer).count() as u8
        };
        Patience(waits.iter().map(level).collect())
    }

    pub fn level(&self, rule: usize) -> u8 {
        self.0.get(rule).copied().unwrap_or(0)
    }

    pub fn waits_on(&self, rule: usize) -> bool {
        self.level(rule) > 0
    }

    pub fn may_wait(&self) -> bool {
        !self.0.is_empty()
    }
}
