//! The system calls that have no safe wrapper, and those that differ between systems.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{ForkResult, Pid};

/// Returns the child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: only `Supervisor::prepare` and the warden fork, each while it has one thread.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

/// Runs a forked child's whole life, so that it never returns into its parent's code.
// Kept out of its large caller, so that a helper maps less code.
#[inline(never)]
pub fn exit_with(main: impl FnOnce() -> io::Result<()>) -> ! {
    let succeeded = matches!(catch_unwind(AssertUnwindSafe(main)), Ok(Ok(())));
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(c_int::from(!succeeded)) }
}

/// Sets or removes one of the launcher's own variables. `Command::env` would copy them all.
pub fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: only the launcher calls this, and it has one thread.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// The wrapper's threads take turns, so a heap for each would only take time to set up.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a number, and the process has one thread so far.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// What a look for ended children found.
pub enum Reaped {
    /// This child, with its raw status. nix's decoded one cannot hold a real-time signal.
    Child(Pid, i32),
    AllRunning,
    NoChildren,
}

/// Collects one ended child, without waiting.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) } {
        0 => Reaped::AllRunning,
        -1 => Reaped::NoChildren,
        pid => Reaped::Child(Pid::from_raw(pid), status),
    }
}

/// Says whether `process` is a child of this one, without waiting for it or collecting it.
pub fn is_child(process: Pid) -> bool {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    let id = process.as_raw() as libc::id_t;
    // SAFETY: `info` is valid for the write.
    unsafe { libc::waitid(libc::P_PID, id, info.as_mut_ptr(), options) == 0 }
}

/// Waits for one child to end.
pub fn wait_for(child: Pid) {
    while nix::sys::wait::waitpid(child, None) == Err(Errno::EINTR) {}
}

/// A clock that all processes share, and that counts a suspend.
pub fn now() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = ClockId::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::CLOCK_MONOTONIC;
    clock_gettime(clock)
        .expect("the monotonic clock is always readable")
        .into()
}

/// Makes orphaned descendants children of this process, so that none can slip out of its tree.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

/// Has the kernel kill this process when its parent dies.
pub fn die_with_parent() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL);
}

/// Renames a helper, so that `pkill tollgate` finds only the wrapper.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn set_name(name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(name);
}
