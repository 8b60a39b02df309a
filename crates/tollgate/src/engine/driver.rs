//! Runs an [`Applicant`] against the store.
//!
//! It is a task of the gate's, which outlives a caller who stops waiting. So whatever an abandoned
//! call took or joined is always given back.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use scopeguard::ScopeGuard;
use tokio::sync::oneshot;

use super::controls::Assumption;
use super::lines::{LineWatch, Sleeper};
use super::{PlanChanges, Scope};
use crate::admission::{Admitted, Applicant, Application, Next, Stock};
use crate::protocol::{Ending, Step, control_ids};
use crate::telemetry;
use crate::verdict::{Decision, Objection};

pub(crate) type OnWait = Box<dyn FnMut(&Objection) + Send>;

impl Scope {
    /// `make_permit` runs in the gate's task, so renewals start even if the caller is busy.
    pub fn apply<P: Send + 'static>(
        &self,
        application: Application,
        on_wait: Option<OnWait>,
        plan_changes: Option<Arc<PlanChanges>>,
        make_permit: fn(Scope, Admitted) -> P,
    ) -> impl Future<Output = Decision<P>> {
        let sleeper = Arc::new(Sleeper::new(plan_changes));
        // Before the future is made, which would otherwise carry a copy of the whole applicant.
        let started = self.start_applying(application, on_wait, sleeper.clone(), make_permit);
        let if_cancelled = scopeguard::guard(sleeper, |sleeper| {
            if self.origin.is_here() {
                let _ = sleeper.abandoned.set(self.executor.unflushed());
                sleeper.bell.notify_one();
            }
        });
        async move {
            let decision = match started {
                ControlFlow::Continue(receiver) => self.receive(receiver).await,
                ControlFlow::Break(decision) => Ok(decision),
            };
            ScopeGuard::into_inner(if_cancelled);
            decision?
        }
    }

    /// Breaks with the decision if there is no thread to run the task.
    fn start_applying<P: Send + 'static>(
        &self,
        application: Application,
        on_wait: Option<OnWait>,
        sleeper: Arc<Sleeper>,
        make_permit: fn(Scope, Admitted) -> P,
    ) -> ControlFlow<Decision<P>, oneshot::Receiver<Decision<P>>> {
        let (now, is_check) = (self.executor.now(), application.is_check);
        // Boxed, since it is large and its task is moved about.
        let mut applicant = Box::new(Applicant::new(
            application,
            self.new_id(),
            &self.process,
            now,
        ));
        let deliver = move |scope: &Scope, decision: Decision<Admitted>| {
            let make = |admitted: Admitted| {
                if admitted.is_degraded() {
                    telemetry::degraded(&admitted.granted.plan.guard, &scope.warnings, now);
                }
                make_permit(scope.clone(), admitted)
            };
            Ok(decision?.map(make))
        };
        if let Err(error) = self.prepare() {
            return ControlFlow::Break(match self.origin.is_here() {
                true => deliver(self, applicant.without_store(self.logged(error))),
                false => Err(error.into()),
            });
        }
        let (send, receive) = oneshot::channel();
        let scope = self.clone();
        self.executor.start(async move {
            let mut decision = scope.drive(&mut applicant, &sleeper, on_wait).await;
            if let Some(Ok(Ok(admitted))) = &mut decision
                && admitted.granted.has_side_steps()
                && !is_check
                && !send.is_closed()
            {
                Box::pin(scope.begin_side_steps(admitted)).await;
                // Another copy's caller may be running under this grant.
                if send.is_closed() && !applicant.has_copies() {
                    drop(scope.end_side_steps(&admitted.granted, &Ending::Retry, false));
                }
            }
            let decision = decision.filter(|_| !send.is_closed());
            if let Some((step, life)) = applicant.leftover(decision.is_some()) {
                scope.clean_up(step, life);
            }
            if !matches!(decision, Some(Ok(_)))
                && let Some((step, life)) = applicant.stray_request(|| scope.new_id())
            {
                scope.clean_up(step, life);
            }
            if let Some(decision) = decision {
                let decision = deliver(&scope, decision);
                scope.executor.let_others_pass().await;
                drop(send.send(decision));
            }
        });
        ControlFlow::Continue(receive)
    }

    /// `None` if the caller has gone.
    async fn drive(
        &self,
        applicant: &mut Applicant,
        sleeper: &Arc<Sleeper>,
        mut on_wait: Option<OnWait>,
    ) -> Option<Decision<Admitted>> {
        let is_wanted = || sleeper.abandoned.get().is_none();
        let mut watch = LineWatch::new(self, sleeper);
        applicant.controls = self.known_controls(applicant.plan());
        for attempt in (1..).take_while(|_| is_wanted()) {
            sleeper.asleep_after.store(0, SeqCst);
            if let Some(plan_changes) = &sleeper.plan_changes {
                plan_changes.deliver(applicant);
            }
            let now = self.executor.now();
            let step = applicant.step(now, self.store_time());
            // Before sending, since a wake-up can overtake the reply that refuses the call.
            watch.follow(applicant);
            let plan = applicant.plan();
            let sent = match step {
                Step::Admit(call) if self.prefetches(plan) && Stock::suits(&call) => {
                    Box::pin(self.send_or_serve(plan, call, is_wanted)).await
                }
                step => self.send(step, self.deadline_from(now), is_wanted).await,
            };
            match applicant.hear(sent, self.executor.now(), || self.new_id()) {
                Next::Step => {}
                Next::Steer => {
                    let ids = control_ids(&applicant.plan().guard, &applicant.plan().rules);
                    self.remember_controls(&ids, &applicant.controls);
                }
                Next::Stop(decision) => return Some(decision),
                Next::Sleep(alarm, objection) => {
                    *sleeper.assumption.lock() = Some(Assumption::of(applicant));
                    watch.follow(applicant);
                    if let Some(plan_changes) = &sleeper.plan_changes {
                        plan_changes.note_sleep(objection.as_ref());
                    }
                    if let Some((report, objection)) = on_wait.as_mut().zip(objection) {
                        report(&objection);
                    }
                    sleeper.asleep_after.store(attempt, SeqCst);
                    self.executor.before(alarm, sleeper.bell.notified()).await;
                    applicant.controls = self.known_controls(applicant.plan());
                }
            }
        }
        None
    }
}
