//! A permit that lives in this process: its renewals, and its loss.
//!
//! A holder counts from when it *sent* the request, which is no later than the store starts
//! counting, and gives up a sixth of the ttl early. So it learns of a loss before the store admits
//! anyone else. Instants are on the gate's steady clock.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll, ready};

use tokio::sync::Notify;

use super::Scope;
use crate::admission::Admitted;
use crate::base::{FOREVER, LeaseLost, Micros, Mutex, SECOND, Text};
use crate::protocol::Answer;
use crate::telemetry;

pub(crate) struct Holding {
    pub scope: Scope,
    pub admitted: Admitted,
    pub wants_retry: AtomicBool,
    /// The rate keys whose cost has been corrected.
    pub settled: Mutex<Vec<Text>>,
    admitted_at: Micros,
    pub(super) state: Mutex<HoldingState>,
    told: Notify,
    /// Stops the task that tends its side steps.
    pub(super) ended: Notify,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct HoldingState {
    /// The first instant at which the store may admit somebody else.
    pub expires_at: Micros,
    pub(super) gives_up_at: Micros,
    pub lost: Option<LeaseLost>,
    pub has_ended: bool,
    pub awaits_renewal: bool,
    /// Its place in the keeper's agenda.
    pub(super) due: Option<Micros>,
}

impl HoldingState {
    pub(super) fn is_over(&self) -> bool {
        self.has_ended || self.lost.is_some()
    }
}

impl Holding {
    /// Starts to renew an admission's leases, if it has any.
    pub fn new(scope: Scope, admitted: Admitted) -> Arc<Holding> {
        // A resend finds an earlier sending's grant, and restarts only the leases that are renewed.
        let age = (admitted.answered_at - admitted.grant.at).max(0);
        let holding = Arc::new(Holding {
            admitted_at: admitted.sent_at - age,
            scope,
            admitted,
            wants_retry: AtomicBool::new(false),
            settled: Mutex::default(),
            state: Mutex::default(),
            told: Notify::new(),
            ended: Notify::new(),
        });
        match holding.admitted.granted.has_lease() {
            true => holding.count_from(holding.admitted.sent_at),
            false => holding.state.lock().gives_up_at = FOREVER,
        }
        if holding.admitted.granted.has_side_steps() {
            holding.scope.tend_side_steps(&holding);
        }
        holding
    }

    fn hold_ends_at(&self) -> Micros {
        self.admitted_at + self.admitted.granted.plan.max_hold()
    }

    fn count_from(self: &Arc<Self>, sent_at: Micros) {
        let (granted, mut state) = (&self.admitted.granted, self.state.lock());
        let after_sixths = |sixths| granted.after_sixths(sixths, self.admitted_at, sent_at);
        (state.expires_at, state.awaits_renewal) = (after_sixths(6), false);
        state.gives_up_at = after_sixths(5).min(self.hold_ends_at());
        drop(state);
        let renewal = granted.after_sixths(2, FOREVER, sent_at);
        self.scope.book(self, renewal);
    }

    pub(super) async fn renew(self: Arc<Self>) {
        let (granted, deadline) = (&self.admitted.granted, self.state().gives_up_at);
        let (step, is_wanted) = (granted.renewal(true), || !self.state().is_over());
        self.state.lock().awaits_renewal = true;
        let sent = self.scope.send(step, deadline, is_wanted).await;
        match sent.reply {
            // Even an error that needs a person may be mended within the ttl.
            Err(_) => self.scope.book(&self, self.scope.executor.now() + SECOND),
            Ok(reply) if reply.answer != Answer::Found(true) => {
                self.lose(granted.cause_of_loss(&reply));
            }
            Ok(_) if is_wanted() => self.count_from(sent.at),
            Ok(_) => {}
        }
    }

    /// Reads the clock itself, so that a holder who was frozen knows before the keeper has run.
    pub fn state(&self) -> HoldingState {
        if !self.scope.origin.is_here() {
            let lost = Some(LeaseLost::Forked);
            return HoldingState {
                lost,
                ..HoldingState::default()
            };
        }
        let state = *self.state.lock();
        match state.gives_up_at {
            at if state.is_over() || self.scope.executor.now() < at => state,
            at if at == self.hold_ends_at() => self.lose(LeaseLost::MaxHold),
            _ => self.lose(LeaseLost::Expired),
        }
    }

    fn lose(&self, cause: LeaseLost) -> HoldingState {
        let mut state = self.state.lock();
        if state.is_over() {
            return *state;
        }
        state.lost = Some(cause);
        drop(state);
        telemetry::lease_lost(&self.admitted.granted.plan.guard, cause);
        self.told.notify_waiters();
        *self.state.lock()
    }

    pub async fn lost(&self) -> LeaseLost {
        let mut told = std::pin::pin!(self.told.notified());
        // It looks at each poll, so that work that was frozen past its lease gets no further step.
        let poll = |context: &mut Context| loop {
            if let Some(cause) = self.state().lost {
                return Poll::Ready(cause);
            }
            ready!(told.as_mut().poll(context));
        };
        std::future::poll_fn(poll).await
    }

    /// Stops the renewals, and says how things stood then.
    pub(super) fn let_go(self: &Arc<Self>) -> HoldingState {
        if self.state().lost != Some(LeaseLost::Forked) {
            self.state.lock().has_ended = true;
            self.scope.book(self, FOREVER);
            self.ended.notify_one();
        }
        self.state()
    }
}
