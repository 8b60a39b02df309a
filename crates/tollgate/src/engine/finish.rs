//! Settling and ending a permit of either kind.

use std::sync::Arc;

use super::{Answered, Holding, Scope};
use crate::base::{LeaseLost, Micros};
use crate::protocol::{Answer, Ending, FinishStep, Granted, Step};
use crate::telemetry;
use crate::verdict::Finish;

/// What the store said of an ending.
enum Told {
    /// With the loss that it found, if the holder did not know.
    Recorded(Option<LeaseLost>),
    /// The permit had ended in another way.
    Late,
}

impl Scope {
    /// Corrects a cost under the enforced rate on `key`, and under the observed one.
    pub async fn settle(&self, granted: &Granted, key: &str, actual: i64) -> Answered<()> {
        let observed = granted
            .observed_at
            .and_then(|_| granted.observation().settlement(key, actual));
        let observed = observed.map(|step| self.start_aside([step]));
        if let Some(step) = granted.settlement(key, actual) {
            self.ask(step).await?;
        }
        if let Some(settled) = observed.filter(|_| self.prepare().is_ok()) {
            self.executor
                .before(self.patience_ends_at(granted), settled)
                .await;
        }
        Ok(())
    }

    /// Stops the renewals and starts to tell the store, both at once. `holding` is there if the
    /// permit lives in this process. The value is `None` if it had ended in another way.
    pub fn finish(
        &self,
        granted: &Arc<Granted>,
        holding: Option<&Arc<Holding>>,
        mut ending: Ending,
    ) -> impl Future<Output = Option<Finish>> + use<> {
        let state = holding.map(Holding::let_go).unwrap_or_default();
        let (known_loss, is_watched) = (state.lost, holding.is_some());
        // The loss may be what made the work fail. The store does the same for one that it finds.
        if known_loss.is_some() && ending != Ending::Success {
            ending = Ending::Retry;
        }
        let step = granted.finish(ending.clone(), is_watched);
        let is_counted = step.is_some();
        if is_counted && is_watched {
            telemetry::ended(&granted.plan.guard, &ending);
        }
        let has_side_steps = granted.has_side_steps() && known_loss != Some(LeaseLost::Forked);
        let told = (step.is_some() || has_side_steps).then(|| {
            let deadline = self.step_deadline().max(state.expires_at);
            let (scope, granted) = (self.clone(), granted.clone());
            self.run(async move {
                let told = match step {
                    Some(step) => {
                        scope
                            .tell(&granted, step, deadline, known_loss.is_some())
                            .await?
                    }
                    None => Told::Recorded(None),
                };
                if let Told::Recorded(loss) = told {
                    // A token's ending counts only once the store has said that it was the first.
                    if is_counted && !is_watched {
                        telemetry::ended(&granted.plan.guard, &ending);
                    }
                    if has_side_steps {
                        let is_lost = known_loss.or(loss).is_some();
                        // Boxed, so that other endings do not pay for moving it about.
                        Box::pin(scope.end_side_steps(&granted, &ending, is_lost)).await;
                    }
                }
                Ok(told)
            })
        });
        async move {
            let Some(told) = told else {
                return Some(Finish::new(known_loss, None));
            };
            match told.await {
                Ok(Told::Recorded(loss)) => Some(Finish::new(known_loss.or(loss), None)),
                Ok(Told::Late) => None,
                Err(error) => Some(Finish::new(known_loss, Some(error))),
            }
        }
    }

    async fn tell(
        &self,
        granted: &Granted,
        step: FinishStep,
        deadline: Micros,
        knows_of_loss: bool,
    ) -> Answered<Told> {
        // Otherwise a resend finds no lease, because the first sending has freed it.
        let is_repeatable = step.leaves_receipt || matches!(step.ending, Ending::Pause { .. });
        let sent = self.send(Step::Finish(step), deadline, || true).await;
        let reply = sent.reply?;
        if reply.answer == Answer::Late {
            return Ok(Told::Late);
        }
        let is_news = !knows_of_loss && (is_repeatable || !sent.is_in_doubt);
        let loss = (is_news && reply.answer == Answer::Found(false))
            .then(|| granted.cause_of_loss(&reply))
            .inspect(|cause| telemetry::lease_lost(&granted.plan.guard, *cause));
        Ok(Told::Recorded(loss))
    }
}
