//! What an operator does: look, release and reset.

use super::Gate;
use super::reading::LARGEST_PAGE;
use super::survey::{Entry, enforced_names, sorted_within};
use crate::base::{RuleKind, invalid, limits};
use crate::protocol::Listing;
use crate::store::Names;
use crate::verdict::Error;
use crate::verdict::status::Status;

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
        let (mut status, entries) = self.status_page_and_entries(prefix, cursor, limit).await?;
        status.keys = self.inspect_all(&enforced_names(&entries)).await?;
        Ok(status)
    }

    /// As [`Gate::status_page`], with the entries to read in place of its `keys`.
    #[doc(hidden)]
    pub async fn status_page_and_entries(
        &self,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Status, Vec<Entry>), Error> {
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
                return Ok((status, Vec::new()));
            }
        }

        let Names { names, next } = self.scan(Listing::Keys, prefix, among_keys, limit).await?;
        let entries = sorted_within(prefix, names);
        status.observed = self.read_observed(&entries).await?;
        status.next = next;
        status.sort();
        Ok((status, entries))
    }

    /// Revokes the leases on the lock and the semaphore of `key`, and gives their number.
    ///
    /// Each holder is told at its next renewal, and its lease is free once it stops or expires.
    /// If cancelled, the lock's may be revoked without the semaphore's.
    pub async fn release(&self, key: &str) -> Result<u64, Error> {
        self.release_exactly(None, key, None, false).await
    }

    /// As [`Gate::release`], but the leases are free at once, while their holders may still be
    /// running. Only a fencing check protects against those.
    ///
    /// If cancelled, the lock's may be freed without the semaphore's.
    pub async fn force_release(&self, key: &str) -> Result<u64, Error> {
        self.release_exactly(None, key, None, true).await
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
}
