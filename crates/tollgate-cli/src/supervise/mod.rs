//! Runs a command so that it never outlives its lease.
//!
//! ```text
//! wrapper        holds the permit; in the caller's process group
//! └─ warden      in a session of its own; adopts orphans, and ends the whole tree
//!    ├─ witness  in the caller's group; tells signals to the group from signals to the wrapper
//!    └─ command  in the caller's group, so the terminal, Ctrl-Z and pipelines work unaided
//! ```
//!
//! The wrapper cannot do the warden's job: it may be killed or frozen. So it keeps telling the
//! warden when the lease ends, and the warden acts when that time comes or the wrapper is gone.
//!
//! The warden is forked before the gate starts its thread, which makes the fork sound. It forks the
//! other two while the gate starts and opens its store.

mod events;
mod launcher;
mod signals;
mod sys;
mod tree;
mod warden;
mod wire;
mod witness;

use std::ffi::{OsString, c_int};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use nix::libc::{SIGCHLD, SIGINT, SIGKILL};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{Pid, getpid, getsid};
use tollgate::{Call, Context, OnLost};

use events::{Caught, Events};
use sys::Reaped;
use wire::Message;

/// The longest time between TERM and KILL.
const MAX_GRACE: Duration = Duration::from_secs(10);

/// How a command ended.
#[derive(Debug)]
pub enum CommandEnd {
    /// It could not be started.
    NotStarted(io::Error),
    /// It ended by itself.
    Exited(ExitStatus),
    /// It ended after Ctrl-C, or after the wrapper was told to stop.
    Interrupted(ExitStatus),
    /// It ended after it was told to stop, because its lease was lost.
    Stopped(ExitStatus),
    /// Its lease was lost before it could start.
    TooLate,
}

/// For a process that starts no children: has the kernel collect any that it is left with, as
/// PID 1 of a container is.
pub fn leave_orphans_to_the_kernel() {
    signals::ignore(SIGCHLD);
}

/// The wrapper's handle on a command that is ready to start.
pub struct Supervisor {
    events: Events,
    /// `None` once it has been collected.
    warden_pid: Option<Pid>,
    warden: UnixStream,
    witness: UnixStream,
    launcher: UnixStream,
    started: bool,
    ctrl_c: bool,
}

/// The far ends of the wrapper's three sockets.
struct Sockets {
    warden: UnixStream,
    witness: UnixStream,
    launcher: UnixStream,
}

impl Supervisor {
    /// Forks the helpers. Call it while the process has one thread, and then [`Self::await_helpers`].
    pub fn prepare(command: &[OsString]) -> io::Result<Self> {
        let (warden, far_warden) = UnixStream::pair()?;
        let (witness, far_witness) = UnixStream::pair()?;
        let (launcher, far_launcher) = UnixStream::pair()?;
        let far = Sockets {
            warden: far_warden,
            witness: far_witness,
            launcher: far_launcher,
        };

        // The helpers are born with every signal blocked, so none can kill them half set up.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let Some(warden_pid) = sys::fork()? else {
            drop((warden, witness, launcher));
            sys::exit_with(|| warden::main(far, command, mask));
        };
        drop(far);
        sys::adopt_orphans();
        sys::share_one_heap();
        let events = Events::catching(signals::all())?;
        // What the caller had blocked is passed on too, and waits in the command.
        SigSet::empty().thread_set_mask()?;

