//! The listener's start, on the real clock.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::super::Postgres;
use super::{SERVER, new_schema};
use crate::base::{Clock, HOUR};
use crate::protocol::{AdmitStep, Answer, KeyedRule, LeaseTerms, LockRule, Request, Step};
use crate::store::{Attachment, Store, Wakes};

fn wait_for_lock(call: &str) -> Arc<Request> {
    let rule = KeyedRule::Lock(LockRule {
        key: "k".into(),
        shared: false,
        lease: LeaseTerms {
            ttl: HOUR,
            auto_extend: false,
        },
    });
    Arc::new(Request {
        namespace: "".into(),
        gate: "gate".into(),
        step: Step::Admit(AdmitStep {
            call: call.into(),
            owner: call.into(),
            label: call.into(),
            rules: [rule].into(),
            waits_on: vec![0],
            arrival: None,
            count_place: false,
            check: false,
            remember: false,
            max_hold: crate::base::FOREVER,
        }),
    })
}

#[tokio::test]
async fn a_call_that_stood_in_line_before_the_gate_listened_tries_again_once_it_does() {
    let (wakes, bell) = (Arc::<Wakes>::default(), Arc::<Notify>::default());
    wakes.register(&"early".into(), &bell);
    let attachment = Attachment {
        gate: "gate".into(),
        wakes,
        clock: Clock::System,
    };
    let url = format!("//postgres@{}?schema={}", SERVER.address(), new_schema());
    let store = Postgres::new(&url, attachment).unwrap();

    store.step(wait_for_lock("holder")).await.unwrap();
    let reply = store.step(wait_for_lock("early")).await.unwrap();
    assert!(matches!(reply.answer, Answer::Denied(_)));
    let rung = tokio::time::timeout(Duration::from_secs(30), bell.notified());
    assert!(rung.await.is_ok());
}
