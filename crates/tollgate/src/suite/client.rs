//! A holder of a detached permit, which does what docs/service.md tells clients to do.
//!
//! It does no more than that. After the gate has told it of a loss, it still sends the ending that
//! it is given, so that any agreement with an in-process permit is the gate's work.

use std::task::{Context, Waker};
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use crate::base::{MILLISECOND, Micros, limits};
use crate::{Admission, Call, DetachedPermit, Error, Finish, Gate, LeaseLost, Paused, PermitToken};

const PAUSE_AFTER_A_STORE_ERROR: Micros = 100 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Client {
    permit: DetachedPermit,
    gate: Gate,
    token: PermitToken,
    /// `None` if the permit holds no lease. Dropping it stops the renewals.
    hold: Option<watch::Receiver<Hold>>,
    has_ended: bool,
}

/// What a client knows of its leases. Instants are on the gate's clock.
#[derive(Debug, Clone, Copy)]
struct Hold {
    /// When the latest request that was granted left.
    sent_at: Micros,
    ttl: Micros,
    told_loss: Option<LeaseLost>,
}

impl Hold {
    fn new(sent_at: Micros, ttl: Duration) -> Hold {
        Hold {
            sent_at,
            // The service gives whole milliseconds.
            ttl: limits::micros(ttl) / MILLISECOND * MILLISECOND,
            told_loss: None,
        }
    }

    fn after_sixths(&self, sixths: i64) -> Micros {
        self.sent_at + self.ttl * sixths / 6
    }

    fn loss(&self, now: Micros) -> Option<LeaseLost> {
        let counted_loss = (now >= self.after_sixths(5)).then_some(LeaseLost::Expired);
        self.told_loss.or(counted_loss)
    }
}

impl Client {
    /// As [`Call::acquire`]. `gate` must be the call's own.
    ///
    /// It runs by itself, so renewals start even if the behaviour is not looking.
    pub async fn acquire(gate: Gate, call: Call) -> Result<Admission<Client>, Error> {
        let (mut answer, answered) = oneshot::channel();
        run_in_background(&gate.clone(), async move {
            let sent_at = gate.scope.executor.now();
            let decision = tokio::select! {
                // First, since a permit that nobody takes up stays until its ttl.
                biased;
                decision = call.detach(None) => decision,
                () = answer.closed() => return,
            };
            let hold = |permit| Client::new(gate, permit, sent_at);
            drop(answer.send(decision.map(|admission| admission.map_permit(hold))));
        });
        answered.await.expect("the client's task has panicked")
    }

    fn new(gate: Gate, permit: DetachedPermit, sent_at: Micros) -> Client {
        let token: PermitToken = permit.token().to_string().parse().unwrap();
        let hold = permit.ttl().map(|ttl| {
            let (hold, watched) = watch::channel(Hold::new(sent_at, ttl));
            let (its_gate, token) = (gate.clone(), token.clone());
            run_in_background(&gate, async move {
                tokio::select! {
                    biased;
                    () = hold.closed() => {}
                    () = renew_until_lost(&its_gate, &token, &hold) => {}
                }
            });
            watched
        });
        Client {
            permit,
            gate,
            token,
            hold,
            has_ended: false,
        }
    }

    fn now(&self) -> Micros {
        self.gate.scope.executor.now()
    }

    pub fn is_lost(&self) -> bool {
        let is_lost = |hold: &watch::Receiver<Hold>| hold.borrow().loss(self.now()).is_some();
        self.hold.as_ref().is_some_and(is_lost)
    }

    pub async fn lost(&self) -> LeaseLost {
        let mut watched = self.hold.clone().expect("the permit holds a lease");
        loop {
            let hold = *watched.borrow_and_update();
            if let Some(cause) = hold.loss(self.now()) {
                return cause;
            }
            let executor = &self.gate.scope.executor;
            executor
                .before(hold.after_sixths(5), watched.changed())
                .await;
        }
    }

    pub fn time_left(&self) -> Option<Duration> {
        let expires_at = self.hold.as_ref()?.borrow().after_sixths(6);
        Some(limits::duration(expires_at - self.now()))
    }

