//! Ending a permit of either kind.

use std::sync::Arc;

use super::{Holding, Scope};
use crate::protocol::{Answer, Ending, Granted, Step};
use crate::telemetry;
use crate::verdict::Finish;

impl Scope {
    /// Stops the renewals and starts to tell the store, both at once. `holding` is there if the
    /// permit lives in this process. The value is `None` if it had ended in another way.
    pub fn finish(
        &self,
        granted: &Arc<Granted>,
        holding: Option<&Arc<Holding>>,
        mut ending: Ending,
    ) -> impl Future<Output = Option<Finish>> + use<> {
        let state = holding.map(Holding::let_go).unwrap_or_default();
        let known_loss = state.lost;
        // The loss may be what made the work fail. The store does the same for one that it finds.
        if known_loss.is_some() && ending != Ending::Success {
            ending = Ending::Retry;
        }
        let told = granted.finish(ending, holding.is_some()).map(|step| {
            // A token's ending counts only once the store has said that it was the first.
            let mut uncounted = Some(step.ending.clone());
            if let Some(ending) = uncounted.take_if(|_| holding.is_some()) {
                telemetry::ended(&granted.plan.guard, &ending);
            }
            // Otherwise a resend finds no lease, because the first sending has freed it.
            let is_repeatable = step.leaves_receipt || matches!(step.ending, Ending::Pause { .. });
            let deadline = self.step_deadline().max(state.expires_at);
            let (scope, granted) = (self.clone(), granted.clone());
            self.run(async move {
                let sent = scope.send(Step::Finish(step), deadline, || true).await;
                let reply = sent.reply?;
                if let Some(ending) = uncounted.filter(|_| reply.answer != Answer::Late) {
                    telemetry::ended(&granted.plan.guard, &ending);
                }
                let is_news = known_loss.is_none() && (is_repeatable || !sent.is_in_doubt);
                let loss = (is_news && reply.answer == Answer::Found(false))
                    .then(|| granted.cause_of_loss(reply.now))
                    .inspect(|cause| telemetry::lease_lost(&granted.plan.guard, *cause));
                Ok((reply.answer != Answer::Late).then_some(loss))
            })
        });
        async move {
            let Some(told) = told else {
                return Some(Finish::new(known_loss, None));
            };
            Some(match told.await {
                Ok(found_loss) => Finish::new(known_loss.or(found_loss?), None),
                Err(error) => Finish::new(known_loss, Some(error)),
            })
        }
    }
}
