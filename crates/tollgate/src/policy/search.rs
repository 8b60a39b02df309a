//! Choosing the policy, store and namespace as the command does.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::{Policy, default_file};
use crate::base::parse::{self, variable};
use crate::base::{InvalidInput, debug_fields, invalid};

// No default depends on the working folder or on XDG variables, since cron sets neither as a
// shell does, and the two must meet in one store.
const USER_STORE: &str = "sqlite:~/.local/state/tollgate/state.db";

impl Policy {
    /// Whether its store is the one that is taken when nothing names another.
    #[doc(hidden)]
    pub fn has_default_store(&self) -> bool {
        self.store() == Some(USER_STORE)
    }
}

/// Finds the policy and store that the command would use, so that a program can share its locks.
///
/// Each field beats its environment variable, which beats the policy file.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PolicySearch {
    /// Or `TOLLGATE_CONFIG`, `~/.config/tollgate/config.toml`, `/etc/tollgate/config.toml`, or none.
    pub file: Option<PathBuf>,
    /// Or `TOLLGATE_STORE`. The default is `sqlite:~/.local/state/tollgate/state.db`.
    pub store: Option<String>,
    /// Or `TOLLGATE_NAMESPACE`.
    pub namespace: Option<String>,
    /// Or `TOLLGATE_STORE_TIMEOUT`.
    pub store_timeout: Option<Duration>,
}

impl PolicySearch {
    /// The policy, with the fields and the environment applied. It always has a store.
    pub fn find(mut self) -> Result<Policy, InvalidInput> {
        let named_file = variable("TOLLGATE_CONFIG")?.map(PathBuf::from);
        self.store = self.store.or(variable("TOLLGATE_STORE")?);
        self.namespace = self.namespace.or(variable("TOLLGATE_NAMESPACE")?);
        self.file = match self.file.or(named_file) {
            Some(file) => Some(file),
            None => default_file::find(self.store.is_some(), self.namespace.is_some())?,
        };
        if self.store_timeout.is_none() {
            self.store_timeout = duration_variable("TOLLGATE_STORE_TIMEOUT")?;
        }

        let mut policy = self.load()?;
        if policy.store().is_none() {
            if env::home_dir().is_none() {
                return Err(invalid!(
                    "there is no home folder, so give --store or set TOLLGATE_STORE"
                ));
            }
            warn_if_empty("TOLLGATE_STORE", "store");
            warn_if_empty("TOLLGATE_CONFIG", "store");
            policy = policy.with_store(USER_STORE);
        }
        if policy.namespace().is_none() {
            warn_if_empty("TOLLGATE_NAMESPACE", "namespace");
        }
        Ok(policy)
    }

    /// As [`PolicySearch::find`] from the fields alone: no environment, default file or default store.
    #[doc(hidden)]
    pub fn load(self) -> Result<Policy, InvalidInput> {
        let mut policy = self.file.map(Policy::load).transpose()?.unwrap_or_default();
        policy.store = self.store.or(policy.store);
        policy.namespace = self.namespace.or(policy.namespace);
        policy.store_timeout = self.store_timeout.or(policy.store_timeout);
        Ok(policy)
    }
}

// The store's URL may hold a password.
debug_fields! { PolicySearch, |it| file = it.file, namespace = it.namespace }

/// It may have been copied from another variable that is missing here, as in a crontab.
fn warn_if_empty(name: &str, setting: &str) {
    if env::var_os(name).is_some_and(|value| value.is_empty()) {
        tracing::warn!("{name} is empty, so the default {setting} is used");
    }
}

fn duration_variable(name: &str) -> Result<Option<Duration>, InvalidInput> {
    let duration = variable(name)?.map(|text| parse::duration(&text));
    duration
        .transpose()
        .map_err(|error| invalid!("{name}: {error}"))
}
