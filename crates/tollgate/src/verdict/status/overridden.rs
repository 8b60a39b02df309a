//! A key's limits under an override. Its record has those of its latest call, which may be older.

use super::{KeyStatus, WindowStatus};
use crate::base::{Algorithm, Every};
use crate::protocol::ControlTerms;

impl KeyStatus {
    pub(crate) fn apply_override(&mut self, terms: &ControlTerms) {
        if let (Some(slots), Some(limit)) = (&mut self.semaphore, terms.slots) {
            slots.limit = terms.bound(slots.limit as i64, limit) as u64;
        }
        for window in self.rate_limit.iter_mut().flat_map(|it| &mut it.windows) {
            for &(code, limit) in &terms.windows {
                if Every::from_code(code).span() == window.every.span() {
                    window.set_limit(terms.bound(window.limit as i64, limit) as u64);
                }
            }
        }
    }
}

impl WindowStatus {
    fn set_limit(&mut self, limit: u64) {
        let used = self.capacity.saturating_sub(self.remaining);
        self.limit = limit;
        self.capacity = match self.algorithm {
            Algorithm::Paced => self.capacity.min(limit),
            _ => limit,
        };
        self.remaining = self.capacity.saturating_sub(used);
    }
}
