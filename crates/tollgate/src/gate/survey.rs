//! Reading a large namespace: first the names of its records, which are small, and then any of them.

use std::time::SystemTime;

use compact_str::format_compact;

use super::Gate;
use crate::base::{InvalidInput, RuleKind, invalid, limits, system_time};
use crate::protocol::{Kind, Listing, Name};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{KeyStatus, Observed, split_bucket};

/// The name of one record that `status` shows.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry(pub(super) Name);

impl Entry {
    /// How many holders, waiters and tickets [`Gate::status`] lists.
    pub const USUAL_ROWS: usize = PAGE;
    /// The most that can be listed. Redis's script cannot fetch many more at once.
    pub const MOST_ROWS: usize = 5_000;

    /// Every record that a key may have, but for those of a period.
    pub fn all_of(key: &str) -> Result<Vec<Entry>, InvalidInput> {
        limits::check_key("a key", key)?;
        let kinds = Listing::Keys.kinds();
        let kinds = kinds.filter(|kind| kind.rule() != Some(RuleKind::Period));
        Ok(sorted(kinds.map(|kind| kind.of(key)).collect()))
    }

    /// A run's claim on a bucket, and the marker of its success.
    pub fn of_bucket(key: &str, bucket: &str) -> Result<Vec<Entry>, InvalidInput> {
        limits::check_key("a key", key)?;
        limits::check_key("a bucket", bucket)?;
        // It would name a bucket of another key.
        if bucket.contains(':') {
            return Err(invalid!(
                "a bucket's name has no colon; give it as status shows it, such as 2026-05-15T02"
            ));
        }
        let entry = |kind: Kind| Entry(kind.of(format_compact!("{key}:{bucket}")));
        Ok(vec![entry(Kind::Claim), entry(Kind::Marker)])
    }

    pub fn key(&self) -> &str {
        split_bucket(&self.0).0
    }

    pub fn bucket(&self) -> Option<&str> {
        split_bucket(&self.0).1
    }

    pub fn rule(&self) -> RuleKind {
        self.0
            .kind
            .rule()
            .expect("only a rule's records are listed")
    }

    pub fn is_observed(&self) -> bool {
        self.0.kind.observed_pair().is_some()
    }

    pub fn may_have_holders(&self) -> bool {
        self.0.kind.has_line() && self.0.kind != Kind::Rate
    }

    fn order(&self) -> (&str, u8, Option<&str>, Kind) {
        let (key, bucket) = split_bucket(&self.0);
        (key, self.rule().order(), bucket, self.0.kind)
    }
}

/// In the order of [`Gate::status`], and each once.
fn sorted(names: Vec<Name>) -> Vec<Entry> {
    let mut entries = Vec::from_iter(names.into_iter().map(Entry));
    entries.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    entries.dedup();
    entries
}

fn names_of(entries: &[Entry]) -> Vec<Name> {
    entries.iter().map(|entry| entry.0.clone()).collect()
}

#[doc(hidden)]
impl Gate {
    /// The records of every key that begins with `prefix`, sorted. Some may have expired.
    pub async fn entries(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        self.list(Listing::Keys, prefix).await
    }

    /// Those of them that may hold work up, which a store finds without a step for each key.
    pub async fn entries_with_lines(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        self.list(Listing::Lines, prefix).await
    }

    /// Those of one period's buckets.
    pub async fn bucket_entries(&self, key: &str) -> Result<Vec<Entry>, Error> {
        limits::check_key("a key", key)?;
        Ok(sorted(self.buckets_of(key).await?))
    }

    async fn list(&self, listing: Listing, prefix: &str) -> Result<Vec<Entry>, Error> {
        if !prefix.is_empty() {
            limits::check_key("a key's prefix", prefix)?;
        }
        let mut entries = sorted(self.scan_all(listing, prefix).await?);
        entries.retain(|entry| entry.key().starts_with(prefix));
        Ok(entries)
    }

    /// The state of each enforced entry that exists, with up to that many `rows` in each list.
    pub async fn read_entries(
        &self,
        entries: &[Entry],
        rows: usize,
    ) -> Result<Vec<KeyStatus>, Error> {
        let mut names = names_of(entries);
        names.retain(|name| name.kind.observed_pair().is_none());
        let states = self.inspect_each(&names, rows.clamp(PAGE, Entry::MOST_ROWS));
        Ok(states.await?.into_iter().flatten().collect())
    }

    /// What each observed entry has counted.
    pub async fn read_observed(&self, entries: &[Entry]) -> Result<Vec<Observed>, Error> {
        let mut names = names_of(entries);
        names.retain(|name| name.kind.observed_pair().is_some());
        Ok(self.inspect_observed(&names).await?)
    }

    /// The store's URL, without any password.
    pub fn store_name(&self) -> String {
        self.scope.store.describe()
    }

    /// The store's time, going by its latest answer.
    pub fn store_time(&self) -> SystemTime {
        system_time(self.scope.here().store_time())
    }
}
