//! The steps of a common call never need the full rules.

use tollgate_testkit::Redis;

use super::super::keys::Keys;
use super::super::reply;
use super::super::runs::ScriptCall;
use super::super::script::SCRIPTS_ON_MANUAL_CLOCK;
use crate::admission::{Applicant, Application, Next, Sent};
use crate::base::{Micros, SECOND};
use crate::guard::NamedLimits;
use crate::protocol::{Answer, Ending, Request, Step};
use crate::{Every, Guard, Lock, Period, RateLimit, Semaphore};

const NOW: Micros = 1_778_855_400 * SECOND;

#[test]
fn a_common_call_is_admitted_and_finished_by_the_short_cut_alone() {
    let server = Redis::start();
    let mut redis = redis::Client::open(server.url()).unwrap();
    let (source, full_rules) = (
        &SCRIPTS_ON_MANUAL_CLOCK.growing.source,
        "if file == 'steps' then",
    );
    assert!(source.contains(full_rules));
    let source = source.replace(full_rules, &format!("{full_rules} error('full rules')"));
    let hash = server
        .command(&["SCRIPT", "LOAD", &source])
        .text()
        .to_owned();
    let keys = Keys::new("shop", false);
    let mut send = |step| {
        let (namespace, gate) = ("shop".into(), "gate".into());
        let request = Request {
            namespace,
            gate,
            step,
        };
        let mut call = ScriptCall::new(&keys, 1);
        call.add(&request);
        let bytes: Vec<u8> = call
            .command(&hash, false)
            .arg(NOW)
            .query(&mut redis)
            .unwrap();
        reply::read(&bytes, [&request.step].into_iter())
            .unwrap()
            .remove(0)
    };

    let guard = Guard::builder("g")
        .with_lock(Lock::new().wait(std::time::Duration::MAX), |()| "k")
        .with_semaphore(Semaphore::new(3), |()| "k")
        .with_rate_limit(RateLimit::new(3, Every::Second), |()| "k")
        .with_period(Period::new(Every::Day), |()| "k");
    let application = Application {
        plan: guard
            .build()
            .unwrap()
            .plan(&(), &NamedLimits::default())
            .unwrap(),
        owner: None,
        label: None,
        request_id: None,
        is_check: false,
        wants_reports: false,
    };
    let mut applicant = Applicant::new(application, "call".into(), "host:1", 0);
    let sent = Sent {
        reply: Ok(send(applicant.step(0, NOW))),
        is_in_doubt: false,
        at: 0,
    };
    let Next::Stop(Ok(Ok(admitted))) = applicant.hear(sent, 0, Default::default) else {
        panic!("the call was not admitted");
    };
    let finish = admitted.granted.finish(Ending::Success, true).unwrap();
    assert_eq!(send(Step::Finish(finish)).answer, Answer::Found(true));
}