        Ok(Self {
            events,
            warden_pid: Some(warden_pid),
            warden,
            witness,
            launcher,
            started: false,
            ctrl_c: false,
        })
    }

    /// Drives `future` to its end, or drops it when a signal comes that would end the process.
    /// It is polled at least once.
    pub fn unless_signalled<T>(&mut self, future: impl Future<Output = T>) -> Result<T, c_int> {
        let mut future = pin!(future);
        loop {
            let mut caught = self.attend_to_signals().into_iter();
            let output = signals::keeping_job_control(|| self.events.poll(future.as_mut()));
            if let Some(fatal) = caught.find(|caught| caught.is_fatal()) {
                return Err(fatal.signal);
            }
            if let Some(output) = output {
                return Ok(output);
            }
            self.events.sleep([], None);
        }
    }

    /// Starts the command with `env` added (or removed, for `None`), and waits for its end.
    /// Unless it ended by itself, its children are gone too by then.
    pub fn run(
        &mut self,
        env: &[(&str, Option<String>)],
        lease: &Context,
        shortest_ttl: Option<Duration>,
        on_lost: OnLost,
    ) -> CommandEnd {
        // The library gives a lease up this long before it ends. A degraded permit holds none.
        let margin = lease.time_left().and(shortest_ttl).map(|ttl| ttl / 6);
        let grace = margin.map_or(MAX_GRACE, |margin| MAX_GRACE.min(margin / 2));
        let watched = margin.filter(|_| on_lost == OnLost::Stop);
        let mut loss = pin!(lease.lost());

        // The wrapper may have been frozen since it was admitted.
        if watched.is_some_and(|margin| time_left(lease) <= margin) {
            return CommandEnd::TooLate;
        }
        self.tell_warden(Message::Grace(grace));
        let mut next_report = watched.map(|margin| self.report_deadline(lease, margin));
        if let Err(error) = launcher::start(&self.launcher, env) {
            return CommandEnd::NotStarted(error);
        }
        self.started = true;

        let mut lost = false;
        let mut stopped = false;
        let mut interrupted = false;
        let status = loop {
            if watched.is_some() && !lost && self.events.poll(loss.as_mut()).is_some() {
                lost = true;
                next_report = None;
                self.tell_warden(Message::Stop(grace.min(time_left(lease) / 2)));
            }
            let [warden_spoke] = self.events.sleep([self.warden.as_fd()], next_report);
            let caught = self.attend_to_signals();
            interrupted |= caught.into_iter().any(Caught::asks_to_stop);
            if warden_spoke {
                match wire::receive(&self.warden) {
                    Some(Message::Stopping) => (lost, stopped) = (true, true),
                    Some(Message::Exited(status)) => break ExitStatus::from_raw(status),
                    _ => return self.take_over_from_warden(),
                }
            }
            next_report = watched
                .filter(|_| !lost)
                .map(|margin| self.report_deadline(lease, margin));
        };

        // A command that took the terminal for a group of its own gets Ctrl-C without us.
        interrupted |= status.signal() == Some(SIGINT);
        if lost || (interrupted && !status.success()) {
            self.tell_warden(Message::Stop(grace));
            self.wait_until_swept(lease, watched);
        } else {
            self.tell_warden(Message::Leave);
        }

        match launcher::failure(&self.launcher) {
            Some(error) => CommandEnd::NotStarted(error),
            None if stopped => CommandEnd::Stopped(status),
            None if interrupted && !status.success() => CommandEnd::Interrupted(status),
            None => CommandEnd::Exited(status),
        }
    }

    /// Ends supervision. If `code` stands for a Ctrl-C, the wrapper dies of SIGINT here: a shell
    /// shows the same 130 for that, and only that makes it leave a loop.
    pub fn finish(self, code: u8) {
        let has_shell = getsid(None) != Ok(getpid());
        let pass_on = self.ctrl_c && has_shell && code == 128 + SIGINT as u8;
        drop(self);
        if pass_on {
            signals::act_by_default(SIGINT);
        }
    }

    /// Starts the call's gate meanwhile. It is sent only after this, so that one whose command
    /// could never start spends no quota.
    pub fn await_helpers(&self, call: &Call) -> io::Result<()> {
        signals::keeping_job_control(|| call.start_ahead());
        match wire::receive(&self.warden) {
            Some(Message::Ready) => Ok(()),
            Some(Message::Failed(errno)) => Err(io::Error::from_raw_os_error(errno)),
            _ => Err(io::Error::other("tg-warden was killed")),
        }
    }

    /// Tells the warden when to stop the command unasked, and returns when to tell it again.
    fn report_deadline(&self, lease: &Context, margin: Duration) -> Duration {
        // The clock is read first, so that a pause between the two makes the deadline earlier.
        let now = sys::now();
        let usable = time_left(lease).saturating_sub(margin);
        self.tell_warden(Message::Deadline(now.saturating_add(usable)));
        (usable / 3).max(Duration::from_millis(2))
    }

    /// Passes on the signals caught so far and returns them, and collects ended children.
    ///
    /// It does so before the command starts too, or the witness would keep a signal pending and
    /// later mistake another for it.
    fn attend_to_signals(&mut self) -> Vec<Caught> {
        let all_caught = self.events.take();
        for caught in &all_caught {
            self.ctrl_c |= caught.signal == SIGINT && caught.from_terminal;
            let message = Message::SignalToWrapper(caught.signal);
            if wire::send(&self.witness, message).is_err() {
                self.tell_warden(message);
            }
            signals::pause_if_due(caught.signal);
        }
        // As PID 1, the wrapper is left with every orphan of its container.
        while let Reaped::Child(child, _) = sys::reap() {
            self.warden_pid.take_if(|warden| *warden == child);
        }
        all_caught
    }

    /// The warden exits, which closes its socket, once the last descendant is gone.
    fn wait_until_swept(&mut self, lease: &Context, watched: Option<Duration>) {
        loop {
            let next_report = watched.map(|margin| self.report_deadline(lease, margin));
            let [warden_spoke] = self.events.sleep([self.warden.as_fd()], next_report);
            self.attend_to_signals();
            if warden_spoke && wire::receive(&self.warden).is_none() {
                return;
            }
        }
    }

    /// Someone killed the warden. Its descendants are now ours, and must not run unwatched.
    fn take_over_from_warden(&self) -> CommandEnd {
        tree::kill_all();
        tracing::warn!("tg-warden was killed, and the command with it");
        CommandEnd::Interrupted(ExitStatus::from_raw(SIGKILL))
    }

    fn tell_warden(&self, message: Message) {
        // A dead warden shows as the end of its socket, where `run` deals with it.
        let _ = wire::send(&self.warden, message);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.started {
            self.tell_warden(Message::Leave);
        }
        let _ = self.warden.shutdown(std::net::Shutdown::Write);
        if let Some(warden) = self.warden_pid {
            sys::wait_for(warden);
        }
    }
}

fn time_left(lease: &Context) -> Duration {
    lease.time_left().unwrap_or_default()
}
