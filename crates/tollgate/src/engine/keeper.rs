//! The keeper: one task that renews every lease of a gate, and tells holders of a loss.
//!
//! Renewals that fall due together are sent together, and the store batches them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;

use super::{Engine, Holding};
use crate::base::{FOREVER, MILLISECOND, Micros, Mutex, Task, Text};

/// Timers stand still while the machine sleeps, so the keeper looks at its clock this often.
const LONGEST_NAP: Micros = 500 * MILLISECOND;

#[derive(Default)]
pub(super) struct Keeper {
    agenda: Mutex<Agenda>,
    earlier: Notify,
}

#[derive(Default)]
struct Agenda {
    holdings: BTreeMap<(Micros, Text), Arc<Holding>>,
    /// When the keeper's task will next look, or `None` if it is not running.
    looks_at: Option<Micros>,
}

impl Engine {
    /// Has the keeper look at a permit at `due`, or when it is lost if that comes first.
    pub(super) fn book(self: &Arc<Self>, holding: &Arc<Holding>, due: Micros) {
        let (mut agenda, mut state) = (self.keeper.agenda.lock(), holding.state.lock());
        let entry = |due| (due, holding.admitted.granted.call.clone());
        if let Some(due) = state.due.take() {
            agenda.holdings.remove(&entry(due));
        }
        if state.is_over() {
            return;
        }
        let due = due.min(state.gives_up_at);
        state.due = Some(due);
        agenda.holdings.insert(entry(due), holding.clone());
        match agenda.looks_at {
            Some(at) if at <= due => return,
            Some(_) => self.keeper.earlier.notify_one(),
            None => self.executor.spawn(self.clone().run_keeper()),
        }
        agenda.looks_at = Some(due);
    }

    // Boxed because it books leases, and booking starts it.
    fn run_keeper(self: Arc<Self>) -> Task {
        Box::pin(async move {
            while let Some(next) = self.attend_to_due_leases() {
                let earlier = self.keeper.earlier.notified();
                self.executor.before(next, earlier).await;
            }
        })
    }

    /// Returns when to look again, or `None` if no lease is left.
    fn attend_to_due_leases(self: &Arc<Self>) -> Option<Micros> {
        loop {
            let now = self.executor.now();
            let mut agenda = self.keeper.agenda.lock();
            let first = agenda.holdings.first_key_value();
            let Some((_, holding)) = first.filter(|((due, _), _)| *due <= now) else {
                let next = first.map(|((due, _), _)| self.executor.nap_end(*due, LONGEST_NAP));
                agenda.looks_at = next;
                return next;
            };
            let holding = holding.clone();
            drop(agenda);

            let is_over = holding.state().is_over();
            // If the renewal hangs, this booking still tells the holder in time.
            self.book(&holding, FOREVER);
            if !is_over {
                self.executor.spawn(Box::pin(holding.renew()));
            }
        }
    }
}
