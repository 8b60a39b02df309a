//! A link between a gate and a real store, with faults that a behaviour switches on.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::Fault;
use crate::protocol::{KeyedRule, Reply, Request, Step};
use crate::store::{Names, Pending, Scan, Store};
use crate::{ManualClock, StoreError};

#[derive(Default)]
pub(super) struct Link {
    /// Steps fail at once, without reaching the store.
    pub is_cut: bool,
    /// Steps fail at once with an error that will not pass, as after a change of password.
    pub is_refused: bool,
    /// Steps are never answered, and never reach the store.
    pub is_hung: bool,
    /// As `is_hung`, for the steps of histories and observed rules alone.
    pub hangs_side_steps: bool,
    /// The next step takes effect, but its reply is lost.
    pub drops_next_reply: bool,
    /// The next step times out, and stays in `held` until the behaviour delivers it.
    pub holds_next_request: bool,
    pub held: Option<Arc<Request>>,
    /// How long each reply takes, on the manual clock.
    pub reply_delay: Duration,
    /// How many steps have reached the store.
    pub steps: usize,
    /// How many have been sent, whether or not they reached it.
    pub sendings: usize,
}

#[derive(Clone)]
pub(super) struct Faulty {
    pub store: Arc<dyn Store>,
    pub link: Arc<Mutex<Link>>,
    pub clock: ManualClock,
}

impl Faulty {
    /// The manual clock stands still while a real store works, so the gate's own retries, which
    /// wait on that clock, cannot get it past a busy file or a connection that is still opening.
    async fn patiently<'a, T>(&self, send: impl Fn() -> Pending<'a, T>) -> Result<T, StoreError> {
        let _busy = self.clock.busy();
        for _ in 0..500 {
            match send().await {
                Err(error) if error.is_transient() => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                result => return result,
            }
        }
        send().await
    }
}

fn is_side_step(step: &Step) -> bool {
    match step {
        Step::Admit(admit) => admit.rules.iter().any(KeyedRule::is_observed),
        Step::Renew { rules, .. } => rules.iter().any(KeyedRule::is_observed),
        Step::Finish(finish) => finish.rules.iter().any(KeyedRule::is_observed),
        step => matches!(step, Step::NoteRun(_)),
    }
}

impl Store for Faulty {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        let fail = |fault, message| -> Pending<'_, Reply> {
            Box::pin(async move { Err(StoreError::new(fault, message)) })
        };
        let mut link = self.link.lock();
        link.sendings += 1;
        if link.is_refused {
            return fail(Fault::Unusable, "the password is wrong");
        }
        if link.is_cut {
            return fail(Fault::Unavailable, "the link is cut");
        }
        if link.is_hung || (link.hangs_side_steps && is_side_step(&request.step)) {
            return Box::pin(std::future::pending());
        }
        if std::mem::take(&mut link.holds_next_request) {
            link.held = Some(request);
            return fail(Fault::InDoubt, "the request is held up");
        }
        link.steps += 1;
        let drops_reply = std::mem::take(&mut link.drops_next_reply);
        let delay = crate::base::limits::micros(link.reply_delay);
        Box::pin(async move {
            let reply = self.patiently(|| self.store.step(request.clone())).await;
            self.clock.sleep_until(self.clock.elapsed() + delay).await;
            if drops_reply {
                return Err(StoreError::new(Fault::InDoubt, "the reply was lost"));
            }
            reply
        })
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        Box::pin(async move { self.patiently(|| self.store.scan(scan.clone())).await })
    }

    fn describe(&self) -> String {
        self.store.describe()
    }

    fn listen(&self, is_needed: bool) {
        self.store.listen(is_needed);
    }

    fn is_immediate(&self) -> bool {
        self.store.is_immediate()
    }
}
