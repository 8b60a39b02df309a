//! A temporary folder that is removed however the test process ends.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

/// Its input ends when the test process does. The pause lets the server stop writing first.
const JANITOR: &str = r#"read -r _; sleep 2; rm -rf "$1""#;

const NOBODY: u32 = 65_534;

#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    /// Who runs the programs in this folder, when not the test's own user.
    user: Option<u32>,
    janitor: Child,
}

impl Scratch {
    pub(crate) fn new(name: &str) -> Self {
        let unique = RandomState::new().hash_one(name);
        let path = env::temp_dir().join(format!("tollgate-{name}-{unique:x}"));
        let janitor = Command::new("sh")
            .args(["-c", JANITOR, "janitor"])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("start sh");
        fs::DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .expect("create a temporary folder");
        Self {
            path,
            user: None,
            janitor,
        }
    }

    /// A folder for programs that refuse to run as root.
    pub(crate) fn unprivileged(name: &str) -> Self {
        let mut scratch = Self::new(name);
        let owner = scratch.path.metadata().expect("read the folder").uid();
        if owner == 0 {
            chown(&scratch.path, Some(NOBODY), Some(NOBODY)).expect("give the folder to nobody");
            scratch.user = Some(NOBODY);
        }
        scratch
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.path.join(name);
        fs::write(&path, text).expect("write to the temporary folder");
        chown(&path, self.user, self.user).expect("give the file to the folder's user");
    }

    /// A command that runs in this folder, as its user, and speaks English.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.path).env("LC_ALL", "C");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If the removal fails, the janitor tries again.
        if fs::remove_dir_all(&self.path).is_ok() {
            let _ = self.janitor.kill();
        }
        let _ = self.janitor.wait();
    }
}
