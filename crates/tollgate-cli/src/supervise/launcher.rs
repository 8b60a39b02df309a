//! The process that becomes the command once the call is admitted.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::SigSet;

use super::sys;

/// In the wrapper: sends the changes to the environment, which is the word to start.
pub fn start(mut launcher: &UnixStream, env: &[(&str, Option<String>)]) -> io::Result<()> {
    launcher.write_all(&serde_json::to_vec(env)?)?;
    launcher.shutdown(Shutdown::Write)
}

/// In the wrapper, after the process has ended: why it never became the command, if so.
pub fn failure(mut launcher: &UnixStream) -> Option<io::Error> {
    let mut errno = [0; 4];
    launcher.read_exact(&mut errno).ok()?;
    Some(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))
}

pub fn main(mut wrapper: &UnixStream, words: &[OsString], mask: SigSet) -> io::Result<()> {
    // The last net, for when the wrapper and the warden are killed together.
    sys::die_with_parent();
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);

    // A wrapper that is refused or killed sends nothing, or half, and neither parses.
    let mut message = Vec::new();
    wrapper.read_to_end(&mut message)?;
    let env: Vec<(String, Option<String>)> = serde_json::from_slice(&message)?;
    for (name, value) in env {
        sys::set_variable(&name, value.as_deref());
    }

    mask.thread_set_mask()?;
    let error = command.exec();
    let errno = error.raw_os_error().unwrap_or(nix::libc::EINVAL);
    wrapper.write_all(&errno.to_ne_bytes())?;
    Err(error)
}
