//! The command's parent, which ends it and all its descendants when the wrapper says so, dies, or
//! goes silent until the lease is about to end.

use std::ffi::{OsString, c_int};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::libc;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getpgid, getpgrp, setsid};

use super::events::Events;
use super::sys::{self, Reaped};
use super::tree::{self, Tree};
use super::wire::{self, Message};
use super::{Sockets, launcher, signals, witness};

struct Warden {
    events: Events,
    /// Each of these four is `None` once its process is gone.
    wrapper: Option<UnixStream>,
    witness: Option<UnixStream>,
    witness_pid: Option<Pid>,
    command: Option<Pid>,
    wrapper_group: Pid,
    /// The warden has had to send the command a pause or a CONT.
    sent_job_control: bool,
    tree: Tree,
    grace: Duration,
    deadline: Option<Duration>,
    /// Set once every descendant has had its TERM.
    kill_at: Option<Duration>,
}

pub fn main(sockets: Sockets, words: &[OsString], mask: SigSet) -> io::Result<()> {
    sys::set_name(c"tg-warden");
    sys::adopt_orphans();
    let mut wrapper = Some(sockets.warden);
    match set_up(&mut wrapper, sockets.witness, sockets.launcher, words, mask) {
        Ok(warden) => {
            warden.tell_wrapper(Message::Ready);
            warden.watch();
        }
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
            if let Some(wrapper) = wrapper {
                wire::send(&wrapper, Message::Failed(errno))?;
            }
        }
    }
    Ok(())
}

/// Forks the witness and the launcher. It takes `wrapper` only if it succeeds.
fn set_up(
    wrapper: &mut Option<UnixStream>,
    for_witness: UnixStream,
    for_launcher: UnixStream,
    words: &[OsString],
    mask: SigSet,
) -> io::Result<Warden> {
    let wrapper_group = getpgrp();
    let events = Events::catching([libc::SIGCHLD])?;

    // The witness comes first, so that it sees every signal that the command does. Each child
    // closes the sockets that are not its own, or their ends would go unnoticed.
    let (witness, to_warden) = UnixStream::pair()?;
    let Some(witness_pid) = sys::fork()? else {
        drop((wrapper.take(), for_launcher, witness));
        sys::exit_with(|| witness::main(&for_witness, &to_warden));
    };
    drop((for_witness, to_warden));
    let Some(command) = sys::fork()? else {
        drop((wrapper.take(), witness));
        sys::exit_with(|| launcher::main(&for_launcher, words, mask));
    };
    drop(for_launcher);

    // From here, neither Ctrl-Z nor `kill -9` of the job touches the warden. The command waits
    // for the wrapper's word, and so for `Ready`.
    setsid()?;
    SigSet::from(Signal::SIGCHLD).thread_unblock()?;

    Ok(Warden {
        events,
        wrapper: wrapper.take(),
        witness: Some(witness),
        witness_pid: Some(witness_pid),
        command: Some(command),
        wrapper_group,
        sent_job_control: false,
        tree: Tree::new(),
        grace: Duration::ZERO,
        deadline: None,
        kill_at: None,
    })
}

impl Warden {
    fn watch(mut self) {
        loop {
            let [wrapper_spoke, witness_spoke] = self.sleep();
            // Reaping comes first: a command that has ended by itself is not overdue.
            let mut has_children = self.reap();
            if witness_spoke {
                match self.witness.as_ref().and_then(wire::receive) {
                    Some(message) => self.obey(message),
                    None => self.witness = None,
                }
            }
            if wrapper_spoke {
                match self.wrapper.as_ref().and_then(wire::receive) {
                    Some(Message::Leave) => return self.leave(),
                    Some(message) => self.obey(message),
                    None => {
                        self.wrapper = None;
                        self.stop(sys::now() + self.grace);
                    }
                }
            } else {
                // Only with no message unread, since one may move the deadline.
                self.enforce_deadline();
            }

            if self.kill_at.is_some_and(|kill_at| sys::now() >= kill_at) {
                self.tree.signal_all(self.command, &[Signal::SIGKILL]);
                has_children = self.reap();
            }
            if self.kill_at.is_some() && !has_children {
                return;
            }
        }
    }

