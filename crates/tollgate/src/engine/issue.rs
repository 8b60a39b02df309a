//! Issuing a ticket that is cancelled again unless it reaches its caller.

use scopeguard::ScopeGuard;

use super::{Answered, Scope};
use crate::base::Text;
use crate::protocol::{Answer, Step, TicketRef};
use crate::rules::RECEIPT_LIFE;

impl Scope {
    /// Numbers `blank`. Nothing is cancelled under a caller's own `receipt`, which it can repeat.
    pub async fn issue(&self, blank: TicketRef, receipt: Option<Text>) -> Answered<TicketRef> {
        let (scope, is_repeatable) = (self.clone(), receipt.is_some());
        let receipt = receipt.unwrap_or_else(|| self.new_id());
        let step = Step::Issue {
            receipt: receipt.clone(),
            blank: blank.clone(),
        };
        let task = async move {
            let deadline = scope.step_deadline();
            let sent = scope.send(step.clone(), deadline, || true).await;
            if sent.reply.is_err() && sent.is_in_doubt && !is_repeatable {
                let undoing = match blank.latest {
                    Some(_) => Step::Recall {
                        receipt,
                        blank: blank.clone(),
                    },
                    None => step,
                };
                // Past its receipt's life, a resend would issue a second ticket.
                scope.clean_up(undoing, RECEIPT_LIFE / 2);
            }
            let issued = match sent.reply?.answer {
                Answer::Issued { id, number } => blank.issued_as(id, number),
                answer => return Err(answer.unexpected()),
            };
            Ok(scopeguard::guard(issued, move |undelivered| {
                if !is_repeatable && scope.origin.is_here() {
                    scope.discard(undelivered);
                }
            }))
        };
        self.run(task).await.map(ScopeGuard::into_inner)
    }
}
