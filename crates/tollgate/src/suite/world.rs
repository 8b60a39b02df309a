//! A store, a clock and any number of gates, driven from one thread.

use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::backends::Backend;
use super::faulty::{Faulty, Link};
use super::guards::instant;
use super::permits::{Acquired, AnyPermit, PermitKind};
use crate::base::Clock;
use crate::status::{Control, KeyStatus};
use crate::store::Attachment;
use crate::{
    Admission, Call, Error, Gate, Guard, ManualClock, Objection, Override, Reason, Suspension,
    Ticket, Verdict,
};

/// A Friday, on the minute.
pub(super) const START: &str = "2026-05-15T14:30:00Z";

/// Only a failing behaviour waits this long.
const PUSH_PATIENCE: Duration = Duration::from_secs(30);

/// Dereferences to its first process.
pub(super) struct World {
    first: Process,
    backend: Backend,
    namespace: String,
}

/// One gate, as a process would have.
#[derive(Clone)]
pub(super) struct Process {
    pub gate: Gate,
    /// The store's clock, which is the gate's too unless it was made with another.
    pub clock: ManualClock,
    gate_clock: ManualClock,
    faulty: Faulty,
    pushes: bool,
    kind: PermitKind,
}

impl World {
    pub fn new(backend: Backend, kind: PermitKind) -> World {
        static WORLDS: AtomicU32 = AtomicU32::new(0);
        let namespace = format!("suite{}", WORLDS.fetch_add(1, Relaxed));
        World::in_namespace(backend, kind, namespace)
    }

    pub fn in_namespace(backend: Backend, kind: PermitKind, namespace: String) -> World {
        let clock = ManualClock::new(instant(START));
        World {
            first: Process::new(&backend, kind, &namespace, &clock, &clock, true),
            backend,
            namespace,
        }
    }

    pub fn process(&self) -> Process {
        self.process_with_clock(&self.clock)
    }

    pub fn process_with_clock(&self, own_clock: &ManualClock) -> Process {
        // It must not overtake the release of a permit that has just been dropped.
        self.settle();
        Process::new(
            &self.backend,
            self.kind,
            &self.namespace,
            &self.clock,
            own_clock,
            true,
        )
    }

    /// A process that other gates' wake-ups never reach.
    pub fn deaf_process(&self) -> Process {
        let clock = &self.clock;
        Process::new(
            &self.backend,
            self.kind,
            &self.namespace,
            clock,
            clock,
            false,
        )
    }
}

impl Drop for World {
    /// Ends the polls and clean-ups that sleep on its clock. They would keep their gates' threads,
    /// and slow every later test.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.clock.jump(Duration::from_secs(600));
        }
    }
}

impl Deref for World {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.first
    }
}

impl Process {
    fn new(
        backend: &Backend,
        kind: PermitKind,
        namespace: &str,
        clock: &ManualClock,
        gate_clock: &ManualClock,
        hears: bool,
    ) -> Process {
        let mut builder = Gate::builder("").namespace(namespace);
        builder.clock = Clock::Manual(gate_clock.clone());
        let mut faulty = None;
        let gate = builder.build_on(|mut attachment: Attachment| {
            attachment.clock = Clock::Manual(clock.clone());
            if !hears {
                attachment.wakes = Arc::default();
            }
            let store = faulty.insert(Faulty {
                store: (backend.attach)(attachment).into(),
                link: Arc::default(),
                clock: gate_clock.clone(),
            });
            Ok(Box::new(store.clone()))
        });
        Process {
            gate: gate.unwrap(),
            clock: clock.clone(),
            gate_clock: gate_clock.clone(),
            faulty: faulty.unwrap(),
            pushes: backend.pushes && hears,
            kind,
        }
    }

    /// For the calls of another gate on this clock, since a detached permit must go back to it.
    pub fn through(&self, gate: Gate) -> Process {
        Process {
            gate,
            ..self.clone()
        }
    }

    pub fn scoped(&self, name: &str) -> Process {
        self.through(self.gate.scoped(name).unwrap())
    }

