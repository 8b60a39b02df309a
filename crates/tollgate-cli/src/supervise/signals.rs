//! Catching and sending signals. They go by number, since nix has no names for real-time ones.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::RangeInclusive;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::{Pid, getpid};

/// Set in a caught signal's byte when no process sent it.
pub const FROM_TERMINAL: u8 = 0x80;

/// Job control's signals, which stop a process until it gets CONT.
pub const PAUSES: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// By default these do nothing to a running process.
const HARMLESS: [c_int; 4] = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];

/// From the kernel, these mean that this process has crashed.
const CRASHES: [c_int; 6] = [
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

static SOCKET: AtomicI32 = AtomicI32::new(-1);

/// The pause that has been caught and is yet to be obeyed, or 0.
static PAUSE_DUE: AtomicI32 = AtomicI32::new(0);

pub fn all() -> RangeInclusive<c_int> {
    #[cfg(target_os = "linux")]
    let last = libc::SIGRTMAX();
    #[cfg(not(target_os = "linux"))]
    let last = 31;
    1..=last
}

/// The pauses and CONT. They undo each other, so they must be handled in the order they came: on
/// one thread, and never one in the middle of another's handler.
fn job_control() -> SigSet {
    let signals = PAUSES.into_iter().chain([libc::SIGCONT]);
    signals.flat_map(Signal::try_from).collect()
}

/// Runs `action` so that any thread it starts leaves job control to this one.
pub fn keeping_job_control<T>(action: impl FnOnce() -> T) -> T {
    // A thread is born with its parent's mask.
    let _ = job_control().thread_block();
    let outcome = action();
    let _ = job_control().thread_unblock();
    outcome
}

pub fn kills_by_default(signal: c_int) -> bool {
    !HARMLESS.contains(&signal) && !PAUSES.contains(&signal)
}

/// Has each of `signals` write its number to `socket`, and a child's end write 0. Returns those
/// that were ignored until now.
pub fn catch(signals: impl IntoIterator<Item = c_int>, socket: OwnedFd) -> Vec<c_int> {
    SOCKET.store(socket.into_raw_fd(), SeqCst);
    let mut ignored = Vec::new();
    for signal in signals {
        // It fails for KILL, STOP and those that the C library keeps for itself.
        let previous = set_handler(signal, SigHandler::SigAction(on_signal));
        if previous.is_ok_and(|previous| previous == libc::SIG_IGN) {
            ignored.push(signal);
            // Ignoring these also changes how the terminal treats a background job.
            if PAUSES.contains(&signal) {
                ignore(signal);
            }
        }
    }
    ignored
}

pub fn ignore(signal: c_int) {
    let _ = set_handler(signal, SigHandler::SigIgn);
}

/// Returns the previous handler.
fn set_handler(signal: c_int, handler: SigHandler) -> io::Result<libc::sighandler_t> {
    let action = SigAction::new(handler, SaFlags::SA_RESTART, job_control());
    let action = libc::sigaction::from(action);
    let mut previous = action;
    // SAFETY: both pointers are valid, and `on_signal` makes only async-signal-safe calls.
    Errno::result(unsafe { libc::sigaction(signal, &raw const action, &raw mut previous) })?;
    Ok(previous.sa_sigaction)
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: with SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let (code, sender) = unsafe { ((*info).si_code, (*info).si_pid()) };
    let from_kernel = if cfg!(target_os = "linux") {
        code > 0
    } else {
        sender == 0 || signal == libc::SIGCHLD
    };
    match signal {
        // A pause from the terminal has reached the whole group. It cannot be put off, since a
        // write that caused it would be tried again at once.
        _ if from_kernel && (CRASHES.contains(&signal) || PAUSES.contains(&signal)) => {
            act_by_default(signal);
        }
        libc::SIGCHLD if from_kernel => write_byte(0),
        // These concern this process alone: its own limits, or a pipe that it found closed.
        libc::SIGXCPU if from_kernel => {}
        _ if !from_kernel && sender == getpid().as_raw() => {}
        _ => {
            if PAUSES.contains(&signal) {
                PAUSE_DUE.store(signal, SeqCst);
            } else if signal == libc::SIGCONT {
                PAUSE_DUE.store(0, SeqCst);
            }
            write_byte(signal as u8 | if from_kernel { FROM_TERMINAL } else { 0 });
        }
    }
    Errno::set_raw(errno);
}

fn write_byte(byte: u8) {
    // SAFETY: `write` is async-signal-safe, `byte` outlives it, and the socket is never closed.
    unsafe { libc::write(SOCKET.load(SeqCst), (&raw const byte).cast(), 1) };
}

/// Obeys a pause that has been passed on to the command, unless a CONT has come since.
pub fn pause_if_due(signal: c_int) {
    let is_due = PAUSE_DUE.compare_exchange(signal, 0, SeqCst, SeqCst);
    if is_due.is_ok() {
        act_by_default(signal);
    }
}

/// Kills or pauses this process, as the caught `signal` would have. PID 1 is immune to that.
pub fn act_by_default(signal: c_int) {
    let _ = set_handler(signal, SigHandler::SigDfl);
    // A signal is blocked within its own handler.
    let _ = set_of(signal).thread_unblock();
    // SAFETY: the default action runs none of our code.
    unsafe { libc::raise(signal) };
    let _ = set_handler(signal, SigHandler::SigAction(on_signal));
}

fn set_of(signal: c_int) -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: `set` is an initialised signal set, before and after.
    unsafe {
        libc::sigaddset(&raw mut set, signal);
        SigSet::from_sigset_t_unchecked(set)
    }
}

/// Says whether the blocked `signal` was sent to this process, and clears it.
pub fn take_pending(signal: c_int) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    let mut taken = 0;
    // SAFETY: both sets are initialised, and `taken` is valid for the write.
    unsafe {
        libc::sigpending(&raw mut pending);
        libc::sigismember(&raw const pending, signal) == 1
            && libc::sigwait(set_of(signal).as_ref(), &raw mut taken) == 0
    }
}

/// Sends `signal` to one process, which may have ended.
pub fn send(process: Pid, signal: c_int) {
    // SAFETY: `kill` has no preconditions.
    unsafe { libc::kill(process.as_raw(), signal) };
}
