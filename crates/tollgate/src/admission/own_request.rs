//! The request that a call issues for itself, when it comes to a `latest` with no ticket.

use super::digest;
use crate::base::{Micros, Text};
use crate::protocol::{Cancel, Plan, Step, TicketRef};
use crate::rules::RECEIPT_LIFE;

#[derive(Default)]
pub(super) struct OwnRequest {
    /// A step that went unanswered, and so may have issued it.
    unanswered: Option<Step>,
    ticket: Option<TicketRef>,
}

/// Every copy of a call sends the same step, and so gets the same ticket.
pub(super) fn issuing(call: &str, blank: &TicketRef) -> Step {
    Step::Issue {
        receipt: digest(&(call, &blank.key)),
        blank: blank.clone(),
    }
}

impl OwnRequest {
    pub fn ticket(&self) -> Option<&TicketRef> {
        self.ticket.as_ref()
    }

    pub fn doubt(&mut self, call: &str, plan: &Plan) {
        self.unanswered = plan.unissued().map(|blank| issuing(call, blank));
    }

    pub fn receive(&mut self, plan: &mut Plan, id: i64, number: i64) {
        self.unanswered = None;
        self.ticket = plan.unissued().map(|blank| blank.issued_as(id, number));
        self.lend_to(plan);
    }

    /// A plan that is revised for the same key is no new request.
    pub fn lend_to(&self, plan: &mut Plan) {
        if let Some(ticket) = &self.ticket
            && plan.unissued().is_some_and(|blank| blank.key == ticket.key)
        {
            plan.set_ticket(ticket.clone());
        }
    }

    /// The step that takes it back, so that an earlier request can run, and for how long to try.
    pub fn withdrawal(&self, new_id: impl FnOnce() -> Text) -> Option<(Step, Micros)> {
        let cancel = |ticket: &TicketRef| Step::Cancel {
            request: new_id(),
            ticket: ticket.clone(),
            how: Cancel::Done,
        };
        let step = self.unanswered.clone();
        // Past its receipt's life, a resend would issue a second request.
        Some((
            step.or_else(|| self.ticket().map(cancel))?,
            RECEIPT_LIFE / 2,
        ))
    }
}
