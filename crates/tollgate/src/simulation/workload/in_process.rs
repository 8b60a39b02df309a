//! Work under a permit that the gate renews.

use fastrand::Rng;
use tollgate_checker::{Event, How, PermitKind, Rule, Time};

use super::api::{Admission, Call, Context, Error, Finish, Outcome};
use super::guards::Draft;
use super::work::{Request, Run, Working, any_ending};
use super::{Host, duration};

impl<H: Host> Run<'_, H> {
    pub async fn by_closure(&self, call: Call, mut rng: Rng) -> bool {
        let how = any_ending(&mut rng);
        let work = |context: Context| async move {
            self.work(&context, how, &mut rng).await;
            match how {
                How::Success => Ok(()),
                How::Failure => Err(()),
                _ => {
                    context.retry(());
                    Err(())
                }
            }
        };
        match call.run(work).await {
            Ok(Outcome::Done(done)) => self.note_finish(done.finish()),
            Err(Error::Work { finish, .. }) => self.note_finish(&finish),
            Ok(Outcome::Skipped(objection)) => return self.denied(&objection, true),
            Err(error) => return self.failed(&error),
        }
        false
    }

    pub async fn by_permit(&self, call: Call, mut rng: Rng) -> bool {
        let permit = match call.acquire().await {
            Ok(Admission::Admitted(permit)) => permit,
            Ok(Admission::Skipped(objection)) => return self.denied(&objection, true),
            Err(error) => return self.failed(&error),
        };
        let how = self.any_ending_or_pause(permit.time_left().is_some(), &mut rng);
        self.work(&permit, how, &mut rng).await;
        match how {
            How::Success => self.note_finish(&permit.succeed().await),
            How::Failure => self.note_finish(&permit.fail().await),
            How::Retry if rng.bool() => self.note_finish(&permit.retry().await),
            How::Retry => drop(permit),
            How::Pause { max } => match permit.pause(duration(max)).await {
                Ok(paused) => self.paused(paused),
                Err(Error::LeaseLost(_)) => self.finished(false, true),
                Err(_) => {}
            },
        }
        false
    }

    async fn work(&self, context: &Context, how: How, rng: &mut Rng) {
        let host = &self.lane.host;
        let mut working = self.begin(context);
        context.set_result(self.id.to_le_bytes());
        let length = self.any_length(rng);
        let ends_at = host.now() + length;
        while self.holds(context).await && host.now() < ends_at {
            // The gap between looking and writing, in which a paused process goes stale.
            let gap = rng.i64(1..=length.min(self.ttl() / 4));
            host.sleep(gap.min(ends_at - host.now()).max(1)).await;
            self.write(|key| context.fence_of(key));
        }
        self.enter_again(context.owner()).await;
        if let Some((key, actual)) = self.any_settlement(&context.windows(), rng) {
            let _ = context.settle(&key, actual).await;
        }
        working.how = how;
    }

    fn begin(&self, context: &Context) -> Working<'_, H> {
        let fences = self.fences(|key| context.fence_of(key));
        self.admitted(fences, context.bucket(), &context.windows())
    }

    async fn holds(&self, context: &Context) -> bool {
        let now = self.lane.host.now();
        let time_left = context.time_left();
        if context.is_lost() {
            self.lost(context.lost().await);
            return false;
        }
        if let Some(time_left) = time_left {
            // A lease that is not lost has a sixth of its ttl left. An eighth of the ttl is allowed
            // for a gate whose clock runs slowly.
            let ttl = self.ttl();
            let until = now + (time_left.as_micros() as Time).max(ttl / 6) - ttl / 8;
            self.lane.record(Event::Holds {
                call: self.id,
                until,
            });
        }
        true
    }

    /// Enters its first lock again as `owner`, if it was chosen to.
    pub async fn enter_again(&self, owner: &str) {
        let mut rules = self.request.draft.rules.iter();
        let lock = rules.find(|rule| matches!(rule, Rule::Lock { .. }));
        let Some((id, lock)) = self.nested_id.zip(lock) else {
            return;
        };
        let request = Request::new(Draft::of(vec![lock.clone()]));
        let call = self.lane.gate.call(&request.draft.build(), &());
        let nested = Run::start(self.lane, id, request, PermitKind::InProcess, Some(self.id));
        match call.owner(owner).acquire().await {
            Ok(admission) => {
                let permit = admission.permit().expect("a lock never skips");
                let working = nested.begin(&permit);
                nested.holds(&permit).await;
                drop(working);
                nested.note_finish(&permit.retry().await);
            }
            Err(error) => drop(nested.failed(&error)),
        }
    }

    fn note_finish(&self, finish: &Finish) {
        self.finished(finish.is_recorded(), finish.lease_lost().is_some());
    }
}
