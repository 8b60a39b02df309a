//! The steps that a gate really sends for common calls never need the full rules.

use std::time::Duration;

use compact_str::format_compact;

use super::super::keys::Keys;
use super::server::Server;
use crate::admission::{Admitted, Applicant, Application, Next, Sent};
use crate::base::{Micros, Reason, SECOND};
use crate::guard::NamedLimits;
use crate::protocol::{Answer, Ending, Reply, Request, Step};
use crate::{Algorithm, Every, Guard, GuardBuilder, Lock, Once, Period, RateLimit, Semaphore};

const NOW: Micros = 1_778_855_400 * SECOND;

struct Caller {
    server: Server,
    calls: usize,
    slow_steps: usize,
}

impl Caller {
    fn new() -> Caller {
        Caller {
            server: Server::start(),
            calls: 0,
            slow_steps: 0,
        }
    }

    fn send(&mut self, step: Step) -> Reply {
        let (namespace, gate) = ("shop".into(), "gate".into());
        let request = Request {
            namespace,
            gate,
            step,
        };
        let keys = Keys::new("shop", false);
        let (reply, is_fast) = self.server.run(&keys, &[request], NOW).remove(0);
        self.slow_steps += usize::from(!is_fast);
        reply
    }

    fn applicant(&mut self, guard: &Guard) -> Applicant {
        let application = Application {
            plan: guard.plan(&(), &NamedLimits::default()).unwrap(),
            owner: None,
            label: None,
            request_id: None,
            is_check: false,
            wants_reports: false,
        };
        self.calls += 1;
        Applicant::new(application, format_compact!("{}", self.calls), "host:1", 0)
    }

    fn attempt(&mut self, applicant: &mut Applicant) -> Next {
        let sent = Sent {
            reply: Ok(self.send(applicant.step(0, NOW))),
            is_in_doubt: false,
            at: 0,
        };
        applicant.hear(sent, 0, Default::default)
    }

    fn admit(&mut self, guard: &Guard) -> Result<Admitted, Reason> {
        let mut applicant = self.applicant(guard);
        let Next::Stop(Ok(verdict)) = self.attempt(&mut applicant) else {
            panic!("the call has no verdict");
        };
        verdict.map_err(|objection| objection.reason())
    }

    fn succeed(&mut self, admitted: &Admitted) {
        if let Some(finish) = admitted.granted.finish(Ending::Success, true) {
            assert_eq!(self.send(Step::Finish(finish)).answer, Answer::Found(true));
        }
    }
}

fn guard(rules: impl FnOnce(GuardBuilder<()>) -> GuardBuilder<()>) -> Guard {
    rules(Guard::builder("g")).build().unwrap()
}

fn rate(algorithm: Algorithm) -> Guard {
    let limit = RateLimit::new(1, Every::Minute).algorithm(algorithm);
    guard(|it| it.with_rate_limit(limit, move |()| format!("{algorithm:?}")))
}

#[test]
fn each_rule_is_admitted_refused_and_finished() {
    let lock = guard(|it| it.with_lock(Lock::new(), |()| "k"));
    let slot = guard(|it| it.with_semaphore(Semaphore::new(1), |()| "k"));
    let period = guard(|it| it.with_period(Period::new(Every::Day), |()| "k"));
    let once = guard(|it| it.with_once(Once::new(Duration::from_secs(60)), |()| "k"));
    let limited = Reason::RateLimited;
    let mut caller = Caller::new();
    for (guard, while_it_runs, afterwards) in [
        (lock, Reason::LockHeld, None),
        (slot, Reason::SemaphoreFull, None),
        (period, Reason::PeriodRunning, Some(Reason::PeriodDone)),
        (once, Reason::OnceRunning, Some(Reason::OnceDone)),
        (rate(Algorithm::Fixed), limited, Some(limited)),
        (rate(Algorithm::Sliding), limited, Some(limited)),
        (rate(Algorithm::Paced), limited, Some(limited)),
    ] {
        let admitted = caller.admit(&guard).unwrap();
        assert_eq!(caller.admit(&guard).err(), Some(while_it_runs));
        caller.succeed(&admitted);
        assert_eq!(caller.admit(&guard).err(), afterwards);
        assert_eq!(caller.slow_steps, 0, "{guard:?}");
    }
}

#[test]
fn a_whole_guard_that_would_wait_is_admitted_and_finished() {
    let mix = guard(|it| {
        it.with_lock(Lock::new().wait(Duration::MAX), |()| "k")
            .with_semaphore(Semaphore::new(3), |()| "k")
            .with_rate_limit(RateLimit::new(3, Every::Month), |()| "k")
            .with_period(Period::new(Every::Day), |()| "k")
    });
    let mut caller = Caller::new();
    let admitted = caller.admit(&mix).unwrap();
    caller.succeed(&admitted);
    assert_eq!(caller.slow_steps, 0);
}

#[test]
fn a_line_that_has_emptied_does_not_keep_its_key_slow() {
    let limit = |limit| RateLimit::new(limit, Every::Minute).wait(Duration::MAX);
    let rate = |count| guard(|it| it.with_rate_limit(limit(count), |()| "k"));
    let slots = |count| Semaphore::new(count).wait(Duration::MAX);
    let slots = |count| guard(|it| it.with_semaphore(slots(count), |()| "k"));
    for (tight, roomy) in [(rate(1), rate(9)), (slots(1), slots(9))] {
        let mut caller = Caller::new();
        caller.admit(&tight).unwrap();
        let mut waiter = caller.applicant(&tight);
        assert!(matches!(caller.attempt(&mut waiter), Next::Sleep(..)));
        caller.send(waiter.leftover(false).unwrap().0);
        assert_eq!(caller.slow_steps, 2);

        let admitted = [(); 2].map(|()| caller.admit(&roomy).unwrap());
        caller.succeed(&admitted[0]);
        assert_eq!(caller.slow_steps, 2);
    }
}

#[test]
fn a_resend_that_it_declines_is_still_known_after_the_clock_has_stepped_back() {
    let sliding = RateLimit::new(5, Every::Second).algorithm(Algorithm::Sliding);
    let mut caller = Caller::new();
    let mut applicant = caller.applicant(&guard(|it| it.with_rate_limit(sliding, |()| "k")));
    let batch = [Request {
        namespace: "shop".into(),
        gate: "gate".into(),
        step: applicant.step(0, NOW),
    }];
    let charged_at = [NOW, NOW - 600 * SECOND].map(|now| {
        let (reply, _) = (caller.server.run(&Keys::new("shop", false), &batch, now)).remove(0);
        match reply.answer {
            Answer::Granted(grant) => grant.at,
            answer => panic!("{answer:?}"),
        }
    });
    assert_eq!(charged_at, [NOW, NOW]);
}
