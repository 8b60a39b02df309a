//! The keeper, which renews every lease of a gate and tells holders of a loss.
//!
//! A holder counts from when it *sent* the request, which is no later than the store starts
//! counting, and gives up a sixth of the ttl early. So it learns of a loss before the store admits
//! anyone else. Renewals that fall due together are sent together, and the store batches them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::Core;
use crate::guard::Plan;
use crate::limits::{FOREVER, MILLISECOND, Micros, Text};
use crate::protocol::{Answer, Rule, Step};
use crate::{LeaseLost, telemetry};

/// Timers stand still while the machine sleeps, so the keeper looks at its clock this often.
const LONGEST_NAP: Micros = 500 * MILLISECOND;

/// Enough to fill a store's batches, and few enough that new calls are not stuck behind them.
const RENEWALS_IN_FLIGHT: usize = 256;

/// All the holds of one permit. Instants are on the gate's steady clock.
pub(crate) struct Lease {
    namespace: Text,
    guard: Text,
    call: Text,
    pub rules: Arc<[Rule]>,
    admitted_at: Micros,
    /// The shortest ttl of the holds that are renewed, and of those that are not.
    renewed_ttl: Option<Micros>,
    fixed_ttl: Option<Micros>,
    max_hold: Option<Micros>,
    state: Mutex<LeaseState>,
    lost: Notify,
}

struct LeaseState {
    renewed_at: Micros,
    lost: Option<LeaseLost>,
    has_ended: bool,
    /// Its place in the keeper's agenda.
    due: Option<Micros>,
}

impl Lease {
    /// `None` for a plan that holds nothing.
    pub fn new(namespace: &Text, call: &Text, plan: &Plan, sent_at: Micros) -> Option<Arc<Lease>> {
        let shortest_ttl = |auto_extend| {
            let leases = plan.rules.iter().filter_map(Rule::lease);
            let alike = leases.filter(|lease| lease.auto_extend == auto_extend);
            alike.map(|lease| lease.ttl).min()
        };
        let (renewed_ttl, fixed_ttl) = (shortest_ttl(true), shortest_ttl(false));
        renewed_ttl.or(fixed_ttl)?;
        let held = plan.rules.iter().filter(|rule| rule.lease().is_some());
        Some(Arc::new(Lease {
            namespace: namespace.clone(),
            guard: plan.guard.clone(),
            call: call.clone(),
            rules: held.cloned().collect(),
            admitted_at: sent_at,
            renewed_ttl,
            fixed_ttl,
            max_hold: plan.conduct.max_hold,
            state: Mutex::new(LeaseState {
                renewed_at: sent_at,
                lost: None,
                has_ended: false,
                due: None,
            }),
            lost: Notify::new(),
        }))
    }

    /// When `sixths` of a ttl will have passed for the first hold.
    fn after_sixths(&self, state: &LeaseState, sixths: i64) -> Micros {
        let end = |from, ttl: Option<Micros>| ttl.map_or(FOREVER, |ttl| from + ttl * sixths / 6);
        end(state.renewed_at, self.renewed_ttl).min(end(self.admitted_at, self.fixed_ttl))
    }

    fn hold_ends_at(&self) -> Micros {
        self.max_hold.map_or(FOREVER, |max| self.admitted_at + max)
    }

    fn gives_up_at(&self, state: &LeaseState) -> Micros {
        self.after_sixths(state, 5).min(self.hold_ends_at())
    }

    /// The first instant at which the store may admit somebody else.
    pub fn expires_at(&self) -> Micros {
        self.after_sixths(&self.state.lock(), 6)
    }

    /// Reads the clock itself, so that a holder who was frozen knows before the keeper has run.
    pub fn loss(&self, now: Micros) -> Option<LeaseLost> {
        let state = self.state.lock();
        if state.lost.is_some() || state.has_ended || now < self.gives_up_at(&state) {
            return state.lost;
        }
        let is_max_hold = self.hold_ends_at() == self.gives_up_at(&state);
        drop(state);
        self.lose(if is_max_hold {
            LeaseLost::MaxHold
        } else {
            LeaseLost::Expired
        })
    }

    fn lose(&self, cause: LeaseLost) -> Option<LeaseLost> {
        let mut state = self.state.lock();
        if state.lost.is_some() || state.has_ended {
            return state.lost;
        }
        state.lost = Some(cause);
        drop(state);
        telemetry::lease_lost(&self.guard, cause);
        self.lost.notify_waiters();
        Some(cause)
    }

