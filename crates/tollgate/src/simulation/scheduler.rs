//! Every task of every process on one thread, in an order and a time that a seed decides.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use fastrand::Rng;
use parking_lot::Mutex;

use crate::base::Micros;

/// More polls than this within one tick can only be a loop.
const MOST_POLLS_PER_TICK: u32 = 100_000;

type TaskId = u64;

struct Task {
    process: usize,
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    waker: Waker,
}

#[derive(Default)]
struct ProcessState {
    frozen_until: Micros,
    is_dead: bool,
    /// Its wall clock's error, and by how many thousandths its steady clock runs fast.
    skew: Micros,
    drift: i64,
}

struct State {
    start: Micros,
    now: Micros,
    rng: Rng,
    serial: u64,
    processes: Vec<ProcessState>,
    tasks: BTreeMap<TaskId, Task>,
    ready: Vec<TaskId>,
    timers: BTreeMap<(Micros, u64), Waker>,
}

#[derive(Clone)]
pub(super) struct Scheduler(Arc<Mutex<State>>);

/// One process's clocks and tasks, which a gate uses in place of its thread.
#[derive(Clone)]
pub(crate) struct Process {
    scheduler: Scheduler,
    index: usize,
}

struct TaskWaker(Scheduler, TaskId);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.0.0.lock().ready.push(self.1);
    }
}

impl State {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Takes out a ready task at random. One of a frozen process is put off until it thaws.
    fn take_ready(&mut self) -> Option<(TaskId, Task)> {
        while !self.ready.is_empty() {
            let place = self.rng.usize(..self.ready.len());
            let id = self.ready.swap_remove(place);
            let Some(task) = self.tasks.get(&id) else {
                continue;
            };
            let thaws_at = self.processes[task.process].frozen_until;
            if thaws_at <= self.now {
                return self.tasks.remove_entry(&id);
            }
            let waker = task.waker.clone();
            let serial = self.next_serial();
            self.timers.insert((thaws_at, serial), waker);
        }
        None
    }
}

impl Scheduler {
    pub fn new(start: Micros, rng: Rng) -> Scheduler {
        Scheduler(Arc::new(Mutex::new(State {
            start,
            now: start,
            rng,
            serial: 0,
            processes: Vec::new(),
            tasks: BTreeMap::new(),
            ready: Vec::new(),
            timers: BTreeMap::new(),
        })))
    }

    pub fn now(&self) -> Micros {
        self.0.lock().now
    }

    pub fn process(&self, drift: i64) -> Process {
        let mut state = self.0.lock();
        state.processes.push(ProcessState {
            drift,
            ..ProcessState::default()
        });
        Process {
            scheduler: self.clone(),
            index: state.processes.len() - 1,
        }
    }

    pub fn sleep(&self, length: Micros) -> Sleep {
        self.sleep_until(self.now() + length)
    }

    fn sleep_until(&self, at: Micros) -> Sleep {
        Sleep {
            key: (at, self.0.lock().next_serial()),
            scheduler: self.clone(),
        }
    }

    /// Runs until `is_done`, and then drops every task.
    pub fn run(&self, is_done: impl Fn() -> bool) {
        let mut polls = 0;
        while !is_done() {
            let ready = self.0.lock().take_ready();
            if let Some((id, task)) = ready {
                polls += 1;
                assert!(polls < MOST_POLLS_PER_TICK, "time stands still");
                self.poll(id, task);
            } else {
                polls = 0;
                self.ring_next_timers();
            }
        }
        for process in &mut self.0.lock().processes {
            process.is_dead = true;
        }
        // Dropping a permit starts a task, so this takes several rounds.
        loop {
            let Some(task) = self.0.lock().tasks.pop_first() else {
                break;
            };
            drop(task);
        }
        self.0.lock().timers.clear();
    }

    fn poll(&self, id: TaskId, mut task: Task) {
        if self.0.lock().processes[task.process].is_dead {
            return;
        }
        let mut context = Context::from_waker(&task.waker);
        if task.future.as_mut().poll(&mut context).is_pending() {
            self.0.lock().tasks.insert(id, task);
        }
    }

    fn ring_next_timers(&self) {
        let mut state = self.0.lock();
        let (&(at, _), _) = state.timers.first_key_value().expect("every task is stuck");
        state.now = at;
        let due = state.timers.extract_if(..=(at, u64::MAX), |_, _| true);
        let due: Vec<_> = due.map(|(_, waker)| waker).collect();
        drop(state);
        due.into_iter().for_each(Waker::wake);
    }
}

pub(crate) struct Sleep {
    scheduler: Scheduler,
    key: (Micros, u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let mut state = self.scheduler.0.lock();
        if state.now >= self.key.0 {
            return Poll::Ready(());
        }
        state.timers.insert(self.key, context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.scheduler.0.lock().timers.remove(&self.key);
    }
}

impl Process {
    pub fn wall(&self) -> Micros {
        let state = self.scheduler.0.lock();
        state.now + state.processes[self.index].skew
    }

    pub fn elapsed(&self) -> Micros {
        let state = self.scheduler.0.lock();
        let pace = 1_000 + state.processes[self.index].drift;
        (state.now - state.start) * pace / 1_000
    }

    pub fn sleep_until(&self, elapsed: Micros) -> Sleep {
        let state = self.scheduler.0.lock();
        let pace = 1_000 + state.processes[self.index].drift;
        let at = state.start + (elapsed * 1_000 + pace - 1) / pace;
        drop(state);
        self.scheduler.sleep_until(at)
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        let mut state = self.scheduler.0.lock();
        let id = state.next_serial();
        let task = Task {
            process: self.index,
            future: Box::pin(future),
            waker: Arc::new(TaskWaker(self.scheduler.clone(), id)).into(),
        };
        state.tasks.insert(id, task);
        state.ready.push(id);
    }

    pub fn random(&self) -> u64 {
        self.scheduler.0.lock().rng.u64(..)
    }

    pub(super) fn set_skew(&self, skew: Micros) {
        self.change(|process| process.skew = skew);
    }

    pub(super) fn freeze_until(&self, at: Micros) {
        self.change(|process| process.frozen_until = process.frozen_until.max(at));
    }

    /// Its tasks are never polled again.
    pub(super) fn kill(&self) {
        self.change(|process| process.is_dead = true);
    }

    pub(super) fn is_dead(&self) -> bool {
        self.scheduler.0.lock().processes[self.index].is_dead
    }

    fn change(&self, change: impl FnOnce(&mut ProcessState)) {
        change(&mut self.scheduler.0.lock().processes[self.index]);
    }
}

impl crate::base::Host for Process {
    fn wall(&self) -> Micros {
        self.wall()
    }

    fn elapsed(&self) -> Micros {
        self.elapsed()
    }

    fn sleep_until(&self, elapsed: Micros) -> crate::base::Alarm {
        Box::pin(self.sleep_until(elapsed))
    }

    fn spawn(&self, task: crate::base::Task) {
        self.spawn(task);
    }
}