    fn sleep(&self) -> [bool; 2] {
        let now = sys::now();
        let alarm = [self.deadline.filter(|_| self.is_guarding()), self.kill_at];
        let timeout = alarm.into_iter().flatten().min().map(|alarm| {
            let past_kill = self.kill_at.is_some_and(|kill_at| kill_at <= now);
            match past_kill {
                true => tree::KILL_INTERVAL,
                false => alarm.saturating_sub(now),
            }
        });
        let ready = match (&self.wrapper, &self.witness) {
            (Some(wrapper), Some(witness)) => self
                .events
                .sleep([wrapper.as_fd(), witness.as_fd()], timeout),
            (Some(wrapper), None) => [self.events.sleep([wrapper.as_fd()], timeout)[0], false],
            (None, _) => {
                self.events.sleep([], timeout);
                [false, false]
            }
        };
        self.events.take();
        ready
    }

    fn obey(&mut self, message: Message) {
        match message {
            Message::Grace(grace) => self.grace = grace,
            Message::Deadline(deadline) => self.deadline = Some(deadline),
            Message::Stop(grace) => self.stop(sys::now() + grace),
            Message::SignalToWrapper(signal) => self.forward(signal, false),
            Message::SignalToGroup(signal) => self.forward(signal, true),
            Message::Leave
            | Message::Stopping
            | Message::Exited(_)
            | Message::Ready
            | Message::Failed(_) => {}
        }
    }

    fn forward(&mut self, signal: c_int, witnessed: bool) {
        let Some(command) = self.command else { return };
        // A signal that reached the warden too was not aimed at the group but at a list of
        // processes, as by `pkill -f`, and the command may not have been on it.
        let to_group = !signals::take_pending(signal) && witnessed;
        let has_it = to_group && getpgid(Some(command)) == Ok(self.wrapper_group);
        let mut is_needed = !has_it;
        if signal == libc::SIGCONT || signals::PAUSES.contains(&signal) {
            // These undo each other, and our copy of one may land after the group's next. So
            // once we have sent one we send them all, which keeps the last one last.
            self.sent_job_control |= is_needed;
            is_needed = self.sent_job_control;
        }
        if is_needed {
            signals::send(command, signal);
        }
    }

    /// Whether anything runs that the deadline applies to. What a command that ended by itself
    /// leaves behind is a daemon, and free to run on.
    fn is_guarding(&self) -> bool {
        self.command.is_some() || self.kill_at.is_some()
    }

    fn enforce_deadline(&mut self) {
        let overdue = self.deadline.filter(|&deadline| sys::now() >= deadline);
        if let Some(deadline) = overdue.filter(|_| self.is_guarding()) {
            self.deadline = None;
            self.stop(deadline + self.grace);
        }
    }

    /// Sends TERM to every descendant, once, and brings their KILL forward to `kill_at`.
    fn stop(&mut self, kill_at: Duration) {
        if self.kill_at.is_none() {
            if self.command.is_some_and(tree::may_signal) {
                self.tell_wrapper(Message::Stopping);
            }
            self.dismiss_witness();
            // A stopped process acts on TERM only when continued, and past `kill_at` it must
            // not run at all.
            if sys::now() < kill_at {
                let signals = [Signal::SIGTERM, Signal::SIGCONT];
                self.tree.signal_all(self.command, &signals);
            }
        }
        self.kill_at = Some(self.kill_at.map_or(kill_at, |earlier| earlier.min(kill_at)));
    }

    /// Collects ended children, and says whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match sys::reap() {
                Reaped::Child(pid, status) if Some(pid) == self.command => {
                    self.command = None;
                    self.tell_wrapper(Message::Exited(status));
                    self.dismiss_witness();
                }
                Reaped::Child(pid, _) if Some(pid) == self.witness_pid => self.witness_pid = None,
                Reaped::Child(..) => {}
                Reaped::AllRunning => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    fn dismiss_witness(&mut self) {
        self.witness = None;
        if let Some(witness) = self.witness_pid {
            let _ = kill(witness, Signal::SIGKILL);
        }
    }

    /// Collects the helpers, since a container may have no init to do it. A command that is still
    /// there was never started.
    fn leave(self) {
        let helpers = [self.command, self.witness_pid].into_iter().flatten();
        for helper in helpers {
            let _ = kill(helper, Signal::SIGKILL);
            sys::wait_for(helper);
        }
    }

    fn tell_wrapper(&self, message: Message) {
        if let Some(wrapper) = &self.wrapper {
            // A dead wrapper shows as the end of its socket, where `watch` deals with it.
            let _ = wire::send(wrapper, message);
        }
    }
}
