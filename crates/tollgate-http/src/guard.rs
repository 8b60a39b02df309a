//! Any guard as a layer.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::request::Parts;
use http::{HeaderName, Request, Response};
use tollgate::{Admission, Call, Error, Gate, Guard, Permit, Ticket};
use tower_layer::Layer;
use tower_service::Service;

use crate::permit::RequestPermit;
use crate::refusal::{Allowance, ErrorResponse};
use crate::{GuardedBody, RequestKey};

type Prepare = dyn Fn(&Parts) -> Result<Call, ErrorResponse> + Send + Sync;

/// Puts each request through a guard, and holds the permit until the response's body ends.
///
/// A refusal is a 429, a suspension or a store error a 503, a skip a 409 and a rejection a 422. The
/// handler finds the permit's [`Context`](tollgate::Context) among the request's extensions.
///
/// A status below 400 ends the permit in success, a 429 or 503 as a retry, and any other in
/// failure. A client that hangs up before the handler answers leaves its line, or counts as a retry.
#[derive(Clone)]
#[must_use]
pub struct GuardLayer {
    prepare: Arc<Prepare>,
    wait: Option<Duration>,
    ticket_header: Option<HeaderName>,
}

impl GuardLayer {
    /// Calls `guard` with the input that `key` takes from each request.
    pub fn new<K: RequestKey>(gate: &Gate, guard: &Guard<K::Key>, key: K) -> GuardLayer {
        let (gate, guard) = (gate.clone(), guard.clone());
        GuardLayer {
            prepare: Arc::new(move |request| Ok(gate.call(&guard, &key.key(request)?))),
            wait: None,
            ticket_header: None,
        }
    }

    /// Overrides the wait of each of the guard's rules.
    pub fn wait(mut self, wait: Duration) -> GuardLayer {
        self.wait = Some(wait);
        self
    }

    /// Names the header in which requests carry their ticket for an ordered lock or a latest.
    pub fn ticket_header(mut self, header: HeaderName) -> GuardLayer {
        self.ticket_header = Some(header);
        self
    }

    fn call(&self, request: &Parts) -> Result<Call, ErrorResponse> {
        let mut call = (self.prepare)(request)?;
        if let Some(wait) = self.wait {
            call = call.wait(wait);
        }
        let header = self.ticket_header.as_ref();
        if let Some(value) = header.and_then(|name| request.headers.get(name)) {
            let ticket = String::from_utf8_lossy(value.as_bytes()).parse::<Ticket>();
            call = call.ticket(&ticket.map_err(<Error>::Invalid)?);
        }
        Ok(call)
    }
}

impl fmt::Debug for GuardLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardLayer")
            .field("wait", &self.wait)
            .field("ticket_header", &self.ticket_header)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for GuardLayer {
    type Service = GuardService<S>;

    fn layer(&self, inner: S) -> GuardService<S> {
        let layer = self.clone();
        GuardService { inner, layer }
    }
}

/// A service behind a [`GuardLayer`].
#[derive(Debug, Clone)]
pub struct GuardService<S> {
    inner: S,
    layer: GuardLayer,
}

impl<S, In, Out> Service<Request<In>> for GuardService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
{
    type Response = Response<GuardedBody<Out>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    /// The inner service is readied after admission, so that waiters do not use up its capacity.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let call = self.layer.call(&head);
        let mut inner = self.inner.clone();
        Box::pin(async move {
            let permit = match acquire(call).await {
                Ok(permit) => permit,
                Err(refusal) => return Ok(refusal.into_guarded()),
            };
            let context = permit.context();
            head.extensions.insert(context.clone());
            let mut permit = RequestPermit::new(permit);
            let serve = async move {
                std::future::poll_fn(|context| inner.poll_ready(context)).await?;
                inner.call(Request::from_parts(head, body)).await
            };
            let mut response = match context.cover(serve).await {
                Ok(result) => result.inspect_err(|_| permit.failed())?,
                Err(cause) => {
                    return Ok(ErrorResponse::from(<Error>::LeaseLost(cause)).into_guarded());
                }
            };
            permit.answered(response.status());
            if let Some(allowance) = Allowance::tightest(&context.windows()) {
                allowance.add_to(&mut response);
            }
            Ok(response.map(|body| GuardedBody::new(body, None, Some(permit))))
        })
    }
}

async fn acquire(call: Result<Call, ErrorResponse>) -> Result<Permit, ErrorResponse> {
    match call?.acquire().await? {
        Admission::Admitted(permit) => Ok(permit),
        Admission::Skipped(objection) => Err(ErrorResponse::skipped(&objection)),
    }
}
