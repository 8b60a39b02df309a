//! What a search and `blocking` leave of a status, in the command and the service alike.

use tollgate::operating::Versioned;
use tollgate::status::{Control, Observed};

use super::{Search, holds_work_up, in_rows};

pub struct Filter {
    pub search: Search,
    /// Only the keys that hold work up.
    pub blocking: bool,
}

impl Filter {
    /// A search that finds one of a period's buckets keeps the others too.
    pub fn keys(&self, mut keys: Vec<Versioned>) -> Vec<Versioned> {
        keys.retain(|key| !self.blocking || holds_work_up(key));
        let is_found = |row: &&[Versioned]| row.iter().any(|key| self.search.finds_key(key));
        in_rows(&keys).filter(is_found).flatten().cloned().collect()
    }

    pub fn keeps_observed(&self, rule: &Observed) -> bool {
        !self.blocking && self.search.finds(rule.rule, &rule.key, "")
    }

    pub fn keeps_control(&self, control: &Control) -> bool {
        self.search.finds_name(control.name())
    }
}
