//! The flags that bound connections and waits.

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};

use super::reply::Problem;
use super::room::STANDING_ROOM;
use crate::report::Failure;

/// For the store's connections, the policy file and the runtimes.
const OWN_FILES: u32 = 64;

#[derive(Clone, Copy, clap::Args)]
pub struct Limits {
    /// The longest that one request may wait in line
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    #[arg(value_parser = tollgate::parse::duration)]
    pub max_wait: Duration,

    /// The most connections at once. Half of them may wait in line
    #[arg(long, value_name = "N", default_value_t = 900)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    pub max_connections: u32,

    /// How long an idle connection stays open. Make it longer than a load balancer's own
    #[arg(long, value_name = "DURATION", default_value = "620s", value_parser = keep_alive)]
    pub keep_alive: Duration,
}

fn keep_alive(text: &str) -> Result<Duration, String> {
    let length = tollgate::parse::duration(text).map_err(|error| error.to_string())?;
    if length < Duration::from_secs(1) {
        return Err("it must be 1s or more, or requests would have no time to arrive".to_owned());
    }
    Ok(length)
}

impl Limits {
    pub fn check_wait(&self, field: &str, wait: Option<Duration>) -> Result<(), Problem> {
        if wait.is_none_or(|wait| wait <= self.max_wait) {
            return Ok(());
        }
        let most = self.max_wait.as_millis();
        let detail = format!("{field} may be {most} at most; to wait longer, ask again");
        Err(Problem::invalid(detail))
    }

    /// Or idle connections would take every descriptor before any had to give way.
    pub fn within_file_limit(mut self) -> Result<Limits, Failure> {
        let (files, _) = getrlimit(Resource::RLIMIT_NOFILE)
            .map_err(|error| Failure::io("cannot read the limit on open files", &error.into()))?;
        let files = u32::try_from(files).unwrap_or(u32::MAX);
        let spare = files.saturating_sub(OWN_FILES + STANDING_ROOM);
        // A very low limit cannot afford the whole reserve.
        let most = spare.max(files / 4).max(2);
        self.max_connections = self.max_connections.min(most);
        Ok(self)
    }
}
