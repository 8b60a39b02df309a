//! What passes between a waiting call and whoever may change its plan.

use std::sync::{Arc, OnceLock};

use tokio::sync::Notify;

use crate::admission::Applicant;
use crate::base::{Mutex, Text};
use crate::protocol::Plan;
use crate::verdict::Objection;

#[derive(Default)]
pub(crate) struct PlanChanges {
    /// The call sleeps on it.
    pub(super) bell: Arc<Notify>,
    latest: Mutex<Option<Plan>>,
    first_key: OnceLock<Text>,
    has_slept: Notify,
}

impl PlanChanges {
    /// Wakes the call, to be judged by `plan`.
    pub fn post(&self, plan: Plan) {
        *self.latest.lock() = Some(plan);
        self.bell.notify_one();
    }

    pub(super) fn deliver(&self, applicant: &mut Applicant) {
        if let Some(plan) = self.latest.lock().take() {
            applicant.revise(plan);
        }
    }

    pub(super) fn note_sleep(&self, objection: Option<&Objection>) {
        let key = objection.map_or("", Objection::key);
        if self.first_key.set(key.into()).is_ok() {
            self.has_slept.notify_one();
        }
    }

    pub async fn first_key(&self) -> &str {
        loop {
            match self.first_key.get() {
                Some(key) => return key,
                None => self.has_slept.notified().await,
            }
        }
    }
}
