//! What an operator does: look, release and reset.

use super::Gate;
use crate::base::{MAX_KEY_BYTES, RuleKind, invalid, limits};
use crate::engine::Answered;
use crate::protocol::{Answer, Listing, Name, Reply, Step};
use crate::rules::PAGE;
use crate::store::{Names, Scan};
use crate::verdict::Error;
use crate::verdict::status::{KeyStatus, Observed, Status, split_bucket};

pub(super) const LARGEST_PAGE: usize = 1_000;

/// It begins the cursor of a page of controls, and no store's own.
const AMONG_CONTROLS: &str = "c";

impl Gate {
    /// The state of every key that begins with `prefix`, sorted by key, and their controls.
    ///
    /// Each key is read in a step of its own, so it is no snapshot. Cancelling costs nothing.
    pub async fn status(&self, prefix: &str) -> Result<Status, Error> {
        let mut status = self.status_page(prefix, None, LARGEST_PAGE).await?;
        while let Some(cursor) = status.next.take() {
            let page = self.status_page(prefix, Some(&cursor), LARGEST_PAGE);
            let page = page.await?;
            status.controls.extend(page.controls);
            status.keys.extend(page.keys);
            status.observed.extend(page.observed);
            status.next = page.next;
        }
        status.sort();
        Ok(status)
    }

