//! The steps that go beside a permit's own: those of its history and of its observed rules.
//!
//! They are apart from the admission, so that a busy or damaged record of theirs can never refuse
//! a call or cost it a lease. The caller waits for them only briefly, and they go on without it.

use std::sync::Arc;

use super::{Answered, Holding, Scope};
use crate::admission::Admitted;
use crate::base::{FOREVER, Micros};
use crate::protocol::{Ending, Granted, Step};

impl Scope {
    /// When a caller stops waiting. It is before the first renewal of a new permit is due.
    pub(super) fn patience_ends_at(&self, granted: &Granted) -> Micros {
        let sixth_of_ttl = granted.after_sixths(1, 0, 0);
        self.executor.now() + (self.store_timeout / 4).min(sixth_of_ttl)
    }

    /// Starts the steps at once. The future only waits for them.
    pub(super) fn start_aside<Steps: IntoIterator<Item = Step>>(
        &self,
        steps: Steps,
    ) -> impl Future<Output = ()> + use<Steps> {
        let start = |step| {
            let scope = self.clone();
            self.run(async move { scope.send_aside(step).await })
        };
        let started = Vec::from_iter(steps.into_iter().map(start));
        async move {
            for reply in started {
                let _: Answered<_> = reply.await;
            }
        }
    }

    pub(super) async fn begin_side_steps(&self, admitted: &mut Admitted) {
        let deadline = self.patience_ends_at(&admitted.granted);
        let run = self.run_step(&admitted.granted, admitted.label.as_ref(), None);
        let noted = self.start_aside(run);
        self.observe(admitted, deadline).await;
        self.executor.before(deadline, noted).await;
    }

    /// Shows that the run is alive.
    pub fn renew_side_steps(&self, granted: &Granted) -> impl Future<Output = ()> + use<> {
        let observation = granted.observation();
        let renewal = observation.has_lease().then(|| observation.renewal(true));
        self.start_aside(
            [self.run_step(granted, None, None), renewal]
                .into_iter()
                .flatten(),
        )
    }

    /// Starts the steps at once. The future only waits for them, briefly.
    pub(super) fn end_side_steps(
        &self,
        granted: &Granted,
        ending: &Ending,
        is_lost: bool,
    ) -> impl Future<Output = ()> + use<> {
        let run = self.run_step(
            granted,
            None,
            Some(super::history::outcome(ending, is_lost)),
        );
        let release = granted.observation().finish(Ending::Retry, true);
        let ended = self.start_aside([run, release.map(Step::Finish)].into_iter().flatten());
        let (scope, deadline) = (self.clone(), self.patience_ends_at(granted));
        async move {
            scope.executor.before(deadline, ended).await;
        }
    }

    /// Renews a permit's side steps for as long as it is held in this process. The keeper does
    /// not, since they may have leases when the permit has none.
    pub(super) fn tend_side_steps(&self, holding: &Arc<Holding>) {
        let (scope, holding) = (self.clone(), holding.clone());
        let granted = holding.admitted.granted.clone();
        let observation = granted.observation();
        let observed_interval = match observation.has_lease() {
            true => observation.after_sixths(2, FOREVER, 0),
            false => FOREVER,
        };
        let interval = observed_interval.min(self.run_interval(&granted));
        if interval >= FOREVER {
            return;
        }
        let mut next = holding.admitted.sent_at + interval;
        self.executor.spawn(Box::pin(async move {
            while scope
                .executor
                .before(next, holding.ended.notified())
                .await
                .is_none()
                && !holding.state().is_over()
            {
                next = scope.executor.now() + interval;
                scope.renew_side_steps(&granted).await;
            }
        }));
    }
}
