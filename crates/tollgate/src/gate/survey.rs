//! Reading a large namespace: first the names of its records, which are small, and then any of them.

use std::collections::HashMap;
use std::time::SystemTime;

use compact_str::format_compact;

use super::Gate;
use super::reading::check_prefix;
use crate::base::{InvalidInput, RuleKind, Text, invalid, limits, system_time};
use crate::protocol::{Kind, Listing, Name, Target};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{KeyStatus, Observed, Versioned, split_bucket};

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

    /// The record of an enforced rule other than a period.
    pub fn of_rule(rule: RuleKind, key: &str) -> Result<Entry, InvalidInput> {
        let mut entries = Entry::all_of(key)?.into_iter();
        let entry = entries.find(|entry| entry.rule() == rule && !entry.is_observed());
        entry.ok_or_else(|| invalid!("a {rule} has no record that its key alone names"))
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
        self.0.kind.has_leases()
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

/// A store goes by a record's name, in which a period's bucket may complete the `prefix`.
pub(super) fn sorted_within(prefix: &str, mut names: Vec<Name>) -> Vec<Entry> {
    names.retain(|name| split_bucket(name).0.starts_with(prefix));
    sorted(names)
}

pub(super) fn enforced_names(entries: &[Entry]) -> Vec<Name> {
    let enforced = entries.iter().filter(|entry| !entry.is_observed());
    enforced.map(|entry| entry.0.clone()).collect()
}

/// The id of the control that would change the key's limits.
fn override_id(key: &KeyStatus) -> Option<Text> {
    match key.rule {
        RuleKind::Semaphore => Some(Target::Semaphore.id(&key.key)),
        RuleKind::RateLimit => Some(Target::Rate.id(&key.key)),
        _ => None,
    }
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

    /// What [`Gate::status`] says of one key, without reading the others that begin with it.
    pub async fn read_key(&self, key: &str) -> Result<Vec<Versioned>, Error> {
        let mut entries = Entry::all_of(key)?;
        entries.extend(self.bucket_entries(key).await?);
        self.read_entries(&entries, Entry::USUAL_ROWS).await
    }

    async fn list(&self, listing: Listing, prefix: &str) -> Result<Vec<Entry>, Error> {
        check_prefix(prefix)?;
        Ok(sorted_within(prefix, self.scan_all(listing, prefix).await?))
    }

    /// The state of each enforced entry that exists, with up to that many `rows` in each list.
    ///
    /// Its limits are those of its latest call, under any override that is in force.
    pub async fn read_entries(
        &self,
        entries: &[Entry],
        rows: usize,
    ) -> Result<Vec<Versioned>, Error> {
        let (names, rows) = (enforced_names(entries), rows.clamp(PAGE, Entry::MOST_ROWS));
        let keys = self.inspect_each(&names, rows, Versioned::new).await?;
        let mut keys = Vec::from_iter(keys.into_iter().flatten());

        let ids = Vec::from_iter(keys.iter().filter_map(|key| override_id(key)));
        let mut overrides = HashMap::new();
        for (control, _) in self.controls_in_force(&ids).await? {
            overrides.insert(control.id.clone(), control);
        }
        for Versioned { status, .. } in &mut keys {
            if let Some(control) = override_id(status).and_then(|id| overrides.get(&id)) {
                status.apply_override(&control.terms);
            }
        }
        Ok(keys)
    }

    /// What each observed entry has counted.
    pub async fn read_observed(&self, entries: &[Entry]) -> Result<Vec<Observed>, Error> {
        let observed = entries.iter().filter(|entry| entry.is_observed());
        let names = Vec::from_iter(observed.map(|entry| entry.0.clone()));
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
