//! One request for a permit, which a reload or a crowd may reach while it waits.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tollgate::{Error, Objection, Policy, WaitHandle};

use super::ask::Ask;
use super::lock;
use super::reply::{CouldNotWait, Problem};
use super::service::Service;

pub struct WaitingRequest {
    pub ask: Ask,
    pub handle: WaitHandle,
    /// Held while the handle is changed.
    state: Mutex<WaitState>,
}

struct WaitState {
    judged_by: Arc<Policy>,
    is_crowded_out: bool,
    /// Why the policy can no longer judge the request, such as that its guard is gone.
    unjudgeable: Option<Problem>,
}

impl WaitingRequest {
    pub fn new(ask: Ask, judged_by: Arc<Policy>, max_wait: Duration) -> WaitingRequest {
        let state = WaitState {
            judged_by,
            is_crowded_out: false,
            unjudgeable: None,
        };
        WaitingRequest {
            handle: WaitHandle::new(ask.waited, max_wait),
            ask,
            state: Mutex::new(state),
        }
    }

    /// Has the call judged by the service's policy, if that has changed.
    pub fn follow_policy(&self, service: &Service) {
        let mut state = lock(&self.state);
        let policy = service.policy();
        if Arc::ptr_eq(&state.judged_by, &policy) {
            return;
        }
        let call = self.ask.call(&service.gate, &policy);
        state.judged_by = policy;
        if let Err(problem) = call.and_then(|call| Ok(self.handle.revise(call)?)) {
            state.unjudgeable = Some(problem);
            // Dropping the call instead could lose a permit that it has just been granted.
            self.handle.end_wait();
        }
    }

    pub fn crowd_out(&self) {
        let mut state = lock(&self.state);
        state.is_crowded_out = true;
        self.handle.end_wait();
    }

    pub fn explain(&self, refusal: Objection) -> Problem {
        let mut state = lock(&self.state);
        if let Some(problem) = state.unjudgeable.take() {
            return problem;
        }
        let is_cut_short = self.handle.has_cut_short(&refusal);
        let problem = Problem::from(Error::Refused(refusal));
        match (is_cut_short, state.is_crowded_out) {
            (false, _) => problem,
            (true, true) => problem.could_not_wait(CouldNotWait::Crowded),
            (true, false) => problem.could_not_wait(CouldNotWait::MaxWait),
        }
    }
}
