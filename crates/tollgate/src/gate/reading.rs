//! Reading the store for an operator: listing the names of records, and inspecting them.

use super::Gate;
use crate::base::{InvalidInput, MAX_KEY_BYTES, Micros, invalid, limits};
use crate::engine::Answered;
use crate::protocol::{Answer, Listing, Name, Reply, Step, View};
use crate::rules::PAGE;
use crate::store::{Names, Scan};
use crate::verdict::Error;
use crate::verdict::status::{KeyStatus, Observed, split_bucket};

pub(super) const LARGEST_PAGE: usize = 1_000;

/// Makes what is shown of a record, from its view at the store's time.
type Show<T> = fn(&Name, View, Micros) -> T;

pub(super) fn check_prefix(prefix: &str) -> Result<(), InvalidInput> {
    match prefix {
        "" => Ok(()),
        _ => limits::check_key("a key's prefix", prefix),
    }
}

impl Gate {
    /// One for each name, which is `None` if the store has no such record.
    pub(super) async fn inspect_each<T>(
        &self,
        names: &[Name],
        rows: usize,
        show: Show<T>,
    ) -> Answered<Vec<Option<T>>> {
        // A batch is sent before any of it is awaited, and each batch has the timeout to itself.
        let mut keys = Vec::with_capacity(names.len());
        for batch in names.chunks(self.scope.store.spare_turns(false)) {
            let inspections = batch
                .iter()
                .map(|name| self.inspect(name.clone(), rows, show));
            for inspection in Vec::from_iter(inspections) {
                keys.push(inspection.await?);
            }
        }
        Ok(keys)
    }

    pub(super) async fn inspect_all(&self, names: &[Name]) -> Answered<Vec<KeyStatus>> {
        let keys = self.inspect_each(names, PAGE, KeyStatus::new).await?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// Each name is one of a rule's two records. The rule is listed with its state if it has any,
    /// and otherwise with its refusals, so that it is on one page only.
    pub(super) async fn inspect_observed(&self, names: &[Name]) -> Answered<Vec<Observed>> {
        let mut records = Vec::new();
        for name in names {
            let kinds = name.kind.observed_pair().into_iter().flatten();
            records.extend(kinds.map(|kind| kind.of(name.key.clone())));
        }
        let found = self.inspect_each(&records, PAGE, KeyStatus::new).await?;
        let mut found = found.into_iter();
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
    pub(super) fn inspect<T>(
        &self,
        name: Name,
        rows: usize,
        show: Show<T>,
    ) -> impl Future<Output = Answered<Option<T>>> {
        let reply = self.ask(Step::Inspect {
            name: name.clone(),
            rows,
        });
        async move {
            let Reply { answer, now, .. } = reply.await?;
            match answer {
                Answer::Inspected(view) => Ok(view.map(|view| show(&name, *view, now))),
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
        check_prefix(prefix)?;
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

    /// The claims and markers of a period's key.
    pub(super) async fn buckets_of(&self, key: &str) -> Answered<Vec<Name>> {
        let mut names = self.scan_all(Listing::Keys, &format!("{key}:")).await?;
        names.retain(|name| split_bucket(name).0 == key);
        Ok(names)
    }
}