    pub async fn lost(&self, core: &Core) -> LeaseLost {
        loop {
            let told = self.lost.notified();
            if let Some(cause) = self.loss(core.executor.now()) {
                return cause;
            }
            told.await;
        }
    }

    fn is_over(&self) -> bool {
        let state = self.state.lock();
        state.has_ended || state.lost.is_some()
    }
}

pub(crate) struct Keeper {
    agenda: Mutex<Agenda>,
    earlier: Notify,
    in_flight: Semaphore,
}

#[derive(Default)]
struct Agenda {
    leases: BTreeMap<(Micros, Text), Arc<Lease>>,
    /// When the keeper's task will next look, or `None` if it is not running.
    looks_at: Option<Micros>,
}

impl Default for Keeper {
    fn default() -> Keeper {
        Keeper {
            agenda: Mutex::default(),
            earlier: Notify::new(),
            in_flight: Semaphore::new(RENEWALS_IN_FLIGHT),
        }
    }
}

impl Core {
    /// Books a lease's next renewal, or its loss if that comes first.
    pub(crate) fn keep(self: &Arc<Self>, lease: &Arc<Lease>) {
        self.book(lease, |state| {
            let renewal = lease.renewed_ttl.map(|ttl| state.renewed_at + ttl / 3);
            renewal.unwrap_or(FOREVER).min(lease.gives_up_at(state))
        });
    }

    /// Stops renewing, and says whether the lease had been lost by then.
    pub(crate) fn let_go(&self, lease: &Lease) -> Option<LeaseLost> {
        lease.loss(self.executor.now());
        let mut agenda = self.keeper.agenda.lock();
        let mut state = lease.state.lock();
        state.has_ended = true;
        if let Some(due) = state.due.take() {
            agenda.leases.remove(&(due, lease.call.clone()));
        }
        state.lost
    }

    fn book(self: &Arc<Self>, lease: &Arc<Lease>, when: impl FnOnce(&LeaseState) -> Micros) {
        let mut agenda = self.keeper.agenda.lock();
        let mut state = lease.state.lock();
        if let Some(due) = state.due.take() {
            agenda.leases.remove(&(due, lease.call.clone()));
        }
        if state.has_ended || state.lost.is_some() {
            return;
        }
        let due = when(&state);
        state.due = Some(due);
        agenda
            .leases
            .insert((due, lease.call.clone()), lease.clone());
        match agenda.looks_at {
            Some(at) if at <= due => return,
            Some(_) => self.keeper.earlier.notify_one(),
            None => self.executor.spawn(self.clone().run_keeper()),
        }
        agenda.looks_at = Some(due);
    }

    // Boxed because it books leases, and booking starts it.
    fn run_keeper(self: Arc<Self>) -> std::pin::Pin<Box<dyn Future<Output = ()> + Send>> {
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
            let first = agenda.leases.first_key_value();
            let Some((_, lease)) = first.filter(|((due, _), _)| *due <= now) else {
                let next = first.map(|((due, _), _)| self.executor.nap_end(*due, LONGEST_NAP));
                agenda.looks_at = next;
                return next;
            };
            let lease = lease.clone();
            drop(agenda);

            let is_lost = lease.loss(now).is_some();
            // If the renewal hangs, this booking still tells the holder in time.
            self.book(&lease, |state| lease.gives_up_at(state));
            if !is_lost {
                self.executor.spawn(self.clone().renew(lease));
            }
        }
    }

    async fn renew(self: Arc<Self>, lease: Arc<Lease>) {
        let _turn = self.keeper.in_flight.acquire().await;
        if lease.is_over() {
            return;
        }
        let step = Step::Renew {
            call: lease.call.clone(),
            rules: lease.rules.clone(),
        };
        let deadline = lease.gives_up_at(&lease.state.lock());
        let mut exchange = self.exchange(&lease.namespace, step);
        let Ok(reply) = exchange.insist(deadline, || !lease.is_over()).await else {
            return;
        };
        if reply.answer != Answer::Found(true) {
            lease.lose(LeaseLost::Revoked);
        } else if lease.loss(self.executor.now()).is_none() {
            lease.state.lock().renewed_at = exchange.sent_at;
        }
        self.keep(&lease);
    }
}
