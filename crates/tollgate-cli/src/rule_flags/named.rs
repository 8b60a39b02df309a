//! The rate limits and semaphores that a call takes from the policy by name.

use tollgate::{NamedSemaphore, Policy, Rule, Semaphore};

use super::values::Keyed;
use crate::report::Failure;
use crate::settings;

/// Checks each name, and writes each named semaphore out in full. A use by name has no ttl, which
/// `--ttl` must be able to set and the supervisor must know.
pub(super) fn look_up(rules: &mut [Keyed], policy: &Policy) -> Result<(), Failure> {
    for (name, rule) in rules {
        match rule {
            Rule::NamedRateLimit(_) => {
                settings::rate_limit(policy, name)?;
            }
            Rule::NamedSemaphore(named) => *rule = in_full(named, policy)?.into(),
            _ => {}
        }
    }
    Ok(())
}

fn in_full(named: &NamedSemaphore, policy: &Policy) -> Result<Semaphore, Failure> {
    let semaphore = settings::semaphore(policy, named.name()).map_err(|failure| {
        let cause = failure.message();
        Failure::usage(format!("{cause} (any other needs a limit, as in KEY=5)"))
    })?;
    Ok(named.applied_to(semaphore))
}
