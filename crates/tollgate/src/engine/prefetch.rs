//! Answering attempts from a gate's [`Stock`]s, and the fetches that fill them.
//!
//! A stock answers an attempt in the store's place, so the call goes on as any other does. One
//! call at a time fetches for a stock. The others wait for that once, and then ask for themselves.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::stockroom::StockRef;
use super::{Answered, Scope};
use crate::admission::{Fetch, Sent, Stock};
use crate::base::{Micros, Text};
use crate::protocol::{AdmitStep, Answer, Grant, KeyedRule, Plan, Reply, Step};
use crate::rules::Readings;
use crate::verdict::Objection;

enum Supply {
    Served(Box<Reply>),
    Fetch(Arc<Semaphore>),
    Wait(Arc<Semaphore>),
    Ask,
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
    pub fn serve_from_stock(
        &self,
        plan: &Plan,
        key: &Text,
        readings: &mut Readings,
    ) -> Option<Result<Micros, Objection>> {
        let (now, mut room) = (self.executor.now(), self.stockroom.lock());
        let name = StockRef([&self.namespace, &plan.guard, key]);
        let stock = &room.stock(&name)?.stock;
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
        self.stockroom.lock().changes += 1;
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
        let name = StockRef([&self.namespace, &plan.guard, &keys]);
        let deadline = self.step_deadline();
        let mut supply = self.supply(&name, &call);
        if let Supply::Wait(fetch) = &supply {
            self.executor.before(deadline, fetch.acquire()).await;
            supply = self.supply(&name, &call);
        }
        let reply = match supply {
            Supply::Served(reply) => Some(Ok(*reply)),
            Supply::Fetch(fetch) => {
                let _ends = scopeguard::guard(fetch, |fetch| {
                    if let Some(kept) = self.stockroom.lock().stock(&name) {
                        kept.fetching = None;
                    }
                    fetch.close();
                });
                self.fetch(&name, &call, plan.conduct.prefetch, deadline, &is_wanted)
                    .await
            }
            Supply::Wait(_) | Supply::Ask => None,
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

    fn supply(&self, name: &StockRef, call: &AdmitStep) -> Supply {
        let (now, mut room) = (self.executor.now(), self.stockroom.lock());
        let changes = room.changes;
        let Some(kept) = room.add_stock(name, now) else {
            return Supply::Ask;
        };
        if kept.stock.serve(&call.rules, call.assumed(), now) {
            let reply = reply_to(call, &kept.stock, now).map(Box::new);
            return reply.map_or(Supply::Ask, Supply::Served);
        } else if let Some(fetching) = &kept.fetching {
            return Supply::Wait(fetching.clone());
        }
        // If it was in doubt, it stays so until the fetch has been answered.
        kept.changes = changes;
        Supply::Fetch(kept.fetching.insert(Arc::new(Semaphore::new(0))).clone())
    }

    fn prepare_fetch(&self, call: &AdmitStep, wanted: i64) -> Option<Fetch> {
        let (store_time, mut room) = (self.store_time(), self.stockroom.lock());
        Fetch::new(call, wanted, store_time, |key, period| {
            room.add_shelf((self.namespace.clone(), key.clone(), period), store_time)
        })
    }

    /// If a fetch is too large it tries what the refusal showed to be left, and then the call's
    /// own cost. `None` leaves the call to ask for itself.
    async fn fetch(
        &self,
        name: &StockRef<'_>,
        call: &AdmitStep,
        prefetch: i64,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Answered<Reply>> {
        let mut refused = Vec::new();
        for wanted in [prefetch, prefetch, 0] {
            let fetch = self.prepare_fetch(call, wanted)?;
            if fetch.costs == refused {
                continue;
            }
            let step = fetch.step(call, self.new_id());
            let sent = self.send(step, deadline, &is_wanted).await;
            let is_verdict =
                |it: &Reply| matches!(it.answer, Answer::Granted(_) | Answer::Denied(_));
            let reply = match sent.reply {
                Ok(reply) if is_verdict(&reply) => reply,
                other => return Some(other),
            };
            let (now, mut room) = (self.executor.now(), self.stockroom.lock());
            let stock = &mut room.stock(name)?.stock;
            if stock.receive(call, &fetch, &reply, sent.at..now) {
                let is_served = stock.hand_out(&call.rules);
                return reply_to(call, stock, now).filter(|_| is_served).map(Ok);
            }
            refused.clone_from(&fetch.costs);
        }
        None
    }
}
