//! The worker processes, as the round sees them.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::worker::{Orders, Output, write_line};
use crate::workload::Desk;

/// It is killed when this is dropped, or when the thread that started it ends.
pub struct Worker {
    pub client: u32,
    process: Child,
    /// Ends with the worker's output or its work, and gives back the input to keep it open.
    listener: Option<JoinHandle<ChildStdin>>,
}

impl Worker {
    pub fn start(orders: &Orders, desk: &Arc<Mutex<Desk>>) -> Worker {
        // Unlike the program's path, this still works once a build has replaced the file.
        let mut process = Command::new("/proc/self/exe")
            .arg("--worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start a worker");
        let mut input = process.stdin.take().expect("it is piped");
        let output = process.stdout.take().expect("it is piped");
        write_line(&mut input, orders).expect("give a worker its orders");
        let (desk, rng) = (desk.clone(), Rng::with_seed(!orders.seed));
        Worker {
            client: orders.client,
            process,
            listener: Some(thread::spawn(move || listen(input, output, &desk, rng))),
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).expect("signal a worker");
    }

    pub fn is_done(&self) -> bool {
        self.listener.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// `kill -9`. It returns once all that the worker said is in the history.
    pub fn kill(&mut self) {
        let ended = self.process.try_wait().expect("look at a worker");
        assert_eq!(ended, None, "worker {} ended by itself", self.client);
        self.process.kill().expect("kill a worker");
        if let Some(listener) = self.listener.take() {
            listener.join().expect("a worker's output is readable");
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if it has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn listen(
    mut input: ChildStdin,
    output: ChildStdout,
    desk: &Mutex<Desk>,
    mut rng: Rng,
) -> ChildStdin {
    for line in BufReader::new(output).lines() {
        match serde_json::from_str(&line.expect("read a line")).expect("the line is JSON") {
            Output::Message(message) => desk.lock().receive(message, crate::now()),
            Output::Idle => {
                let errand = desk.lock().errand(&mut rng);
                // It may have been killed since it asked.
                let _ = write_line(&mut input, &errand);
            }
            Output::Done => break,
        }
    }
    input
}
