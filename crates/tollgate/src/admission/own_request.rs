//! The request that a call issues for itself, when it comes to a `latest` with no ticket.

use super::digest;
use crate::base::Text;
use crate::protocol::{Cancel, Plan, Step, TicketRef};

#[derive(Default)]
pub(super) struct OwnRequest {
    /// Set while an issue has gone unanswered, and so may have taken effect.
    recall: Option<Step>,
    ticket: Option<TicketRef>,
}

/// Every copy of a call has the same, and so gets the same ticket.
fn receipt(call: &str, blank: &TicketRef) -> Text {
    digest(&(call, &blank.key))
}

pub(super) fn issuing(call: &str, blank: &TicketRef) -> Step {
    let (receipt, blank) = (receipt(call, blank), blank.clone());
    Step::Issue { receipt, blank }
}

impl OwnRequest {
    pub fn ticket(&self) -> Option<&TicketRef> {
        self.ticket.as_ref()
    }

    pub fn doubt(&mut self, call: &str, plan: &Plan) {
        self.recall = plan.unissued().map(|blank| Step::Recall {
            receipt: receipt(call, blank),
            blank: blank.clone(),
        });
    }

    pub fn receive(&mut self, plan: &mut Plan, id: i64, number: i64) {
        self.recall = None;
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

    /// The step that takes it back, so that an earlier request can run.
    pub fn withdrawal(&self, new_id: impl FnOnce() -> Text) -> Option<Step> {
        let cancel = |ticket: &TicketRef| Step::Cancel {
            receipt: new_id(),
            ticket: ticket.clone(),
            how: Cancel::Withdraw,
        };
        self.recall.clone().or_else(|| self.ticket().map(cancel))
    }
}
