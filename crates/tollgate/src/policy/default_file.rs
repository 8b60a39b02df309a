//! Looking for the policy file that is used when none is named.
//!
//! Passing over a policy would choose another store, so only "not found" means that there is none.

use std::path::{Path, PathBuf};
use std::{env, io};

use crate::base::InvalidInput;

const USER_POLICY: &str = ".config/tollgate/config.toml";
const SYSTEM_POLICY: &str = "/etc/tollgate/config.toml";

/// A place that cannot be looked at is only a warning if nothing there could choose the store or
/// the namespace.
///
/// So is a closed home, if the store comes from elsewhere: `sudo -u` and `docker run --user` often
/// leave HOME at another user's.
pub(super) fn find(has_store: bool, has_namespace: bool) -> Result<Option<PathBuf>, InvalidInput> {
    // Some system accounts have /dev/null for a home.
    let is_no_folder = |home: &PathBuf| home.metadata().is_ok_and(|found| !found.is_dir());
    let home = env::home_dir().filter(|home| !is_no_folder(home));
    let user_policy = home.as_ref().map(|home| home.join(USER_POLICY));
    let may_pass_over = |path: &Path| {
        let is_closed = |home: &PathBuf| home.join(".").try_exists().is_err();
        match path != Path::new(SYSTEM_POLICY) && home.as_ref().is_some_and(is_closed) {
            true => has_store || Path::new(SYSTEM_POLICY).exists(),
            false => has_store && has_namespace,
        }
    };

    for path in user_policy.into_iter().chain([SYSTEM_POLICY.into()]) {
        match is_there(&path) {
            Ok(true) => return Ok(Some(path)),
            Ok(false) => {}
            Err(error) => {
                let message = format!(
                    "cannot tell whether there is a policy at {}: {error}; \
                     give --config FILE, or --config /dev/null for none, or set TOLLGATE_CONFIG to either",
                    path.display()
                );
                if !may_pass_over(&path) {
                    return Err(InvalidInput::new(message));
                }
                tracing::warn!("{message}");
            }
        }
    }
    Ok(None)
}

/// A file that is itself a broken link counts as there, and fails when it is read.
fn is_there(path: &Path) -> io::Result<bool> {
    for place in path.ancestors() {
        match place.symlink_metadata() {
            Ok(_) if place == path => return Ok(true),
            Ok(_) if place.try_exists()? => return Ok(false),
            Ok(_) => {
                let cause = format!("{} is a broken link", place.display());
                return Err(io::Error::other(cause));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}
