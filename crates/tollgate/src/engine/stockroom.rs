//! Where a gate keeps its [`Stock`]s and their shelves, and how it forgets those that are spent.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use tokio::sync::Semaphore;

use crate::admission::{SharedShelf, Stock};
use crate::base::{Micros, Text};

/// Of either kind. Calls that need more take a step each, since to drop a shelf wastes its units.
const MOST_KEPT: usize = 65_536;

/// How many are looked at for each that is added, so that the spent never pile up.
const SWEPT_PER_INSERT: usize = 3;

#[derive(Default)]
pub(super) struct Stockroom {
    stocks: Swept<StockName, KeptStock>,
    /// By namespace, key and the window's period.
    shelves: Swept<(Text, Text, i64), SharedShelf>,
    /// How often the gate has itself changed what the store would say.
    pub changes: u64,
}

#[derive(Default)]
pub(super) struct KeptStock {
    pub stock: Stock,
    /// The stockroom's `changes` when the fetch that was answered last began.
    pub changes: u64,
    /// It has no permits, and is closed when the fetch that is under way ends.
    pub fetching: Option<Arc<Semaphore>>,
}

#[derive(PartialEq, Eq, Hash)]
struct StockName([Text; 3]);

/// A namespace, a guard, and the keys of its rules.
#[derive(Hash)]
pub(super) struct StockRef<'a>(pub [&'a Text; 3]);

impl Equivalent<StockName> for StockRef<'_> {
    fn equivalent(&self, name: &StockName) -> bool {
        self.0 == name.0.each_ref()
    }
}

impl Stockroom {
    #[inline]
    pub fn stock(&mut self, name: &StockRef) -> Option<&mut KeptStock> {
        let kept = self.stocks.entries.get_mut(name)?;
        if kept.changes != self.changes {
            kept.stock.doubt();
        }
        Some(kept)
    }

    pub fn add_stock(&mut self, name: &StockRef, now: Micros) -> Option<&mut KeptStock> {
        let is_spent = |kept: &KeptStock| kept.fetching.is_none() && !kept.stock.is_good(now);
        if !self.stocks.entries.contains_key(name) {
            let owned = StockName(name.0.map(Text::clone));
            self.stocks.add(owned, is_spent)?;
        }
        self.stock(name)
    }

    pub fn add_shelf(
        &mut self,
        name: (Text, Text, i64),
        store_time: Micros,
    ) -> Option<SharedShelf> {
        let is_spent = |shelf: &SharedShelf| {
            Arc::strong_count(shelf) == 1 && shelf.lock().is_empty(store_time)
        };
        let known = self.shelves.entries.get(&name).cloned();
        known.or_else(|| self.shelves.add(name, is_spent).cloned())
    }
}

struct Swept<K, V> {
    entries: IndexMap<K, V, RandomState>,
    cursor: usize,
}

impl<K, V> Default for Swept<K, V> {
    fn default() -> Self {
        Swept {
            entries: IndexMap::default(),
            cursor: 0,
        }
    }
}

impl<K: Hash + Eq, V: Default> Swept<K, V> {
    /// `None` if there is no room.
    fn add(&mut self, key: K, is_spent: impl Fn(&V) -> bool) -> Option<&V> {
        for _ in 0..SWEPT_PER_INSERT.min(self.entries.len()) {
            self.cursor = (self.cursor + 1) % self.entries.len();
            if is_spent(&self.entries[self.cursor]) {
                self.entries.swap_remove_index(self.cursor);
            }
        }
        (self.entries.len() < MOST_KEPT).then(|| &*self.entries.entry(key).or_default())
    }
}
