//! Whether anything uses what an operator has named. If not, it is often a typing mistake.

use tollgate::{Error, Gate, Policy};

/// It may scan the store, so ask after setting a control. Ask before setting a cool-down, which
/// counts as a use itself.
pub async fn key(gate: &Gate, policy: &Policy, key: &str) -> Result<bool, Error> {
    Ok(policy.names_key(key) || gate.is_in_use(key).await?)
}

/// `None` if there is no policy file, since programs declare guards of their own.
pub fn guard(policy: &Policy, name: &str) -> Option<bool> {
    policy.file().map(|_| policy.guard(name).is_ok())
}

/// For the command. What the operator ordered has been done, so nothing here is an error.
pub fn warn_unless(is_in_use: Result<bool, Error>, key: &str) {
    match is_in_use {
        Ok(true) => {}
        Ok(false) => tracing::warn!("nothing is using the key {key:?}; check its spelling"),
        Err(error) => tracing::warn!("cannot tell whether anything uses the key {key:?}: {error}"),
    }
}
