//! The command's parent, which ends it and all its descendants when the wrapper says so, dies, or
//! goes silent until the lease is about to end.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getpgid, getpgrp, setsid};

use super::events::Events;
use super::sys::{self, Reaped};
use super::wire::{self, Message};
use super::{Sockets, launcher, tree, witness};

struct Warden {
    events: Events,
    /// Each of these four is `None` once its process is gone.
    wrapper: Option<UnixStream>,
    witness: Option<UnixStream>,
    witness_pid: Option<Pid>,
    command: Option<Pid>,
    wrapper_group: Pid,
    grace: Duration,
    deadline: Option<Duration>,
    /// Set once every descendant has had its TERM.
    kill_at: Option<Duration>,
}

pub fn main(sockets: Sockets, words: &[OsString], mask: SigSet) -> io::Result<()> {
    sys::set_name(c"tg-warden");
    sys::adopt_orphans();
    let wrapper_group = getpgrp();
    let events = Events::catching(&[Signal::SIGCHLD])?;

    // The witness comes first, so that it sees every signal that the command does. Each child
    // closes the sockets that are not its own, or their ends would go unnoticed.
    let (witness, to_warden) = UnixStream::pair()?;
    let Some(witness_pid) = sys::fork()? else {
        drop((sockets.warden, sockets.launcher, witness));
        sys::exit_with(|| witness::main(&sockets.witness, &to_warden));
    };
    drop((sockets.witness, to_warden));
    let (release, hold) = UnixStream::pair()?;
    let Some(command) = sys::fork()? else {
        drop((sockets.warden, witness, release));
        // Nothing starts before the warden is out of the group's reach.
        wire::receive(&hold);
        sys::exit_with(|| launcher::main(&sockets.launcher, words, mask));
    };
    drop((sockets.launcher, hold));

    // From here, neither Ctrl-Z nor `kill -9` of the job touches the warden.
    setsid()?;
    drop(release);
    SigSet::from(Signal::SIGCHLD).thread_unblock()?;

    Warden {
        events,
        wrapper: Some(sockets.warden),
        witness: Some(witness),
        witness_pid: Some(witness_pid),
        command: Some(command),
        wrapper_group,
        grace: Duration::ZERO,
        deadline: None,
        kill_at: None,
    }
    .watch();
    Ok(())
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
                tree::signal_all(&[Signal::SIGKILL]);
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
            Message::Leave | Message::Stopping | Message::Exited(_) => {}
        }
    }

    fn forward(&self, signal: Signal, witnessed: bool) {
        let Some(command) = self.command else { return };
        // A signal that reached the warden too was not aimed at the group but at a list of
        // processes, as by `pkill -f`, and the command may not have been on it.
        let to_group = !sys::take_pending(signal) && witnessed;
        let has_it = to_group && getpgid(Some(command)) == Ok(self.wrapper_group);
        if !has_it {
            let _ = kill(command, signal);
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
            if self.command.is_some() {
                self.tell_wrapper(Message::Stopping);
            }
            self.dismiss_witness();
            // A stopped process acts on TERM only when continued, and past `kill_at` it must
            // not run at all.
            if sys::now() < kill_at {
                tree::signal_all(&[Signal::SIGTERM, Signal::SIGCONT]);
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
