//! Forking, and talking to the child.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, alarm};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::PATIENCE;

/// One end of a connection between two processes.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn send(&mut self, message: impl Serialize) {
        let line = serde_json::to_string(&message).unwrap();
        writeln!(self.0.get_mut(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn receive<T: DeserializeOwned>(&mut self) -> T {
        let mut line = String::new();
        let length = self.0.read_line(&mut line).unwrap();
        assert_ne!(length, 0, "the other process has failed or hung");
        serde_json::from_str(&line).unwrap()
    }

    /// Waits until the other process has sent `message`.
    #[track_caller]
    pub fn expect(&mut self, message: &str) {
        assert_eq!(self.receive::<String>(), message);
    }
}

#[must_use = "a child's failure shows only when it is joined"]
pub struct Forked {
    pid: Pid,
    pub channel: Channel,
}

impl Forked {
    /// Waits for the child's end, and fails if it panicked or hung. Its own children may still
    /// have the other end of the channel.
    #[track_caller]
    pub fn join(self) -> Channel {
        match waitpid(self.pid, None).unwrap() {
            WaitStatus::Exited(_, 0) => self.channel,
            WaitStatus::Signaled(_, Signal::SIGALRM, _) => panic!("the child hung"),
            status => panic!("the child failed: {status:?}"),
        }
    }
}

/// Runs `work` in a child process, which then exits.
///
/// The parent drops whatever `work` owns. To end a permit in the child alone, lend it an `Option`.
#[expect(unsafe_code, reason = "fork has no safe form")]
pub fn fork(work: impl FnOnce(&mut Channel)) -> Forked {
    let (parents_end, childs_end) = UnixStream::pair().unwrap();
    // SAFETY: the only other threads are a gate's and its callers', and that a child can go on
    // without them is what these tests check. The C library keeps its allocator usable.
    match unsafe { nix::unistd::fork() }.unwrap() {
        ForkResult::Parent { child } => Forked {
            pid: child,
            channel: Channel(BufReader::new(parents_end)),
        },
        ForkResult::Child => {
            end_if_hung(PATIENCE);
            drop(parents_end);
            let mut channel = Channel(BufReader::new(childs_end));
            let result = panic::catch_unwind(AssertUnwindSafe(|| work(&mut channel)));
            // SAFETY: `_exit` has no preconditions. It keeps the child out of the test harness.
            unsafe { nix::libc::_exit(result.is_err().into()) }
        }
    }
}

/// Runs `work` in a child process, and waits until it has passed.
#[track_caller]
pub fn in_a_child(work: impl FnOnce()) {
    fork(|_| work()).join();
}

/// Has the kernel kill this process after `limit`, which needs no thread.
pub fn end_if_hung(limit: Duration) {
    alarm::set(limit.as_secs().try_into().unwrap());
}
