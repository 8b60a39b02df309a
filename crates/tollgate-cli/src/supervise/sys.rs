//! The system calls that have no safe wrapper, and those that differ between systems.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{ForkResult, Pid};

/// Set in a caught signal's byte when no process sent it.
pub const FROM_TERMINAL: u8 = 0x80;

static SIGNAL_SOCKET: AtomicI32 = AtomicI32::new(-1);

/// Returns the child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: only `Supervisor::prepare` and the warden fork, each while it has one thread.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

/// Runs a forked child's whole life, so that it never returns into its parent's code.
pub fn exit_with(main: impl FnOnce() -> io::Result<()>) -> ! {
    let succeeded = matches!(catch_unwind(AssertUnwindSafe(main)), Ok(Ok(())));
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(c_int::from(!succeeded)) }
}

extern "C" fn write_signal(number: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: with SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let from_terminal = unsafe { (*info).si_pid() } == 0;
    let byte = number as u8 | if from_terminal { FROM_TERMINAL } else { 0 };
    let socket = SIGNAL_SOCKET.load(Ordering::Relaxed);
    // SAFETY: `write` is async-signal-safe, `byte` outlives it, and the socket is never closed.
    unsafe { libc::write(socket, (&raw const byte).cast(), 1) };
    Errno::set_raw(errno);
}

/// Has each of `signals` write its number to `socket`. Returns those that were ignored until now.
pub fn catch(signals: &[Signal], socket: OwnedFd) -> io::Result<SigSet> {
    SIGNAL_SOCKET.store(socket.into_raw_fd(), Ordering::Relaxed);
    let action = SigAction::new(
        SigHandler::SigAction(write_signal),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    let mut ignored = SigSet::empty();
    for &signal in signals {
        // SAFETY: the handler does nothing but one async-signal-safe write.
        let previous = unsafe { signal::sigaction(signal, &action) }?;
        if matches!(previous.handler(), SigHandler::SigIgn) {
            ignored.add(signal);
        }
    }
    Ok(ignored)
}

/// Says whether the blocked `signal` was sent to this process, and clears it.
pub fn take_pending(signal: Signal) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: `pending` is an initialised signal set.
    let is_pending = unsafe {
        libc::sigpending(&raw mut pending);
        libc::sigismember(&raw const pending, signal as c_int) == 1
    };
    is_pending && SigSet::from(signal).wait().is_ok()
}

/// Ends this process as `signal` would by default.
pub fn die_of(signal: Signal) {
    // SAFETY: the default action runs none of our code.
    let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
    let _ = signal::raise(signal);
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
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
}

/// Renames a helper, so that `pkill tollgate` finds only the wrapper.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn set_name(name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(name);
}