    /// One page of [`Gate::status`], of about `limit` keys and at most about 1,000.
    ///
    /// `cursor` is an earlier page's [`next`](Status::next). A page may be short or empty without
    /// being the last. Controls come first, as many to a page. Cancelling costs nothing.
    pub async fn status_page(
        &self,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Status, Error> {
        let mut status = Status {
            store: self.scope.store.describe(),
            namespace: self.scope.namespace.to_string(),
            controls: Vec::new(),
            keys: Vec::new(),
            observed: Vec::new(),
            next: None,
        };
        let among_controls = cursor.and_then(|cursor| cursor.strip_prefix(AMONG_CONTROLS));
        let among_keys = cursor.filter(|_| among_controls.is_none());
        if among_keys.is_none() {
            let (controls, next) = self.controls_page(prefix, among_controls, limit).await?;
            status.controls = controls;
            if let Some(next) = next {
                status.next = Some(format!("{AMONG_CONTROLS}{next}"));
                return Ok(status);
            }
        }

        let Names { mut names, next } = self.scan(Listing::Keys, prefix, among_keys, limit).await?;
        let observed = Vec::from_iter(names.extract_if(.., |it| it.kind.observed_pair().is_some()));
        status.keys = self.inspect_all(&names).await?;
        status.keys.retain(|key| key.key.starts_with(prefix));
        status.observed = self.inspect_observed(&observed).await?;
        status.next = next;
        status.sort();
        Ok(status)
    }

    /// One for each name, which is `None` if the store has no such record.
    pub(super) async fn inspect_each(
        &self,
        names: &[Name],
        rows: usize,
    ) -> Answered<Vec<Option<KeyStatus>>> {
        // A batch is sent before any of it is awaited, and each batch has the timeout to itself.
        let mut keys = Vec::with_capacity(names.len());
        for batch in names.chunks(self.scope.store.spare_turns(false)) {
            let inspections = batch.iter().map(|name| self.inspect(name.clone(), rows));
            for inspection in Vec::from_iter(inspections) {
                keys.push(inspection.await?);
            }
        }
        Ok(keys)
    }

    pub(super) async fn inspect_all(&self, names: &[Name]) -> Answered<Vec<KeyStatus>> {
        Ok(self
            .inspect_each(names, PAGE)
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Each name is one of a rule's two records. The rule is listed with its state if it has any,
    /// and otherwise with its refusals, so that it is on one page only.
    pub(super) async fn inspect_observed(&self, names: &[Name]) -> Answered<Vec<Observed>> {
        let mut records = Vec::new();
        for name in names {
            let kinds = name.kind.observed_pair().into_iter().flatten();
            records.extend(kinds.map(|kind| kind.of(name.key.clone())));
        }
        let mut found = self.inspect_each(&records, PAGE).await?.into_iter();
        let mut observed = Vec::new();
        for (name, pair) in names.iter().zip(records.chunks(2)) {
            let (state, refusals) = (found.next().flatten(), found.next().flatten());
            if state.is_some() == (*name == pair[0]) {
                observed.extend(Observed::new(state, refusals));
            }
        }
        Ok(observed)
    }

    /// It is sent at once. `None` if the store has no such record.
    pub(super) fn inspect(
        &self,
        name: Name,
        rows: usize,
    ) -> impl Future<Output = Answered<Option<KeyStatus>>> {
        let reply = self.ask(Step::Inspect {
            name: name.clone(),
            rows,
        });
        async move {
            let Reply { answer, now, .. } = reply.await?;
            match answer {
                Answer::Inspected(view) => Ok(view.map(|view| KeyStatus::new(&name, *view, now))),
                answer => Err(answer.unexpected()),
            }
        }
    }

    pub(super) async fn scan(
        &self,
        listing: Listing,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Names, Error> {
        if !prefix.is_empty() {
            limits::check_key("a key's prefix", prefix)?;
        }
        if cursor.is_some_and(|cursor| cursor.len() > 2 * MAX_KEY_BYTES || cursor.contains('\0')) {
            return Err(invalid!("the cursor is not one that status gave").into());
        }
        Ok(self.scan_page(listing, prefix, cursor, limit).await?)
    }

    async fn scan_page(
        &self,
        listing: Listing,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Answered<Names> {
        let scan = Scan {
            namespace: self.scope.namespace.clone(),
            listing,
            prefix: prefix.into(),
            cursor: cursor.map(str::to_owned),
            limit: limit.clamp(1, LARGEST_PAGE),
        };
        self.scope.here().scan(scan).await
    }

    pub(super) async fn scan_all(&self, listing: Listing, prefix: &str) -> Answered<Vec<Name>> {
        let (mut names, mut cursor) = (Vec::new(), None);
        loop {
            let page = self
                .scan_page(listing, prefix, cursor.as_deref(), LARGEST_PAGE)
                .await?;
            names.extend(page.names);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(names);
            }
        }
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
        let locks = self
            .release_exactly(RuleKind::Lock, key, None, force)
            .await?;
        let slots = self.release_exactly(RuleKind::Semaphore, key, None, force);
        Ok(locks + slots.await?)
    }

    /// Forgets one rule's state for `key`, and says whether there was any.
    ///
    /// Waiters stay in line, unless the line is all that the key has. It is then cleared, and those
    /// that are alive stand in it again within a second.
    ///
    /// Holders lose their leases, usage returns to zero, a once and every bucket of a period are open
    /// again, and tickets still in line become `ticket_expired`. What an observed rule has counted goes
    /// too, and controls stay. If cancelled, only some of a period's buckets may have been reset.
    pub async fn reset(&self, rule: RuleKind, key: &str) -> Result<bool, Error> {
        limits::check_key("a key", key)?;
        let names = match rule {
            RuleKind::Period => self.buckets_of(key).await?,
            RuleKind::Pause => Err(invalid!("a paused run cannot be reset; cancel it instead"))?,
            _ => {
                let kinds = Listing::Keys
                    .kinds()
                    .filter(|kind| kind.rule() == Some(rule));
                kinds.map(|kind| kind.of(key)).collect()
            }
        };
        let mut found = false;
        for name in names {
            found |= self.reset_record(name, None).await?;
        }
        Ok(found)
    }

    /// The claims and markers of a period's key.
    pub(super) async fn buckets_of(&self, key: &str) -> Answered<Vec<Name>> {
        let mut names = self.scan_all(Listing::Keys, &format!("{key}:")).await?;
        names.retain(|name| split_bucket(name).0 == key);
        Ok(names)
    }
}
