//! Admit, check and resume.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use tollgate::{Admission, Error, Verdict};

use super::ask::{Admit, Ask, Resume};
use super::reply::{self, Problem, Reply};
use super::request::Caller;
use super::service::Service;
use super::verdict::Admitted;
use super::waiting_request::WaitingRequest;

/// How long a call may go on once the service is stopping: enough for one that is not in line.
const DRAIN_GRACE: Duration = Duration::from_secs(1);

pub async fn admit(caller: Caller<'_>, body: Admit) -> Reply {
    detach(&caller, Ask::admit(body)).await
}

pub async fn resume(caller: Caller<'_>, body: Resume) -> Reply {
    detach(&caller, Ask::resume(&caller, body)?).await
}

/// It takes an admission's body, so that a client can ask about the very request it would send.
pub async fn check(caller: Caller<'_>, body: Admit) -> Reply {
    let service = caller.service;
    let call = Ask::admit(body).call(&service.gate, &service.policy())?;
    match call.check().await? {
        verdict @ Verdict::Admitted(_) => reply::json(&verdict),
        Verdict::Skipped(objection) => Err(Problem::skipped(objection)),
        Verdict::Refused(objection) => Err(Error::Refused(objection).into()),
        Verdict::Rejected(objection) => Err(Error::Rejected(objection).into()),
    }
}

async fn detach(caller: &Caller<'_>, ask: Ask) -> Reply {
    let service = caller.service;
    service.limits.check_wait("wait_ms", ask.wait)?;
    let policy = service.policy();
    let call = ask.call(&service.gate, &policy)?;
    let waiter = Arc::new(WaitingRequest::new(ask, policy, service.limits.max_wait));

    let request_id = waiter.ask.request_id.as_deref();
    let is_draining = async {
        service.draining.cancelled().await;
        tokio::time::sleep(DRAIN_GRACE).await;
    };
    let admission = tokio::select! {
        biased;
        admission = call.detach_with(request_id, Some(&waiter.handle)) => admission,
        never = hold_a_place(service, &waiter) => match never {},
        () = is_draining => {
            let detail = "this replica is stopping; repeat the request at another";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "draining", detail));
        }
    };
    match admission {
        Ok(Admission::Admitted(permit)) => {
            let token = caller.sign(permit.token());
            reply::json(&Admitted::new(&permit, token))
        }
        Ok(Admission::Skipped(objection)) => Err(Problem::skipped(objection)),
        Err(Error::Refused(objection)) => Err(waiter.explain(objection)),
        Err(error) => Err(error.into()),
    }
}

/// From when the call begins to wait, if it does, until this is dropped.
async fn hold_a_place(service: &Service, waiter: &Arc<WaitingRequest>) -> Infallible {
    let key = waiter.handle.first_key().await;
    let _place = service.waiters.join(waiter, key);
    // A reload during its first attempt would have missed it.
    waiter.follow_policy(service);
    std::future::pending().await
}
