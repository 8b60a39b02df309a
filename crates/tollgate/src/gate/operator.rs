//! What an operator does: look, release and reset.

use tokio::sync::oneshot;

use super::Gate;
use super::link::unexpected;
use crate::limits::{self, MAX_KEY_BYTES};
use crate::protocol::{Answer, Kind, Name, Step};
use crate::status::{KeyStatus, Status, split_bucket};
use crate::store::{Names, Scan};
use crate::{Error, InvalidInput, RuleKind, StoreError};

const LARGEST_PAGE: usize = 1_000;

impl Gate {
    /// The state of every key that begins with `prefix`, sorted by key.
    ///
    /// Each key is read in a step of its own, so it is no snapshot. Cancelling costs nothing.
    pub async fn status(&self, prefix: &str) -> Result<Status, Error> {
        let mut status = self.status_page(prefix, None, LARGEST_PAGE).await?;
        while let Some(cursor) = status.next.take() {
            let mut page = self
                .status_page(prefix, Some(&cursor), LARGEST_PAGE)
                .await?;
            status.keys.append(&mut page.keys);
            status.next = page.next;
        }
        status.sort();
        Ok(status)
    }

    /// One page of [`Gate::status`], of about `limit` keys and at most about 1,000.
    ///
    /// `cursor` is an earlier page's [`next`](Status::next). A page may be short or empty without
    /// being the last. Cancelling costs nothing.
    pub async fn status_page(
        &self,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Status, Error> {
        if !prefix.is_empty() {
            limits::check_key("a key's prefix", prefix)?;
        }
        if cursor.is_some_and(|cursor| cursor.len() > 2 * MAX_KEY_BYTES || cursor.contains('\0')) {
            return Err(InvalidInput::new("the cursor is not one that status gave").into());
        }
        let Names { names, next } = self.scan(prefix, cursor, limit).await?;

        // All are sent before any is awaited, so that the store can batch them.
        let mut replies = Vec::with_capacity(names.len());
        for name in &names {
            let (gate, step) = (self.clone(), Step::Inspect { name: name.clone() });
            let (send, receive) = oneshot::channel();
            self.core.executor.start(async move {
                let mut exchange = gate.core.exchange(&gate.namespace, step);
                drop(send.send(exchange.send().await));
            });
            replies.push(receive);
        }
        let mut keys = Vec::with_capacity(names.len());
        for (name, reply) in names.iter().zip(replies) {
            let reply = reply.await.expect("the gate's task panicked")?;
            match reply.answer {
                Answer::Inspected(Some(view)) => keys.push(KeyStatus::new(name, *view, reply.now)),
                Answer::Inspected(None) => {}
                answer => return Err(unexpected(&answer).into()),
            }
        }
        keys.retain(|key| key.key.starts_with(prefix));
        let mut status = Status {
            store: self.core.store.describe(),
            namespace: self.namespace.to_string(),
            keys,
            next,
        };
        status.sort();
        Ok(status)
    }

    async fn scan(
        &self,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Names, StoreError> {
        let scan = Scan {
            namespace: self.namespace.clone(),
            prefix: prefix.into(),
            cursor: cursor.map(str::to_owned),
            limit: limit.clamp(1, LARGEST_PAGE),
        };
        let core = self.core.clone();
        let task = async move {
            let send = || core.store.scan(scan.clone());
            core.persist(core.step_deadline(), &mut false, send).await
        };
        self.core.executor.run(task).await
    }

    /// Revokes the leases on the lock and the semaphore of `key`, and gives their number.
    ///
    /// Each holder is told at its next renewal, and its lease is free once it stops or expires.
    /// If cancelled, the lock's may be revoked without the semaphore's.
    pub async fn release(&self, key: &str) -> Result<u64, Error> {
        self.revoke(key, false).await
    }

    /// As [`Gate::release`], but the leases are free at once, while their holders may still be
    /// running. Only a fencing check protects against those.
    ///
    /// If cancelled, the lock's may be freed without the semaphore's.
    pub async fn force_release(&self, key: &str) -> Result<u64, Error> {
        self.revoke(key, true).await
    }

    async fn revoke(&self, key: &str, force: bool) -> Result<u64, Error> {
        limits::check_key("a key", key)?;
        let mut total = 0;
        for kind in [Kind::Lock, Kind::Semaphore] {
            let step = Step::Release {
                receipt: self.core.new_id(),
                name: kind.of(key),
                force,
            };
            match self.ask(step).await?.answer {
                Answer::Released(count) => total += count as u64,
                answer => return Err(unexpected(&answer).into()),
            }
        }
        Ok(total)
    }

    /// Forgets one rule's state for `key`, and says whether there was any. Waiters stay in line.
    ///
    /// Holders lose their leases, usage returns to zero, every bucket of a period is open again,
    /// and tickets still in line become `ticket_expired`. If cancelled, only some of a period's
    /// buckets may have been reset.
    pub async fn reset(&self, rule: RuleKind, key: &str) -> Result<bool, Error> {
        limits::check_key("a key", key)?;
        let names = match rule {
            RuleKind::Lock => vec![Kind::Lock.of(key)],
            RuleKind::Semaphore => vec![Kind::Semaphore.of(key)],
            RuleKind::RateLimit => vec![Kind::Rate.of(key)],
            RuleKind::OrderedLock => vec![Kind::Ordered.of(key)],
            RuleKind::Period => self.buckets_of(key).await?,
            RuleKind::Pause => {
                let message = "a paused run cannot be reset; cancel it instead";
                return Err(InvalidInput::new(message).into());
            }
        };
        let mut found = false;
        for name in names {
            let receipt = self.core.new_id();
            found |= self.ask(Step::Reset { receipt, name }).await?.answer == Answer::Found(true);
        }
        Ok(found)
    }

    async fn buckets_of(&self, key: &str) -> Result<Vec<Name>, StoreError> {
        let prefix = format!("{key}:");
        let is_bucket = |name: &Name| split_bucket(name).0 == key;
        let mut buckets = Vec::new();
        let mut cursor = None;
        loop {
            let page = self.scan(&prefix, cursor.as_deref(), LARGEST_PAGE).await?;
            buckets.extend(page.names.into_iter().filter(is_bucket));
            cursor = page.next;
            if cursor.is_none() {
                return Ok(buckets);
            }
        }
    }
}