    pub fn link(&self) -> MutexGuard<'_, Link> {
        self.settle();
        self.faulty.link.lock()
    }

    /// As `kill -9`: the store never hears from it again.
    pub fn kill(&self) {
        self.link().is_hung = true;
    }

    /// Lets the request that the link held back reach the store at last.
    pub fn deliver_held_request(&self) {
        let request = self.link().held.take().expect("a request was held");
        let store = self.faulty.store.clone();
        let busy = self.gate_clock.busy();
        let task = async move {
            let _busy = busy;
            store.step(request).await
        };
        self.wait(self.gate.scope.run(task)).unwrap();
    }

    pub fn settle(&self) {
        self.gate_clock.advance(Duration::ZERO);
    }

    pub fn advance(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub fn jump(&self, seconds: u64) {
        self.clock.jump(Duration::from_secs(seconds));
    }

    /// Starts a future, and lets it get as far as it can without time passing.
    pub fn start<'a, T>(&self, future: impl Future<Output = T> + 'a) -> Started<'a, T> {
        let mut started = Started::begin(self, future);
        started.is_ready();
        started
    }

    /// The value of a future that needs no time to pass.
    #[track_caller]
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.start(future).value()
    }

    pub fn call(&self, guard: &Guard) -> Call {
        self.gate.call(guard, &())
    }

    /// As [`Call::acquire`], for this world's kind of permit.
    pub fn acquiring<C: IntoCall>(&self, call: C) -> impl Future<Output = Acquired> + use<C> {
        self.kind.acquire(self.gate.clone(), call.into_call(self))
    }

    /// Starts a call that waits for ever.
    pub fn queue(&self, call: impl IntoCall) -> Started<'static, Acquired> {
        self.start(self.acquiring(call.into_call(self).wait(Duration::MAX)))
    }

    pub fn acquire(&self, call: impl IntoCall) -> Acquired {
        self.wait(self.acquiring(call))
    }

    pub fn check(&self, call: impl IntoCall) -> Verdict {
        self.wait(call.into_call(self).check()).unwrap()
    }

    #[track_caller]
    pub fn admitted(&self, call: impl IntoCall) -> AnyPermit {
        permit(self.acquire(call))
    }

    /// Admits a call and ends it in success.
    #[track_caller]
    pub fn succeed(&self, call: impl IntoCall) {
        let finish = self.wait(self.admitted(call).succeed());
        assert!(finish.is_recorded() && finish.lease_lost().is_none());
    }

    /// Asserts the reason, and the verdict that goes with it.
    #[track_caller]
    pub fn denied(&self, call: impl IntoCall, reason: Reason) -> Objection {
        denial(self.acquire(call), reason)
    }

    /// How many calls in a row are admitted, up to `most`. Each is dropped.
    pub fn passes(&self, guard: &Guard, most: usize) -> usize {
        (0..most)
            .take_while(|_| self.acquire(guard).is_ok())
            .count()
    }

    pub fn issue<const N: usize>(&self, guard: &Guard) -> [Ticket; N] {
        std::array::from_fn(|_| self.wait(self.gate.issue(guard, &())).unwrap())
    }

    pub fn suspend(&self, suspension: Suspension) -> Control {
        self.wait(self.gate.suspend(suspension)).unwrap()
    }

    #[track_caller]
    pub fn unsuspend(&self, key: &str) {
        assert!(self.wait(self.gate.unsuspend(key)).unwrap());
    }

    pub fn set_override(&self, limit: Override) -> Control {
        self.wait(self.gate.set_override(limit)).unwrap()
    }

    #[track_caller]
    pub fn clear_override(&self, key: &str) {
        assert!(self.wait(self.gate.clear_override(key)).unwrap());
    }

    pub fn status(&self, prefix: &str) -> Vec<KeyStatus> {
        self.wait(self.gate.status(prefix)).unwrap().keys
    }
}

pub(super) trait IntoCall {
    fn into_call(self, process: &Process) -> Call;
}

impl IntoCall for Call {
    fn into_call(self, _: &Process) -> Call {
        self
    }
}

impl IntoCall for &Guard {
    fn into_call(self, process: &Process) -> Call {
        process.call(self)
    }
}

impl IntoCall for (&Guard, &Ticket) {
    fn into_call(self, process: &Process) -> Call {
        process.call(self.0).ticket(self.1)
    }
}

#[track_caller]
fn permit(decision: Acquired) -> AnyPermit {
    match decision {
        Ok(Admission::Admitted(permit)) => permit,
        other => panic!("expected a permit, got {other:?}"),
    }
}

#[track_caller]
fn denial(decision: Acquired, reason: Reason) -> Objection {
    use Reason::*;
    let objection = match (decision, reason) {
        (
            Ok(Admission::Skipped(objection)),
            PeriodDone
            | TicketDone
            | AlreadyResumed
            | OrderedLockChainFailed
            | OnceDone
            | Superseded,
        )
        | (
            Err(Error::Refused(objection)),
            LockHeld | SemaphoreFull | RateLimited | PeriodRunning | NotYourTurn | TicketRunning
            | Paused | Suspended | OnceRunning | LatestRunning | Debouncing,
        )
        | (
            Err(Error::Rejected(objection)),
            CostOverLimit | TicketExpired | TicketFailed | PauseExpired | FingerprintMismatch,
        ) => objection,
        (other, _) => panic!("expected {reason}, got {other:?}"),
    };
    assert_eq!(objection.reason(), reason);
    objection
}

/// A future in progress. Dropping it cancels the future.
pub(super) struct Started<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    value: Option<T>,
    clock: ManualClock,
    pushes: bool,
}

impl<'a, T> Started<'a, T> {
    /// Polls once, and does not wait for the gate.
    pub fn begin(process: &Process, future: impl Future<Output = T> + 'a) -> Self {
        let mut started = Started {
            future: Box::pin(future),
            value: None,
            clock: process.gate_clock.clone(),
            pushes: process.pushes,
        };
        started.poll(Waker::noop());
        started
    }

    fn poll(&mut self, waker: &Waker) {
        if self.value.is_none()
            && let Poll::Ready(value) = self.future.as_mut().poll(&mut Context::from_waker(waker))
        {
            self.value = Some(value);
        }
    }

    /// Polls for as long as the gate's work wakes the future.
    pub fn is_ready(&mut self) -> bool {
        loop {
            let woken = Arc::new(Woken::default());
            self.poll(&Waker::from(woken.clone()));
            self.clock.advance(Duration::ZERO);
            if self.value.is_some() || woken.0.load(Relaxed) == 0 {
                return self.value.is_some();
            }
        }
    }

    #[track_caller]
    pub fn value(mut self) -> T {
        assert!(self.is_ready(), "the future is still waiting");
        self.value.take().unwrap()
    }

    /// Waits for a wake-up from another gate: in real time if pushed, else for one poll.
    pub fn after_wake_up(mut self) -> Self {
        let deadline = Instant::now() + PUSH_PATIENCE;
        while self.pushes && !self.is_ready() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        if !self.pushes {
            self.clock.advance(Duration::from_secs(1));
        }
        self
    }
}

impl Started<'_, Acquired> {
    #[track_caller]
    pub fn admitted(self) -> AnyPermit {
        permit(self.value())
    }

    #[track_caller]
    pub fn denied(self, reason: Reason) -> Objection {
        denial(self.value(), reason)
    }
}

#[derive(Default)]
struct Woken(AtomicU32);

impl std::task::Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}
