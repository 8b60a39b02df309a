//! A gate's [`Stock`]s, and the fetches that fill them.
//!
//! A stock answers an attempt in the store's place, so the call goes on as any other does. One
//! call at a time fetches for a stock. The others wait for that once, and then ask for themselves.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use tokio::sync::Semaphore;

use super::{Answered, Scope};
use crate::admission::{Sent, Stock};
use crate::base::{Micros, Mutex, Text};
use crate::protocol::{AdmitStep, Answer, Grant, KeyedRule, Plan, Reply, Step};
use crate::rules::Readings;
use crate::verdict::Objection;

/// Calls on further keys take a step each. To drop a stock would waste its units.
const MOST_STOCKS: usize = 65_536;

/// How many stocks are looked at for each that is added, so that the spent never pile up.
const SWEPT_PER_INSERT: usize = 3;

#[derive(Default)]
pub(super) struct Stocks(Mutex<Table>);

#[derive(Default)]
struct Table {
    entries: IndexMap<Address, Entry, RandomState>,
    sweep_cursor: usize,
    /// How often the gate has itself changed what the store would say.
    changes: u64,
}

/// A namespace, a guard, and the keys of its rules.
#[derive(PartialEq, Eq, Hash)]
struct Address([Text; 3]);

#[derive(Hash)]
struct AddressRef<'a>([&'a Text; 3]);

impl Equivalent<Address> for AddressRef<'_> {
    fn equivalent(&self, address: &Address) -> bool {
        self.0 == address.0.each_ref()
    }
}

#[derive(Default)]
struct Entry {
    stock: Stock,
    /// The table's `changes` when its latest fetch began.
    changes: u64,
    /// It has no permits, and is closed when the fetch that is under way ends.
    fetch: Option<Arc<Semaphore>>,
}

enum Turn {
    Served(Reply),
    Fetch(Arc<Semaphore>),
    Wait(Arc<Semaphore>),
    Ask,
}

impl Table {
    fn find(&mut self, address: &AddressRef) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(address)?;
        if entry.changes != self.changes {
            entry.stock.doubt();
        }
        Some(entry)
    }

    fn find_or_add(&mut self, address: &AddressRef, now: Micros) -> Option<&mut Entry> {
        if !self.entries.contains_key(address) {
            self.sweep(now);
            if self.entries.len() < MOST_STOCKS {
                let address = Address(address.0.map(Text::clone));
                self.entries.insert(address, Entry::default());
            }
        }
        self.find(address)
    }

    fn sweep(&mut self, now: Micros) {
        for _ in 0..SWEPT_PER_INSERT.min(self.entries.len()) {
            self.sweep_cursor = (self.sweep_cursor + 1) % self.entries.len();
            let entry = &self.entries[self.sweep_cursor];
            if entry.fetch.is_none() && entry.stock.is_spent(now) {
                self.entries.swap_remove_index(self.sweep_cursor);
            }
        }
    }
}

/// `None` for a refusal of a call that would wait, since only the store has a line.
fn reply_to(call: &AdmitStep, stock: &Stock, now: Micros) -> Option<Reply> {
    let now = stock.store_time(now);
    let answer = match &stock.refusal {
        Some(_) if call.patience.may_wait() => return None,
        Some(denial) => Answer::Denied(denial.clone()),
        None => Answer::Granted(Grant {
            at: now,
            fences: Vec::new(),
            readings: stock.readings().collect(),
        }),
    };
    let wakes = Vec::new();
    Some(Reply { now, answer, wakes })
}

impl Scope {
    /// A store in this process is as quick as a stock, and exact.
    #[inline]
    pub fn prefetches(&self, plan: &Plan) -> bool {
        plan.conduct.prefetch > 0 && self.store.in_process().is_none()
    }

