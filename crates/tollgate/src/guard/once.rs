//! Work that is not repeated after a success.

use std::time::Duration;

use serde::Deserialize;

use super::reading;
use super::rule::{DEFAULT_TTL, check_lease, settings};
use crate::base::{InvalidInput, Text, limits};
use crate::protocol::{KeyedRule, OnceRule, StoredResult};

/// After a success, skips its key for as long as that is retained, whatever the calendar says.
///
/// It is not exactly-once: work that crashes before its success is recorded runs again.
///
/// ```
/// use std::time::Duration;
/// use tollgate::{Guard, Once, Outcome, blocking::Gate};
///
/// let gate = Gate::memory();
/// let once = Once::new(Duration::from_secs(30 * 86_400));
/// let webhook = Guard::builder("webhook")
///     .with_once(once, |id: &str| format!("event:{id}"))
///     .build()?;
///
/// gate.call(&webhook, "evt_1").run(|run| Ok::<_, String>(run.set_result("booked")))?;
///
/// let again = gate.call(&webhook, "evt_1").run(|_| Err::<(), _>("it does not run"))?;
/// let Outcome::Skipped(why) = again else { panic!() };
/// assert_eq!(why.result(), Some(&b"booked"[..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Once {
    #[serde(deserialize_with = "reading::duration")]
    retain: Duration,
    #[serde(
        default = "reading::default_ttl",
        deserialize_with = "reading::duration"
    )]
    lease_ttl: Duration,
    #[serde(default, deserialize_with = "reading::wait")]
    wait: Duration,
}

impl Once {
    /// One that remembers a success for `retain` from then, with no waiting.
    pub fn new(retain: Duration) -> Once {
        Once {
            retain,
            lease_ttl: DEFAULT_TTL,
            wait: Duration::ZERO,
        }
    }

    settings! {
        /// For how long a success is remembered.
        retain / get_retain: Duration;
        /// For how long a run's claim on its key outlives it if it dies. The default is 60 s.
        lease_ttl / get_lease_ttl: Duration;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
    }

    pub(super) fn check(&self) -> Result<KeyedRule, InvalidInput> {
        Ok(KeyedRule::Once(OnceRule {
            key: Text::default(),
            retain: limits::check_length("a once's retain", self.retain)?,
            lease: check_lease(self.lease_ttl, true)?,
            fingerprint: Text::default(),
            result: StoredResult::Absent,
        }))
    }
}