    pub async fn settle(&self, key: &str, actual: u64) -> Result<(), Error> {
        self.token.settle(&self.gate, key, actual).await
    }

    pub fn set_exit_code(&self, code: i32) {
        self.token.set_exit_code(code);
    }

    pub fn set_note(&self, note: &str) -> Result<(), crate::InvalidInput> {
        self.token.set_note(note)
    }

    pub fn set_result(&self, result: &[u8]) {
        self.token.set_result(result);
    }

    pub async fn succeed(self) -> Finish {
        self.end(async |token, gate| token.succeed(gate).await)
            .await
    }

    pub async fn fail(self) -> Finish {
        match self.counted_loss() {
            Some(_) => self.retry().await,
            None => self.end(async |token, gate| token.fail(gate).await).await,
        }
    }

    pub async fn retry(self) -> Finish {
        self.end(async |token, gate| token.retry(gate).await).await
    }

    pub async fn pause(mut self, max: Duration) -> Result<Paused, Error> {
        self.let_go();
        self.token.pause(&self.gate, max).await
    }

    /// A loss that the client knows of by its own clock alone.
    fn counted_loss(&self) -> Option<LeaseLost> {
        let hold = *self.hold.as_ref()?.borrow();
        hold.loss(self.now()).filter(|_| hold.told_loss.is_none())
    }

    /// Repeats the ending through an outage, until the lease would have run out.
    async fn end(
        mut self,
        send: impl AsyncFn(&PermitToken, &Gate) -> Result<Option<LeaseLost>, Error>,
    ) -> Finish {
        let counted_loss = self.counted_loss();
        let gives_up_at = self.now() + self.time_left().map_or(0, limits::micros);
        self.let_go();
        let (token, gate) = (&self.token, &self.gate);
        loop {
            match send(token, gate).await {
                Ok(loss) => return Finish::new(counted_loss.or(loss), None),
                Err(Error::Store(error)) if error.is_transient() && self.now() < gives_up_at => {}
                Err(Error::Store(error)) => return Finish::new(counted_loss, Some(error)),
                Err(error) => panic!("an ending gave {error:?}"),
            }
        }
    }

    fn let_go(&mut self) {
        (self.hold, self.has_ended) = (None, true);
    }
}

impl std::ops::Deref for Client {
    type Target = DetachedPermit;

    fn deref(&self) -> &DetachedPermit {
        &self.permit
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if !self.has_ended {
            let (gate, token) = (self.gate.clone(), self.token.clone());
            run_in_background(&self.gate, async move { drop(token.retry(&gate).await) });
        }
    }
}

async fn renew_until_lost(gate: &Gate, token: &PermitToken, hold: &watch::Sender<Hold>) {
    let executor = &gate.scope.executor;
    let renew = async || {
        let sent_at = executor.now();
        match token.renew(gate).await {
            Ok(ttl) => hold.send_modify(|hold| *hold = Hold::new(sent_at, ttl.unwrap())),
            Err(Error::LeaseLost(cause)) => hold.send_modify(|hold| hold.told_loss = Some(cause)),
            Err(Error::Store(_)) => {
                let again_at = executor.now() + PAUSE_AFTER_A_STORE_ERROR;
                executor.sleep_until(again_at).await;
            }
            Err(error) => panic!("a renewal gave {error:?}"),
        }
    };
    // After a wait, only a renewal shows from when the lease counts.
    if executor.now() > hold.borrow().sent_at {
        renew().await;
    }
    loop {
        let known = *hold.borrow();
        executor.sleep_until(known.after_sixths(2)).await;
        if known.loss(executor.now()).is_some() {
            return;
        }
        executor.before(known.after_sixths(5), renew()).await;
    }
}

/// Starts `task` on this thread, so that requests leave in the order in which a behaviour made
/// them. It goes on on the gate's, where the manual clock waits for it.
fn run_in_background(gate: &Gate, task: impl Future<Output = ()> + Send + 'static) {
    let (executor, mut task) = (&gate.scope.executor, Box::pin(task));
    executor.prepare().unwrap();
    let mut context = Context::from_waker(Waker::noop());
    if task.as_mut().poll(&mut context).is_pending() {
        executor.spawn(task);
    }
}