    /// Serves a plan's one rate on `key` from its stock, and gives the store's time or the refusal.
    #[inline]
    pub fn serve_from_stock(
        &self,
        plan: &Plan,
        key: &Text,
        readings: &mut Readings,
    ) -> Option<Result<Micros, Objection>> {
        let (now, mut table) = (self.executor.now(), self.stocks.0.lock());
        let stock = &mut table
            .find(&AddressRef([&self.namespace, &plan.guard, key]))?
            .stock;
        let store_time = stock.store_time(now);
        if !stock.serve(&plan.rules, &[], now) {
            return None;
        } else if let Some(denial) = &stock.refusal {
            return Some(Err(Objection::new(&stock.rules, denial, store_time)));
        }
        for (to, reading) in readings.iter_mut().zip(stock.readings()) {
            *to = reading;
        }
        Some(Ok(store_time))
    }

    /// Has every stock checked with the store before it is used again.
    pub(super) fn doubt_stocks(&self) {
        self.stocks.0.lock().changes += 1;
    }

    /// As [`Scope::send`], for an attempt at a plan that prefetches.
    pub(super) async fn send_or_serve(
        &self,
        plan: &Plan,
        call: AdmitStep,
        is_wanted: impl Fn() -> bool,
    ) -> Sent {
        let keys = Vec::from_iter(call.rules.iter().map(KeyedRule::key).map(Text::as_str));
        let keys = keys.join("\0").into();
        let address = AddressRef([&self.namespace, &plan.guard, &keys]);
        let deadline = self.step_deadline();
        let mut turn = self.take_turn(&address, &call);
        if let Turn::Wait(fetch) = &turn {
            self.executor.before(deadline, fetch.acquire()).await;
            turn = self.take_turn(&address, &call);
        }
        let reply = match turn {
            Turn::Served(reply) => Some(Ok(reply)),
            Turn::Fetch(fetch) => {
                let _ends = scopeguard::guard(fetch, |fetch| {
                    if let Some(entry) = self.stocks.0.lock().find(&address) {
                        entry.fetch = None;
                    }
                    fetch.close();
                });
                self.fetch(&address, &call, plan.conduct.prefetch, deadline, &is_wanted)
                    .await
            }
            Turn::Wait(_) | Turn::Ask => None,
        };
        match reply {
            // A fetch has an id of its own, so the call has nothing to take back.
            Some(reply) => Sent {
                reply,
                is_in_doubt: false,
                at: self.executor.now(),
            },
            None => self.send(Step::Admit(call), deadline, is_wanted).await,
        }
    }

    fn take_turn(&self, address: &AddressRef, call: &AdmitStep) -> Turn {
        let (now, mut table) = (self.executor.now(), self.stocks.0.lock());
        let changes = table.changes;
        let Some(entry) = table.find_or_add(address, now) else {
            return Turn::Ask;
        };
        if entry.stock.serve(&call.rules, call.assumed(), now) {
            return reply_to(call, &entry.stock, now).map_or(Turn::Ask, Turn::Served);
        } else if let Some(fetch) = &entry.fetch {
            return Turn::Wait(fetch.clone());
        }
        // It stays in doubt until the fetch has been answered.
        entry.changes = changes;
        Turn::Fetch(entry.fetch.insert(Arc::new(Semaphore::new(0))).clone())
    }

    /// If an order is too large it tries what the refusal showed to be left, and then the call's
    /// own cost. `None` leaves the call to ask for itself.
    async fn fetch(
        &self,
        address: &AddressRef<'_>,
        call: &AdmitStep,
        prefetch: i64,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Answered<Reply>> {
        let mut refused = None;
        for wanted in [prefetch, prefetch, 0] {
            let order =
                self.stocks
                    .0
                    .lock()
                    .find(address)?
                    .stock
                    .order(call, wanted, self.store_time());
            if refused.as_ref() == Some(&order) {
                continue;
            }
            let sent = self
                .send(order.step(call, self.new_id()), deadline, &is_wanted)
                .await;
            let reply = match sent.reply {
                Ok(reply) if matches!(reply.answer, Answer::Granted(_) | Answer::Denied(_)) => {
                    reply
                }
                other => return Some(other),
            };
            let (now, mut table) = (self.executor.now(), self.stocks.0.lock());
            let stock = &mut table.find(address)?.stock;
            if stock.receive(call, &order, &reply, sent.at..now) {
                let is_served = stock.hand_out(&call.rules);
                return reply_to(call, stock, now).filter(|_| is_served).map(Ok);
            }
            refused = Some(order);
        }
        None
    }
}
