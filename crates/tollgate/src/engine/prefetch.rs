//! Answering attempts from a gate's [`Stock`]s, and the fetches that fill them.
//!
//! A stock answers an attempt in the store's place, so the call goes on as any other does. One
//! call at a time fetches for a stock. The others wait for that once, and then each fetches only
//! what it lacks. If it asked for its whole cost, the gate's own units could get it refused.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::stockroom::StockRef;
use super::{Answered, Scope};
use crate::admission::{Fetch, Sent, Stock};
use crate::base::{Micros, Text};
use crate::protocol::{AdmitStep, Answer, Grant, KeyedRule, Plan, Reply, Step};
use crate::rules::Readings;
use crate::verdict::Objection;

/// After this many looks at its stock, a call asks the store as any other does.
const MOST_LOOKS: usize = 8;

enum Supply {
    Served(Box<Reply>),
    Fetch(Arc<Semaphore>),
    Wait(Arc<Semaphore>),
    Ask,
}

enum Fetched {
    Reply(Answered<Box<Reply>>),
    /// As when other calls have taken units that it counted on.
    TooLittle,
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
        let fetch = |wanted| self.fetch(&name, &call, wanted, deadline, &is_wanted);
        for look in 0..MOST_LOOKS {
            let fetched = match self.supply(&name, &call) {
                Supply::Served(reply) => Fetched::Reply(Ok(reply)),
                Supply::Fetch(under_way) => {
                    let _ends = scopeguard::guard(under_way, |under_way| {
                        if let Some(kept) = self.stockroom.lock().stock(&name) {
                            kept.fetching = None;
                        }
                        under_way.close();
                    });
                    fetch(plan.conduct.prefetch).await
                }
                Supply::Wait(under_way) if look == 0 => {
                    self.executor.before(deadline, under_way.acquire()).await;
                    continue;
                }
                Supply::Wait(_) => fetch(0).await,
                Supply::Ask => break,
            };
            match fetched {
                // A fetch has an id of its own, so the call has nothing to take back.
                Fetched::Reply(reply) => {
                    return Sent {
                        reply: reply.map(|reply| *reply),
                        is_in_doubt: false,
                        at: self.executor.now(),
                    };
                }
                Fetched::TooLittle => {}
                Fetched::Ask => break,
            }
        }
        self.send(Step::Admit(call), deadline, is_wanted).await
    }

    fn supply(&self, name: &StockRef, call: &AdmitStep) -> Supply {
        let (now, mut room) = (self.executor.now(), self.stockroom.lock());
        let Some(kept) = room.add_stock(name, now) else {
            return Supply::Ask;
        };
        if kept.stock.serve(&call.rules, call.assumed(), now) {
            let reply = reply_to(call, &kept.stock, now).map(Box::new);
            return reply.map_or(Supply::Ask, Supply::Served);
        } else if let Some(fetching) = &kept.fetching {
            return Supply::Wait(fetching.clone());
        }
        Supply::Fetch(kept.fetching.insert(Arc::new(Semaphore::new(0))).clone())
    }

    fn prepare_fetch(&self, call: &AdmitStep, wanted: i64) -> Option<Fetch> {
        let (store_time, mut room) = (self.store_time(), self.stockroom.lock());
        Fetch::new(call, wanted, store_time, |key, period| {
            room.add_shelf((self.namespace.clone(), key.clone(), period), store_time)
        })
    }

    /// If a fetch is too large it tries what the refusal showed to be left, and then what the call
    /// lacks.
    async fn fetch(
        &self,
        name: &StockRef<'_>,
        call: &AdmitStep,
        prefetch: i64,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
    ) -> Fetched {
        let mut refused = Vec::new();
        for wanted in [prefetch, prefetch, 0] {
            let changes = self.stockroom.lock().changes;
            let Some(fetch) = self.prepare_fetch(call, wanted) else {
                return Fetched::Ask;
            };
            if fetch.costs == refused {
                continue;
            }
            let step = fetch.step(call, self.new_id());
            let sent = self.send(step, deadline, &is_wanted).await;
            let is_verdict =
                |it: &Reply| matches!(it.answer, Answer::Granted(_) | Answer::Denied(_));
            let reply = match sent.reply {
                Ok(reply) if is_verdict(&reply) => reply,
                other => return Fetched::Reply(other.map(Box::new)),
            };
            let (now, mut room) = (self.executor.now(), self.stockroom.lock());
            let Some(kept) = room.add_stock(name, now) else {
                return Fetched::Ask;
            };
            kept.changes = changes;
            if !kept.stock.receive(call, &fetch, &reply, sent.at..now) {
                refused.clone_from(&fetch.costs);
            } else if kept.stock.hand_out(&call.rules) {
                let reply = reply_to(call, &kept.stock, now);
                return reply.map_or(Fetched::Ask, |reply| Fetched::Reply(Ok(reply.into())));
            } else {
                break;
            }
        }
        Fetched::TooLittle
    }
}
