//! Runs on a pseudo-terminal, under an interactive shell with job control.

use std::fs::File;
use std::io::{Read, Write};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};

use crate::sandbox::{Job, Sandbox, UNTIL_GO, eventually, is_alive, process};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "ready> ";

struct Terminal {
    keyboard: File,
    unread: String,
    _shell: Job,
}

impl Terminal {
    fn open(sandbox: &Sandbox) -> Self {
        let size = Winsize {
            ws_row: 24,
            ws_col: 200,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let mut shell = sandbox.command("setsid");
        shell
            // The tests may have been started in the background, with Ctrl-C ignored.
            .args(["--ctty", "env", "--default-signal"])
            .args(["bash", "--norc", "--noediting", "+o", "history", "-i"])
            .env("PS1", PROMPT)
            .env("TERM", "xterm")
            .stdin(pty.slave.try_clone().unwrap())
            .stdout(pty.slave.try_clone().unwrap())
            .stderr(pty.slave);
        let mut terminal = Self {
            keyboard: pty.master.into(),
            unread: String::new(),
            _shell: Job(shell.spawn().unwrap()),
        };
        terminal.expect(PROMPT);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads the screen up to and including `text`.
    #[track_caller]
    fn expect(&mut self, text: &str) {
        eventually(text, || {
            let mut bytes = [0; 4096];
            let count = self.keyboard.read(&mut bytes).unwrap_or(0);
            let new = String::from_utf8_lossy(&bytes[..count]);
            print!("{new}");
            self.unread.push_str(&new);
            self.unread.contains(text)
        });
        let end = self.unread.find(text).unwrap() + text.len();
        self.unread.drain(..end);
    }

    #[track_caller]
    fn expect_exit(&mut self, code: i32) {
        self.expect(PROMPT);
        self.press("echo code=$?.\n");
        self.expect(&format!("code={code}."));
    }
}

#[test]
fn an_interactive_command_reads_the_terminal_and_gets_ctrl_c_once() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ask",
        format!(
            "({UNTIL_GO}) & trap 'echo INT >> log' INT
             echo name?; read name; echo hello $name; until wait; do :; done"
        ),
    );
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate run --lock k -- sh ask\n");
    terminal.expect("name?");
    terminal.press("Ada\n");
    terminal.expect("hello Ada");
    for presses in 1..=5 {
        terminal.press(CTRL_C);
        eventually("Ctrl-C", || sandbox.read("log").lines().count() >= presses);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    sandbox.write("go", "");
    terminal.expect_exit(0);
    assert_eq!(sandbox.read("log"), "INT\n".repeat(5));
}

#[test]
fn ctrl_c_is_a_retry_and_ends_the_shells_loop() {
    let sandbox = Sandbox::new();
    let ticket = sandbox.sh("tollgate ticket line").exits(0).stdout;
    let run = format!("tollgate run --ticket {} --", ticket.trim());
    sandbox.write("work", "echo >> started; exec cat");
    sandbox.write("loop", format!("for i in 1 2; do {run} sh work; done"));
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("bash loop\n");
    sandbox.await_line("started");
    terminal.press(CTRL_C);
    terminal.expect_exit(130);
    assert_eq!(sandbox.read("started"), "\n");
    sandbox.sh(&format!("{run} echo ran")).prints("ran\n");
}

#[test]
fn a_pager_later_in_the_pipeline_reads_keys_while_the_command_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", format!("seq -f line-%g. 200; {UNTIL_GO}"));
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate run --lock k -- sh lines | less --prompt=PAGING\n");
    terminal.expect("mPAGING");
    terminal.press(" ");
    terminal.expect("line-40.");
    sandbox.sh("tollgate check --lock k").exits(75);
    sandbox.write("go", "");
    terminal.press("q");
    terminal.expect_exit(0);
}

#[test]
fn ctrl_z_stops_the_command_and_fg_continues_it() {
    let sandbox = Sandbox::new();
    sandbox.write("ask", "echo $$ > command.pid; read name; echo hello $name");
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate run --lock k -- sh ask\n");
    let command = sandbox.await_pid("command.pid");
    terminal.press(CTRL_Z);
    terminal.expect(PROMPT);
    eventually("the stop", || process(command).unwrap().0 == 'T');
    terminal.press("fg\nAda\n");
    terminal.expect("hello Ada");
    terminal.expect_exit(0);
}

#[test]
fn a_command_left_stopped_past_its_lease_never_runs_again() {
    let sandbox = Sandbox::new();
    sandbox.write("ask", "trap '' TERM; echo $$ > command.pid; read name");
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate run --lock k --ttl 4s -- sh ask\n");
    let command = sandbox.await_pid("command.pid");
    terminal.press(CTRL_Z);
    terminal.expect(PROMPT);
    sandbox
        .sh("tollgate run --lock k --wait 30 -- true")
        .exits(0);
    assert!(!is_alive(command));
    terminal.press("fg\n");
    terminal.expect_exit(76);
}

#[test]
fn a_wait_on_a_terminal_shows_what_it_waits_for_and_its_place() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--lock k");
    let _first = sandbox.start("--lock k --wait 30", "true");
    eventually("a waiter", || sandbox.waiters() == 1);
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate run --lock k --wait 30 -- true\n");
    terminal.expect("waiting, number 2 in line: lock \"k\"");
    sandbox.write("go", "");
    terminal.expect_exit(0);
    assert_eq!(sandbox.read("stderr"), "");
}

#[test]
fn a_drain_says_whom_it_waits_for_and_returns_when_they_have_ended() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--semaphore db=2 --label job-7");
    let mut terminal = Terminal::open(&sandbox);
    terminal.press("tollgate suspend db --drain && tollgate status\n");
    terminal.expect("waiting for the leases on \"db\"");
    terminal.expect("job-7 for");
    sandbox.sh("tollgate check --semaphore db=2").exits(75);
    sandbox.write("go", "");
    terminal.expect("has no lease left");
    terminal.expect("Nothing is held");
}
