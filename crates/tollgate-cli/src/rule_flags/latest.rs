//! The flags of a latest, which `run`, `check` and `ticket` share.

use std::time::Duration;

use tollgate::{Latest, Rule, parse};

use super::adjust::set;
use super::values::{self, Keyed};
use crate::report::Failure;

#[derive(clap::Args)]
pub struct LatestFlags {
    /// Run only the newest request for KEY, and skip earlier ones that have not started
    #[arg(long, value_name = "KEY", value_parser = values::key)]
    latest: Option<String>,

    /// Start only after this long with no newer request [default: 0]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true)]
    debounce: Option<Duration>,

    /// Start this long after the first unserved request, although newer ones keep coming
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    #[arg(allow_negative_numbers = true)]
    max_delay: Option<Duration>,

    /// Stop an older request that is running
    #[arg(long)]
    stop_older: bool,
}

impl LatestFlags {
    pub fn rule(&self) -> Option<Keyed> {
        Some((self.latest.clone()?, Latest::new().into()))
    }

    /// The first of the flags that change a latest, if any is given.
    pub fn first_setting(&self) -> Option<&'static str> {
        let settings = [
            (self.debounce.is_some(), "--debounce"),
            (self.max_delay.is_some(), "--max-delay"),
            (self.stop_older, "--stop-older"),
        ];
        let mut given = settings.into_iter().filter(|(is_given, _)| *is_given);
        given.next().map(|(_, flag)| flag)
    }

    pub fn adjust<'a>(&self, rules: impl IntoIterator<Item = &'a mut Rule>) -> Result<(), Failure> {
        for rule in rules {
            if let Rule::Latest(latest) = rule {
                *latest = set(latest.clone(), self.debounce, Latest::debounce);
                *latest = set(latest.clone(), self.max_delay, Latest::max_delay);
                *latest = set(
                    latest.clone(),
                    self.stop_older.then_some(true),
                    Latest::stop_older,
                );
                return Ok(());
            }
        }
        match self.first_setting() {
            Some(flag) => Err(Failure::usage(format!(
                "{flag} needs a --latest to apply to"
            ))),
            None => Ok(()),
        }
    }
}
