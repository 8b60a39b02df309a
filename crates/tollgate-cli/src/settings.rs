//! Which policy, store and namespace to use.

use std::path::PathBuf;
use std::time::Duration;

use tollgate::{Guard, Inputs, Policy, PolicySearch, RateLimit, Semaphore, parse};

use crate::report::Failure;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Store")]
pub struct Settings {
    /// sqlite:PATH, redis://HOST or postgres://USER@HOST/DATABASE [env: TOLLGATE_STORE] [default:
    /// sqlite:~/.local/state/tollgate/state.db]
    #[arg(long, global = true, value_name = "URL")]
    store: Option<String>,

    /// Keeps these keys apart from others in the store [env: TOLLGATE_NAMESPACE] [default: tollgate]
    #[arg(long, global = true, value_name = "NAME")]
    namespace: Option<String>,

    /// The policy file [env: TOLLGATE_CONFIG] [default: ~/.config/tollgate/config.toml, else
    /// /etc/tollgate/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How long the store may take to answer [env: TOLLGATE_STORE_TIMEOUT] [default: 2s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true)]
    store_timeout: Option<Duration>,
}

impl Settings {
    /// For a command that shares its store with other processes.
    pub fn load(self) -> Result<Policy, Failure> {
        let policy = self.load_for_service()?;
        let scheme = policy.store().and_then(|url| url.split(':').next());
        if scheme.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("memory")) {
            return Err(Failure::usage(
                "the store memory: ends with its process, so it would guard nothing; \
                 only serve can use it",
            ));
        }
        Ok(policy)
    }

    pub fn load_for_service(self) -> Result<Policy, Failure> {
        let mut search = PolicySearch::default();
        search.file = self.config;
        search.store = self.store;
        search.namespace = self.namespace;
        search.store_timeout = self.store_timeout;
        Ok(search.find()?)
    }

    pub fn has_store_flag(&self) -> bool {
        self.store.is_some()
    }
}

pub fn guard<'a>(policy: &'a Policy, name: &str) -> Result<&'a Guard<Inputs>, Failure> {
    require_file(policy, "guard", name)?;
    Ok(policy.guard(name)?)
}

pub fn rate_limit<'a>(policy: &'a Policy, name: &str) -> Result<&'a RateLimit, Failure> {
    require_file(policy, "named rate limit", name)?;
    Ok(policy.rate_limit(name)?)
}

pub fn semaphore<'a>(policy: &'a Policy, name: &str) -> Result<&'a Semaphore, Failure> {
    require_file(policy, "named semaphore", name)?;
    Ok(policy.semaphore(name)?)
}

fn require_file(policy: &Policy, what: &str, name: &str) -> Result<(), Failure> {
    if policy.file().is_some() {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "there is no policy file to define the {what} {name:?}; \
         give --config, or write ~/.config/tollgate/config.toml"
    )))
}
